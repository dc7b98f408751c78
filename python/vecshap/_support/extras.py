"""Imports the libraries that only some features need."""

import importlib
from typing import Any

from vecshap._errors import VecshapError


class MissingExtraError(VecshapError, ImportError):
    """An optional library is not installed."""


def require(module: str, extra: str | None = None) -> Any:
    """Import `module`, or say how to get it. `extra` is the vecshap extra that brings it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        other_way = f', or in a clone of vecshap, pip install ".[{extra}]"' if extra else ""
        raise MissingExtraError(
            f"this needs {package}: pip install {package}{other_way}"
        ) from error

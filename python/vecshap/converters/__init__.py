"""Finds the converter for a live model or a model file. Converters load on first use."""

import importlib
import json
from pathlib import Path
from types import ModuleType
from typing import Any

from vecshap._errors import InputError, ModelError, UnsupportedModelError, VecshapError
from vecshap.converters.conversion import Conversion

# scikit-learn is last because the other libraries' wrappers derive from its classes.
_LIBRARIES = ("xgboost", "lightgbm", "catboost", "sklearn")

# What parsing a damaged file runs into. Converters need not guard every field.
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)

_OTHER_FILES = {
    (b"\x80", b"\x78", b"\x1f\x8b"): (
        "it looks like a pickle or a compressed file, and vecshap never unpickles: "
        "load it yourself and pass the model"
    ),
    (b"booster[", b"0:", b"["): (
        "it looks like an XGBoost tree dump: use TreeEnsemble.from_xgboost_dump"
    ),
    (b"binf",): "it is in XGBoost's old binary format: save it again as .ubj or .json",
}


def _converter(library: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{library}")


def _run(library: str, entry: str, source: Any, missing: float | None) -> Conversion:
    if missing is not None and library != "xgboost":
        raise InputError(f"missing={missing!r} is for XGBoost models, but this is from {library}")
    options = {"missing": missing} if library == "xgboost" else {}
    conversion: Conversion = getattr(_converter(library), entry)(source, **options)
    return conversion


def convert(model: Any, *, missing: float | None = None) -> Conversion:
    """Convert a live model."""
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    for library in _LIBRARIES:
        if library in packages:
            return _run(library, "convert", model, missing)
    raise UnsupportedModelError(
        f"{type(model).__name__} is not a tree model of XGBoost, LightGBM, CatBoost or "
        "scikit-learn. Use vecshap.Explainer(model, data), which explains any model, or hand over "
        "its trees with TreeEnsemble.from_arrays."
    )


def convert_file(path: Path, content: bytes, *, missing: float | None = None) -> Conversion:
    """Convert a model file, whose kind is told by its content."""
    try:
        return _convert_content(content, missing)
    except VecshapError:
        raise
    except _DAMAGE as error:
        cause = f"it has no field {error}" if isinstance(error, KeyError) else str(error)
        raise ModelError(f"{path.name} is truncated or corrupt: {cause}") from error


def _convert_content(content: bytes, missing: float | None) -> Conversion:
    if content.startswith(b"{L"):
        return _run("xgboost", "convert_ubjson", content, missing)
    if content.startswith(b"CBM1"):
        return _run("catboost", "convert_cbm", content, missing)
    start = content[:4096].decode("utf-8-sig", errors="replace").lstrip()
    if start.startswith("tree"):
        return _run("lightgbm", "convert_text", content.decode("utf-8-sig"), missing)
    if start.startswith("{"):
        document = json.loads(content)
        if "learner" in document:
            return _run("xgboost", "convert_document", document, missing)
        if "features_info" in document:
            return _run("catboost", "convert_document", document, missing)
        if "tree_info" in document:
            raise ModelError("it is LightGBM's dump_model(): pass the file from save_model()")
    for starts, advice in _OTHER_FILES.items():
        if content.startswith(starts):
            raise ModelError(advice)
    raise ModelError(
        "it is not a model file of XGBoost, LightGBM, CatBoost or vecshap"
        if content
        else "it is empty"
    )

"""Turns whatever goes wrong in reading a model into an error that names it and the cause."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from vecshap._errors import ModelError, TooLargeError, VecshapError
from vecshap._system.paths import FilePath, system_path

# What parsing a damaged model raises. Catching them here spares converters a check of each field.
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError)

_START_BYTES = 4096


@contextmanager
def interpreting() -> Iterator[None]:
    """Turn the errors of parsing untrusted text or bytes into a ModelError."""
    try:
        # A number that overflows becomes one that the core refuses, or a harmless threshold.
        with np.errstate(all="ignore"):
            yield
    except VecshapError:
        raise
    except _DAMAGE as error:
        cause = f"it has no field {error}" if isinstance(error, KeyError) else str(error)
        raise ModelError(f"the model is truncated or corrupt: {cause[:300]}") from error
    except RecursionError as error:
        raise ModelError("the model's JSON nests deeper than Python's parser goes") from error
    except MemoryError as error:
        raise TooLargeError("there is not enough memory to read the model") from error


@contextmanager
def reading(path: FilePath, check_start: Callable[[bytes], object]) -> Iterator[bytes]:
    """The file's content, for a block that interprets it.

    `check_start` sees the first bytes, and refuses a file of another kind before the rest is read:
    it may be a table of many gigabytes, given in the model's place.
    """
    name = os.fsdecode(system_path(path))
    try:
        with interpreting(), open(name, "rb") as file:
            start = file.read(_START_BYTES)
            check_start(start)
            yield start + file.read()
    except OSError as error:
        raise ModelError(f"cannot read the model file {name[:200]!r}: {error.strerror}") from error
    except VecshapError as error:
        raise type(error)(f"{name}: {error}") from error


def as_text(start: bytes) -> str:
    """How a file begins, if it is text."""
    return start[:_START_BYTES].decode("utf-8-sig", errors="replace").lstrip()

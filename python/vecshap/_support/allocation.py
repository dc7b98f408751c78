"""Refuses a result that cannot fit in memory, before the system would kill the process for it."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import TooLargeError
from vecshap._support.advice import memory_advice
from vecshap._system.memory import available_memory

FLOAT64 = np.dtype(np.float64)
_SURELY_FITS = 2**26

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def allocate(shape: tuple[int, ...], advice: str, dtype: np.dtype[Any] = FLOAT64) -> NDArray[Any]:
    """An uninitialised array. `advice` ends the error if there is no room for it."""
    size = dtype.itemsize * math.prod(shape)
    if size <= _SURELY_FITS:
        return np.empty(shape, dtype)
    subject = f"a result of shape {shape}"
    require_memory(subject, size, advice)
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise _too_large(subject, size, advice) from None


def require_memory(subject: str, size: int, advice: str) -> None:
    if size > _SURELY_FITS and size > available_memory():
        raise _too_large(subject, size, advice)


def reports_memory(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make any allocation that fails within `call` a TooLargeError."""

    @wraps(call)
    def reporting(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return call(*arguments, **options)
        except TooLargeError:
            raise
        except MemoryError as error:
            raise TooLargeError(
                "there is not enough memory for this job. "
                + memory_advice("Take fewer rows at a time, or a smaller background.")
            ) from error

    return reporting


def _too_large(subject: str, size: int, advice: str) -> TooLargeError:
    return TooLargeError(
        f"{subject} takes {size / 1e9:,.1f} GB, which this process cannot get "
        f"({available_memory() / 1e9:,.1f} GB of memory is free). {advice}"
    )

"""Checks on the arguments that several calls take."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from vecshap._errors import InputError


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def require_count(name: str, value: Any) -> int:
    if not is_count(value):
        raise InputError(f"{name} is {value!r}, but must be a positive integer")
    return int(value)


def require_dtype(given: Any) -> np.dtype[Any]:
    with suppress(TypeError, ValueError):
        dtype: np.dtype[Any] = np.dtype(given)
        if dtype in (np.float32, np.float64):
            return dtype
    raise InputError(f'dtype is {given!r}, but must be "float64" or "float32"')

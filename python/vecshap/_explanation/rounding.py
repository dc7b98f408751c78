"""Tells a value from the rounding error that stands in for a zero."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]

# Errors of up to 1.5 units were measured in the tree algorithms, in both precisions.
_UNITS_IN_LAST_PLACE = 8


def error_of(dtype: DTypeLike) -> float:
    """The rounding error allowed for in a sum, as a fraction of the size of its terms."""
    return _UNITS_IN_LAST_PLACE * float(np.finfo(np.dtype(dtype).type).eps)  # type: ignore[type-var]


DOUBLE_ERROR = error_of(np.float64)


class Rounding(NamedTuple):
    """A bound on the rounding error of each row's values. It never depends on other rows."""

    absolute: Floats | float
    """From the scale of the model. It broadcasts to the shape of the base values."""
    relative: float = 0.0
    """A fraction of the row's largest value."""

    def bound(self, values: Floats, axes: tuple[str, ...]) -> Floats:
        """With the shape of `values`, less its axes of features."""
        features = _feature_axes(axes)
        bound: Any = self.absolute
        if self.relative:
            largest = np.maximum(values.max(features, initial=0), -values.min(features, initial=0))
            bound = bound + self.relative * np.nan_to_num(largest, posinf=0).astype(np.float64)
        shape = tuple(n for at, n in enumerate(values.shape) if at not in features)
        return np.broadcast_to(bound, shape)


def without_noise(values: Floats, bound: Floats | float) -> Floats:
    """A copy, with zeros for the values that are within `bound` of zero."""
    return np.where(np.abs(values) <= bound, 0.0, values)


def scale_factors(old: Floats, new: Floats, axes: tuple[str, ...]) -> Floats:
    """What the values of each row and output were multiplied by, or NaN if by no one number."""
    features = _feature_axes(axes)
    with np.errstate(all="ignore"):
        old_size, new_size = (np.abs(x).max(features, initial=0, keepdims=True) for x in (old, new))
        sign = np.sign((np.sign(old) * new).sum(features, keepdims=True))
        factors = sign * new_size / np.where(old_size, old_size, 1).astype(np.float64)
        tolerance = max(error_of(old.dtype), error_of(new.dtype)) * new_size
        fits = (np.abs(new - factors * old) <= tolerance).all(features, keepdims=True)
    return np.where(fits, factors, np.nan).squeeze(features)


def _feature_axes(axes: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(at for at, axis in enumerate(axes) if axis == "feature")

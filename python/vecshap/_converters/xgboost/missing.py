"""Which value an XGBoost model takes for missing. Its files and Boosters do not store that."""

from numbers import Real

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import InputTypeError

# To part a column's missing values from all the others, XGBoost puts the threshold beyond those
# others: at v + (|v| + eps) or v - (|v| + eps), where eps is 1e-5 for histograms and 1e-6 for
# exact splits. These are the thresholds for v = 1.
_ONE = np.float32(1)
_STEPS = _ONE + np.array([1e-5, 1e-6], np.float32)
_BEYOND_ONE = np.concatenate([_ONE + _STEPS, _ONE - _STEPS])

# Where histograms and exact splits part 0 from 1.
_BETWEEN_ZERO_AND_ONE = np.array([1, 0.5], np.float32)


def as_sentinel(missing: object) -> float:
    if missing is None:
        return np.nan
    if not isinstance(missing, Real):
        raise InputTypeError(f"missing must be a number, not {missing!r}")
    return float(missing)


def sparse_dummies(
    columns: NDArray[np.int64], thresholds: NDArray[np.float32], *, is_from_frame: bool
) -> tuple[int, ...]:
    """The columns whose numeric splits all part 1 from missing, if training was on sparse rows.

    A dense column of 0, 1 and NaN can get such splits too. So they must outnumber the signs of
    dense training: a frame, and each dummy that is split between 0 and 1.
    """
    is_beyond = np.isin(thresholds, _BEYOND_ONE)
    if not is_beyond.any():
        return ()
    is_between = np.isin(thresholds, _BETWEEN_ZERO_AND_ONE)
    sparse = np.setdiff1d(columns[is_beyond], columns[~is_beyond])
    dense = np.setdiff1d(columns[is_between], columns[~(is_beyond | is_between)])
    return tuple(sparse.tolist()) if len(sparse) > len(dense) + is_from_frame else ()

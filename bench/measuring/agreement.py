"""Whether two tools gave the same numbers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# Relative to the largest value. XGBoost and woodelf add up in float32.
PEER_TOLERANCE = 1e-4
EXACT_TOLERANCE = 1e-10


class DisagreementError(Exception):
    """vecshap's numbers could not be confirmed, so its time is not reported."""


def row_errors(ours: ArrayLike, theirs: ArrayLike) -> Floats:
    """Each row's greatest difference, as a fraction of our largest value. NaN counts as inf."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        raise DisagreementError(f"vecshap's shape is {ours.shape}, the other's {theirs.shape}")
    differences = np.abs(ours - theirs).reshape(len(ours), -1).max(axis=1)
    errors: Floats = np.nan_to_num(differences / np.abs(ours).max(), nan=np.inf, posinf=np.inf)
    return errors


def require_same(ours: ArrayLike, theirs: ArrayLike, whose: str, tolerance: float) -> None:
    error = row_errors(ours, theirs).max()
    if error > tolerance:
        raise DisagreementError(f"vecshap differs from {whose} by {error:.1e} of its largest value")

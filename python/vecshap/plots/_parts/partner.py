"""Finds the feature that another interacts with most."""

import numpy as np
from numpy.typing import NDArray

from vecshap.plots._parts.features import Feature, Floats, Indices, group_means
from vecshap.plots._parts.shown import Shown

_N_CANDIDATES = 30
_N_BINS = 5  # The quartiles, and missing.
_MIN_R_SQUARED = 0.03


def strongest_partner(feature: Feature, values: Floats, others: Shown) -> int | None:
    """The position in `others`, or None if no feature stands out. Without interaction values,
    it is the feature that best explains the residuals of `values` around their own trend."""
    names = others.e.feature_names
    candidates = [
        j for j in others.importance if names[j] != feature.name and not others.is_group(j)
    ]
    if others.has_pairs and feature.name in (others.e.partner_names or []):
        own = (others.e.partner_names or []).index(feature.name)
        strengths = np.abs(others.pairs[:, candidates, own]).mean(axis=0)
        return candidates[strengths.argmax()] if strengths.any() else None

    # Remove the feature's own trend, or a merely correlated feature would seem to interact.
    neighbours = _bins_of(feature, len(values) // 3)
    residuals = values - group_means(neighbours, values)[neighbours]
    groups = _bins_of(feature, min(len(values) // 16, 1000))
    if np.abs(residuals).max() <= 1e-9 * np.abs(values).max():
        return None
    # Bins are wide in a sparse tail, so its few large residuals would dominate unless clipped.
    limit = np.percentile(np.abs(residuals), 90) or np.inf
    residuals = residuals.clip(-limit, limit)
    residuals -= group_means(groups, residuals)[groups]
    scores = {
        j: _r_squared(residuals, groups, others.feature(j).quartiles)
        for j in candidates[:_N_CANDIDATES]
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] > _MIN_R_SQUARED else None


def _bins_of(feature: Feature, n_quantiles: int) -> Indices:
    return feature.bins(max(n_quantiles, 2) if feature.labels is None else len(feature.labels) + 1)


def _r_squared(residuals: Floats, groups: Indices, bins: NDArray[np.int8]) -> float:
    """Adjusted R squared, so that having many categories is no advantage."""
    cells = groups * _N_BINS + bins
    counts = np.bincount(cells)
    degrees_of_freedom = len(residuals) - np.count_nonzero(counts)
    if not degrees_of_freedom:
        return 0.0
    n_groups = len(np.unique(np.flatnonzero(counts) // _N_BINS))
    between = (np.bincount(cells, residuals) ** 2 / np.maximum(counts, 1)).sum()
    explained = between / (residuals @ residuals)
    return float(1 - (1 - explained) * (len(residuals) - n_groups) / degrees_of_freedom)

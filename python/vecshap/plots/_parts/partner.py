"""Finds the feature that another interacts with most."""

import numpy as np
from numpy.typing import NDArray

from vecshap.plots._parts.features import Feature, Floats, Indices, group_means
from vecshap.plots._parts.shown import Shown

_N_CANDIDATES = 30
_N_BINS = 5  # The quartiles, and missing.
_LEAST_SHARE = 0.03


def strongest_partner(feature: Feature, values: Floats, others: Shown) -> int | None:
    """The position in `others`, or None if no feature stands out. Interaction values settle it.
    Otherwise it is the one that best accounts for how `values` differ between rows that are
    alike in `feature`."""
    names = others.e.feature_names
    candidates = [j for j in others.importance if names[j] != feature.name]
    if others.has_pairs and feature.name in (others.e.partner_names or []):
        own = (others.e.partner_names or []).index(feature.name)
        strengths = np.abs(others.pairs[:, candidates, own]).mean(axis=0)
        return candidates[strengths.argmax()] if strengths.any() else None

    # The feature's own trend goes first, or one that merely rises with it would seem to interact.
    neighbours = _alike(feature, len(values) // 3)
    spread = values - group_means(neighbours, values)[neighbours]
    groups = _alike(feature, min(len(values) // 16, 1000))
    if np.abs(spread).max() <= 1e-9 * np.abs(values).max():
        return None
    # In a thin tail even neighbours lie far apart, and those few rows would decide.
    reach = np.percentile(np.abs(spread), 90) or np.inf
    spread = spread.clip(-reach, reach)
    spread -= group_means(groups, spread)[groups]
    shares = {
        j: _share_explained(spread, groups, others.feature(j).quartiles)
        for j in candidates[:_N_CANDIDATES]
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best is not None and shares[best] > _LEAST_SHARE else None


def _alike(feature: Feature, n_quantiles: int) -> Indices:
    return feature.bins(max(n_quantiles, 2) if feature.labels is None else len(feature.labels) + 1)


def _share_explained(spread: Floats, groups: Indices, bins: NDArray[np.int8]) -> float:
    """Adjusted R squared, so that having many categories is no advantage."""
    cells = groups * _N_BINS + bins
    counts = np.bincount(cells)
    n_free = len(spread) - np.count_nonzero(counts)
    if not n_free:
        return 0.0
    n_groups = len(np.unique(np.flatnonzero(counts) // _N_BINS))
    explained = (np.bincount(cells, spread) ** 2 / np.maximum(counts, 1)).sum() / (spread @ spread)
    return float(1 - (1 - explained) * (len(spread) - n_groups) / n_free)

"""Finds the feature that another interacts with most."""

import numpy as np

from vecshap.plots._features import Feature, Floats, Indices, group_means
from vecshap.plots._shown import Shown

_N_CANDIDATES = 30
_N_BINS = 4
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

    groups = _alike(feature)
    spread = values - group_means(groups, values)[groups]
    if np.abs(spread).max() <= 1e-9 * np.abs(values).max():
        return None
    shares = {
        j: _share_explained(spread, groups, others.feature(j).bins(_N_BINS))
        for j in candidates[:_N_CANDIDATES]
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best is not None and shares[best] > _LEAST_SHARE else None


def _alike(feature: Feature) -> Indices:
    """Groups are narrow, or a feature that merely rises with this one would seem to interact."""
    n_rows = len(feature.numbers)
    if feature.labels is not None:
        return feature.bins(len(feature.labels) + 1)
    return feature.bins(min(max(n_rows // 16, 2), 1000))


def _share_explained(spread: Floats, groups: Indices, bins: Indices) -> float:
    """Adjusted R squared, so that having many categories is no advantage."""
    cells = groups * (_N_BINS + 1) + bins
    counts = np.bincount(cells)
    n_free = len(spread) - np.count_nonzero(counts)
    if not n_free:
        return 0.0
    n_groups = len(np.unique(np.flatnonzero(counts) // (_N_BINS + 1)))
    explained = (np.bincount(cells, spread) ** 2 / np.maximum(counts, 1)).sum() / (spread @ spread)
    return float(1 - (1 - explained) * (len(spread) - n_groups) / n_free)

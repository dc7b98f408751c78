"""Places one dot for each row, at any number of rows."""

import numpy as np
from matplotlib.axes import Axes

from vecshap.plots._parts.colors import Coloring
from vecshap.plots._parts.features import Floats, Indices

MAX_PLAIN_DOTS = 5_000
"""Past this many rows, dots that others would hide are left out."""
_MAX_VECTOR_DOTS = 500
_SWARM_STEP = 0.16


def shuffled(n_rows: int, seed: int = 0) -> Indices:
    """An order to draw rows in, so that sorted data does not paint one group over another."""
    return np.random.default_rng(seed).permutation(n_rows)


def cells(values: Floats, n_cells: int, limits: tuple[float, float] | None = None) -> Indices:
    low, high = limits or (values.min(), values.max())
    found = (values - low) * (n_cells / (high - low or 1.0))
    return np.minimum(found.astype(np.intp), n_cells - 1)


def swarm(values: Floats, limits: tuple[float, float], n_bins: int = 150) -> Floats:
    """Offsets from -1 to 1 that spread equal values apart: the more rows, the wider."""
    bins = cells(values, n_bins, limits).astype(np.uint16)
    counts = np.bincount(bins)
    rank = np.empty(len(values))
    # Ranking in drawing order would put the dots drawn last, and so on top, at the edges.
    order = shuffled(len(values), seed=1)
    rank[order[np.argsort(bins[order], kind="stable")]] = np.arange(len(values)) - np.repeat(
        np.cumsum(counts) - counts, counts
    )
    # A power below 1 keeps sparse bins visible beside a very full one.
    half_width = np.minimum(
        ((counts - 1).clip(0) / max(int(counts.max()) - 1, 1)) ** 0.6, (counts - 1) * _SWARM_STEP
    )
    offsets: Floats = (
        np.ceil(rank / 2) * (1 - 2 * (rank % 2)) * (half_width / np.maximum(counts // 2, 1))[bins]
    )
    return offsets


def visible_dots(x_cells: Indices, y_cells: Indices) -> Indices:
    """The last dot drawn in each grid cell, in drawing order. Cells are smaller than a dot, so
    leaving out the others does not change the picture."""
    if len(x_cells) <= MAX_PLAIN_DOTS:
        return np.arange(len(x_cells))
    cell = x_cells * (y_cells.max() + 1) + y_cells
    last = np.full(cell.max() + 1, -1)
    np.maximum.at(last, cell, np.arange(len(cell)))
    return np.asarray(np.sort(last[last >= 0]))


def draw_dots(
    ax: Axes, x: Floats, y: Floats, rows: Indices, color: Coloring | str, n_rows: int
) -> None:
    """`rows` are the dots' rows, out of `n_rows`."""
    ax.scatter(
        x,
        y,
        s=float(np.interp(np.log10(n_rows), [1, 3, 4.5], [36, 12, 7])),
        color=color if isinstance(color, str) else color.of(rows),
        linewidths=0,
        rasterized=n_rows > _MAX_VECTOR_DOTS,
        zorder=2,
    )

"""Every row's value for each feature, coloured by the feature."""

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgb

from vecshap._explanation.explanation import Explanation
from vecshap.plots._parts.canvas import (
    KEY_INCHES,
    PLOT_INCHES,
    Drawing,
    describe,
    limit_x,
    present,
    share_of_width,
)
from vecshap.plots._parts.colors import (
    CATEGORIES,
    FAINT,
    LOW_TO_HIGH,
    NEUTRAL,
    RULE,
    Coloring,
    color_bar,
    legend,
)
from vecshap.plots._parts.dots import cells, draw_dots, shuffled, swarm, visible_dots
from vecshap.plots._parts.features import Feature, Floats
from vecshap.plots._parts.shown import Shown, panels
from vecshap.plots._parts.text import MISSING, fitted, inches, literal

_GRID = (280, 16)
_NAME_SIZE = 0.8
_GROUP = "#2B6F6A"


def beeswarm(
    explanation: Explanation,
    max_display: int | None = 10,
    *,
    group_remaining_features: bool = True,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """A dot for each row and feature. Numbers are coloured from low to high, and categories are
    named above their dots."""
    outputs = panels(explanation, ax)
    return present(
        [drawing(shown, max_display, group_remaining_features) for shown in outputs], ax, show
    )


def drawing(shown: Shown, max_display: int | None, with_sum: bool = True) -> Drawing:
    ranking = shown.ranking(max_display, with_sum)
    colorings = {
        row: Coloring.by(_with_fitting_categories(shown.feature(j), shown.values[:, j]))
        for row, j in enumerate(ranking.top)
        if shown.has_data and not shown.is_group(j)
    }
    has_groups = any(map(shown.is_group, ranking.top))
    has_labels = any(coloring.feature.labels for coloring in colorings.values())

    def draw(ax: Axes) -> None:
        values = ranking.columns(shown.values)
        limits = min(values.min(), 0), max(values.max(), 0)
        limit_x(ax, *limits, 0.03, 0.03)
        order = shuffled(shown.n_rows)
        for row, column in enumerate(values.T):
            color = colorings.get(row, _GROUP if row < len(ranking.top) and has_groups else NEUTRAL)
            labels = None if isinstance(color, str) else color.feature.labels
            x = column[order]
            offsets = swarm(x, limits)
            kept = visible_dots(cells(x, _GRID[0], limits), cells(offsets, _GRID[1], (-1, 1)))
            y = row + offsets[kept] * (0.22 if labels else 0.36)
            draw_dots(ax, x[kept], y, order[kept], color, shown.n_rows)
            if labels:
                _name_categories(ax, colorings[row].feature, column, row)
        ax.axvline(0, color=NEUTRAL, linewidth=0.8, zorder=1)
        ax.grid(True, axis="y", color=RULE, alpha=0.15, linewidth=0.8)
        describe(ax, shown.title(ranking.note), shown.in_units())
        _draw_key(ax, list(colorings.values()), has_groups)

    padding = 0.4 * max(3 + 2 * has_groups - len(ranking.labels), 0)
    row_inches, key_inches = 0.46 if has_labels else 0.38, KEY_INCHES * shown.has_data
    return Drawing.with_rows(ranking.labels, row_inches, draw, beside=key_inches, above=padding)


def _names(feature: Feature) -> list[str]:
    return [fitted(label, 16, 1) for label in feature.labels or []]


def _with_fitting_categories(feature: Feature, values: Floats) -> Feature:
    """Merges minor categories until each has a colour and all the names fit on one line."""
    for n_categories in range(len(CATEGORIES), 2, -1):
        limited = feature.limited(n_categories, values)
        if inches(["  ".join(_names(limited))], _NAME_SIZE) < 0.9 * PLOT_INCHES:
            break
    return limited


def _name_categories(ax: Axes, feature: Feature, values: Floats, row: int) -> None:
    """Each name stands over its category's median, or as near as its neighbours allow."""
    names = _names(feature)
    low, high = ax.get_xlim()
    widths = np.array([share_of_width(ax, [name], _NAME_SIZE) for name in names]) * (high - low)
    n_fitting = int(np.searchsorted(widths.cumsum(), high - low))
    medians = np.array([np.median(values[feature.numbers == code]) for code in range(n_fitting)])
    order = np.argsort(medians, kind="stable")
    widths = widths[order]
    # Names do not overlap if their shifts from a tightly packed line never decrease.
    packed = widths.cumsum() - widths / 2
    shifts = medians[order] - packed
    shifts = (np.maximum.accumulate(shifts) + np.minimum.accumulate(shifts[::-1])[::-1]) / 2
    for code, x in zip(order, packed + shifts.clip(low, high - widths.sum()), strict=True):
        red, green, blue = (0.8 * part for part in to_rgb(CATEGORIES[code]))
        ax.text(
            x,
            row - 0.33,
            names[code],
            color=(red, green, blue),
            bbox={"color": ax.get_facecolor(), "pad": 0, "linewidth": 0},
            zorder=1.5,
            size=_NAME_SIZE * rcParams["font.size"],
            ha="center",
            va="baseline",
            **literal(names[code]),
        )


def _draw_key(ax: Axes, colorings: list[Coloring], has_groups: bool) -> None:
    has_missing = any(coloring.feature.missing.any() for coloring in colorings)
    entries = [("group", _GROUP)] * has_groups + [(MISSING, FAINT)] * has_missing
    if any(coloring.scale for coloring in colorings):
        colors = ScalarMappable(cmap=LOW_TO_HIGH)
        bar = color_bar(ax, colors, "Feature value", height=(1, 0.8, 0.7)[len(entries)])
        bar.set_ticks([0, 1], labels=["Low", "High"])
        bar.ax.yaxis.labelpad = -16
    if entries:
        legend(ax, entries, at_foot=True)

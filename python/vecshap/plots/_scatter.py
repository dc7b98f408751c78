"""How a feature's effect depends on its value."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import is_color_like
from matplotlib.patheffects import withStroke

from vecshap._errors import InputError, InputTypeError
from vecshap._explanation.explanation import Explanation
from vecshap._explanation.tables import output_labels
from vecshap._explanation.validation import refuse_shaps_explanation
from vecshap._support.arguments import require_count
from vecshap.plots._parts.canvas import (
    KEY_INCHES,
    MAX_PANELS,
    PLOT_INCHES,
    Drawing,
    describe,
    present,
)
from vecshap.plots._parts.colors import (
    CATEGORIES,
    DOWN,
    FAINT,
    LOW_TO_HIGH,
    NEUTRAL,
    RULE,
    Coloring,
    color_bar,
    legend,
)
from vecshap.plots._parts.dots import cells, draw_dots, shuffled, swarm, visible_dots
from vecshap.plots._parts.feature_axis import FeatureAxis
from vecshap.plots._parts.features import Feature, Floats, group_means
from vecshap.plots._parts.partner import strongest_partner
from vecshap.plots._parts.shown import Shown, by_output, panels
from vecshap.plots._parts.text import MISSING, fitted, inches

_GRID = (260, 160)
_ROWS_PER_MEAN = 40
_HISTOGRAM_SHARE = 0.1
_INK = "#1B1F24"


def scatter(
    explanation: Explanation,
    color: Explanation | str | None = None,
    hist: bool = True,
    *,
    max_display: int | None = 12,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """The values of one feature, such as `e[:, "age"]`, against the feature itself.

    `color=e` colours the dots by the feature that interacts most with it, `color=e[:, "sex"]` by
    that one, and a matplotlib colour all alike. `max_display` limits the number of categories.
    """
    outputs = panels(explanation, ax)
    positions = outputs[0].positions
    names = [explanation.feature_names[j] for j in positions]
    if len(names) > 1 and (ax is not None or len(names) * len(outputs) > MAX_PANELS):
        raise InputError(
            f"there are {len(names):,} features, and no room for a scatter plot of each: "
            f"choose, as in e[:, {names[0]!r}]"
        )
    sources = [_color_source(shown, color) for shown in outputs]
    drawings = [
        drawing(shown, position, source, max_display, hist)
        for shown, source in zip(outputs, sources, strict=True)
        for position in positions
    ]
    return present(drawings, ax, show)


def _color_source(shown: Shown, color: Explanation | str | None) -> Shown | str:
    e = shown.e
    if color is None and e.partner_data is not None and e.partner_names and not shown.has_pairs:
        color = e._with(
            data=e.partner_data, display_data=e.partner_display_data, feature_names=e.partner_names
        )
        if Shown(color).is_group(0):
            return DOWN
    if not isinstance(color, Explanation):
        refuse_shaps_explanation(color)
        if color is not None and not is_color_like(color):
            raise InputTypeError(
                f"color must be an Explanation, such as e[:, name], or a colour, not {color!r}"
            )
        return color or DOWN
    if "output" in color.axes:
        positions = (
            k for k, label in enumerate(output_labels(color)) if [label] == e._output_names
        )
        color = color[..., next(positions, -1)]
    (source,) = by_output(color)
    if source.n_rows != shown.n_rows:
        raise InputError(f"color has {source.n_rows:,} rows, but {shown.n_rows:,} are plotted")
    ours, theirs = e.instance_names, source.e.instance_names
    if ours is None or theirs is None or ours is theirs:
        return source
    if list(map(str, ours)) != list(map(str, theirs)):  # As text, a missing label equals itself.
        raise InputError("color is for other rows than those plotted: select both alike")
    return source


def drawing(
    shown: Shown, position: int, color: Shown | str, max_display: int | None = 12, hist: bool = True
) -> Drawing:
    feature, values = shown.feature(position), shown.values[:, position]
    coloring = color if isinstance(color, str) else _coloring(feature, values, color)
    if max_display is not None:
        feature = feature.limited(require_count("max_display", max_display), values)
    axis = FeatureAxis.of(feature, values)

    def draw(ax: Axes) -> None:
        axis.draw_on(ax)
        _draw_rows(ax, axis, values, coloring)
        has_means = _draw_means(ax, axis, values)
        ax.axhline(0, color=NEUTRAL, linewidth=0.8, zorder=1)
        low, high = min(values.min(), 0), max(values.max(), 0)
        span = high - low or 1.0
        ax.set_ylim(low - span * (0.18 if hist else 0.05), high + 0.05 * span)
        if hist:
            _draw_histogram(ax, axis)
        title = shown.title("line: mean" * has_means, "bars: number of rows" * hist)
        describe(ax, title, feature.title, shown.in_units())
        if isinstance(coloring, Coloring):
            _draw_key(ax, coloring)

    key_inches = 0.0
    if isinstance(coloring, Coloring):
        texts = [
            fitted(coloring.feature.name, 20),
            *(fitted(label, 18, 2) for label in coloring.feature.labels or []),
        ]
        key_inches = KEY_INCHES if coloring.scale else max(KEY_INCHES, 0.3 + inches(texts, 0.85))
        key_inches += 0.5 * bool(coloring.feature.calendar)
    slant_inches = 0.5 * inches(fitted(label, 20, 1) for label in feature.labels or [])
    width = max(PLOT_INCHES, 0.25 * len(axis.slots))
    return Drawing(0.9 + width + key_inches, 4.2 + slant_inches, draw)


def _coloring(feature: Feature, values: Floats, source: Shown) -> Coloring | str:
    is_chosen = len(source.e.feature_names) == 1
    if is_chosen and source.is_group(0):
        raise InputError(
            f"color is the group {source.e.feature_names[0]!r}, which has no single value to "
            "colour by: choose another feature"
        )
    partner = 0 if is_chosen else strongest_partner(feature, values, source)
    return DOWN if partner is None else Coloring.by(source.feature(partner))


def _draw_rows(ax: Axes, axis: FeatureAxis, values: Floats, color: Coloring | str) -> None:
    order = shuffled(len(values))
    x, y = axis.x[order], values[order]
    limits = values.min(), values.max()
    for at, rows in axis.rows_in_slots(x).items():
        x[rows] = at + 0.36 * axis.slot_width * swarm(y[rows], limits, 60)
    kept = visible_dots(cells(x, _GRID[0]), cells(y, _GRID[1]))
    draw_dots(ax, x[kept], y[kept], order[kept], color, len(values))


def _draw_means(ax: Axes, axis: FeatureAxis, values: Floats) -> bool:
    """Draws the mean SHAP value, which overlapping dots hide, and returns whether it did."""
    if len(values) < 3 * _ROWS_PER_MEAN:
        return False
    halo = [withStroke(linewidth=3, foreground="white", alpha=0.8)]
    style: dict[str, Any] = {"color": _INK, "linewidth": 1.3, "path_effects": halo, "zorder": 3}
    if axis.slots:
        at, half = np.array(list(axis.slots)), 0.4 * axis.slot_width
        means = [values[rows].mean() for rows in axis.rows_in_slots(axis.x).values()]
        ax.hlines(means, at - half, at + half, **style)
    if len(rows := axis.on_scale()):
        x = axis.x[rows]
        # Quantile bins resolve dense regions, and equal-width bins extend the line into the tails.
        quantiles = Feature("", x).bins(min(len(x) // _ROWS_PER_MEAN + 1, 24))
        groups = quantiles + cells(x, 12)
        is_used = np.bincount(groups) >= min(10, len(x))
        line = group_means(groups, x)[is_used], group_means(groups, values[rows])[is_used]
        ax.plot(*line, **style)
    return True


def _draw_histogram(ax: Axes, axis: FeatureAxis) -> None:
    middles, widths, counts = axis.histogram()
    low, high = ax.get_ylim()
    heights = counts / counts.max() * _HISTOGRAM_SHARE * (high - low)
    ax.bar(middles, heights, widths, bottom=low, color=RULE, linewidth=0, zorder=0)


def _draw_key(ax: Axes, coloring: Coloring) -> None:
    feature, scale = coloring.feature, coloring.scale
    missing = [(MISSING, FAINT)] * bool(feature.missing.any())
    if scale is None:
        legend(ax, [*zip(feature.labels or [], CATEGORIES, strict=False), *missing], feature.name)
        return
    ends = scale(np.array([feature.finite.min(), feature.finite.max()]), clip=False)
    extend = ("neither", "min", "max", "both")[int(ends[0] < 0) + 2 * int(ends[1] > 1)]
    bar = color_bar(
        ax,
        ScalarMappable(scale, LOW_TO_HIGH),
        fitted(feature.title),
        height=0.88 if missing else 1,
        extend=extend,
    )
    if feature.calendar:
        low, high = bar.ax.get_ylim()
        is_constant = np.ptp(feature.finite) == 0
        ticks = feature.finite[:1] if is_constant else feature.calendar.ticks(low, high)
        bar.set_ticks(ticks.tolist(), labels=feature.calendar.texts(ticks))
    if missing:
        legend(ax, missing, at_foot=True)

"""Every row's values side by side, under the model's output."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from vecshap._errors import InputError
from vecshap._explanation.explanation import Explanation
from vecshap.plots._parts.canvas import KEY_INCHES, Drawing, describe, present
from vecshap.plots._parts.colors import NEUTRAL, SIGNED, color_bar
from vecshap.plots._parts.features import Floats, Indices
from vecshap.plots._parts.shown import Shown, panels

_MAX_COLUMNS = 250
_CURVE_ROWS = 2.5
_ROW_INCHES = 0.31


def heatmap(
    explanation: Explanation,
    instance_order: Any = None,
    *,
    max_display: int | None = 10,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """A column for each row, from the lowest output to the highest or in `instance_order` (the
    rows' positions). Past 250 rows, a column is the mean of several neighbouring rows."""
    return present(
        [_drawing(shown, instance_order, max_display) for shown in panels(explanation, ax)],
        ax,
        show,
    )


def _drawing(shown: Shown, instance_order: Any, max_display: int | None) -> Drawing:
    ranking = shown.ranking(max_display)
    order, n_rows = _row_order(shown, instance_order), shown.n_rows
    n_columns = min(n_rows, _MAX_COLUMNS)
    edges = np.arange(n_columns + 1) * n_rows // n_columns
    table = np.column_stack([shown.totals, ranking.columns(shown.values)])[order]
    means = (np.add.reduceat(table, edges[:-1]) / np.diff(edges)[:, None]).T
    note = f"a column is the mean of about {n_rows / n_columns:,.0f}" * (n_rows > n_columns)

    def draw(ax: Axes) -> None:
        n_labels, sizes = len(ranking.labels), np.abs(means[1:])
        # A few large cells would otherwise wash out the rest.
        limit = float(np.percentile(sizes, 99, method="higher") or sizes.max() or 1.0)
        mesh = ax.pcolormesh(
            edges,
            np.arange(n_labels + 1) - 0.5,
            means[1:],
            cmap=SIGNED,
            norm=Normalize(-limit, limit),
            rasterized=True,
        )
        ax.hlines(np.arange(1, n_labels) - 0.5, 0, n_rows, color=ax.get_facecolor(), linewidth=2)
        ax.set(xlim=(0, n_rows), ylim=(n_labels - 0.5, -0.9 - _CURVE_ROWS))
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        _draw_outputs(ax, edges, means[0], "Model\noutput" if shown.has_base else "Sum")
        color_bar(ax, mesh, shown.in_units(), extend="both" if sizes.max() > limit else "neither")
        total = "output" if shown.has_base else "sum"
        x_label = f"Rows, from lowest {total} to highest" if instance_order is None else "Rows"
        describe(ax, shown.title(note, ranking.note), x_label)

    padding = max(1, 2.2 - _ROW_INCHES * len(ranking.labels))
    return Drawing.with_rows(ranking.labels, _ROW_INCHES, draw, beside=KEY_INCHES, above=padding)


def _row_order(shown: Shown, given: Any) -> Indices:
    if given is None:
        return np.argsort(shown.totals, kind="stable")
    order = np.asarray(given)
    if (
        order.dtype.kind not in "iu"
        or order.ndim != 1
        or not np.array_equal(np.sort(order), np.arange(shown.n_rows))
    ):
        raise InputError(
            f"instance_order must list each position from 0 to {shown.n_rows - 1} once"
        )
    return order


def _draw_outputs(ax: Axes, edges: Indices, outputs: Floats, label: str) -> None:
    share = _CURVE_ROWS / np.ptp(ax.get_ylim())
    top = ax.inset_axes((0, 1 - share, 1, share))
    top.stairs(outputs, edges, baseline=None, color=ax.xaxis.label.get_color(), linewidth=1.2)
    top.set(xlim=(0, edges[-1]), xticks=[])
    top.spines[["top", "right", "bottom"]].set_visible(False)
    top.spines["left"].set_color(NEUTRAL)
    top.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    top.tick_params(labelsize="small", color=NEUTRAL)
    top.ticklabel_format(axis="y", useOffset=False)
    top.set_ylabel(label, fontsize="small")

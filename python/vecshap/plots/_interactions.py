"""Which pairs of features act together."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.typing import ColorType

from vecshap._errors import InputError
from vecshap._explanation.explanation import Explanation
from vecshap.plots._parts.canvas import KEY_INCHES, SLANTED, Drawing, describe, present
from vecshap.plots._parts.colors import RULE, SIGNED, STRENGTH, color_bar
from vecshap.plots._parts.features import Floats
from vecshap.plots._parts.shown import Shown, panels
from vecshap.plots._parts.text import amounts, fitted, inches, literal


def interactions(
    explanation: Explanation,
    max_display: int | None = 10,
    *,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """Each pair's mean |interaction value|, for the features of the strongest pairs. One row is
    drawn with its signs. The diagonal, a feature's effect on its own, is off the colour scale."""
    return present([drawing(shown, max_display) for shown in panels(explanation, ax)], ax, show)


def drawing(shown: Shown, max_display: int | None) -> Drawing:
    if not shown.has_pairs or shown.e.partner_names != shown.e.feature_names:
        raise InputError(
            "this plot needs interaction values with the same features on both axes, "
            "as from explainer(X, interactions=True)"
        )
    is_signed = "row" not in shown.e.axes and bool((shown.pairs < 0).any())
    matrix = shown.pairs[0] if is_signed else np.abs(shown.pairs).mean(axis=0)
    strongest = np.abs(matrix - np.diag(matrix.diagonal())).max(axis=1)
    ranking = shown.ranking(max_display, with_sum=False)
    top = sorted(shown.importance, key=lambda j: -strongest[j])[: len(ranking.top)]
    matrix, labels = matrix[np.ix_(top, top)], [shown.e.feature_names[j] for j in top]
    texts = np.reshape(amounts(matrix, signed=is_signed, like=10 * strongest), matrix.shape)
    slanted = [fitted(label, 30, 1) for label in labels]
    quantity = f"Mean |{shown.e.quantity}|" if "row" in shown.e.axes else shown.e.quantity

    def draw(ax: Axes) -> None:
        _draw_cells(ax, matrix, texts, is_signed, fitted(shown.in_units(quantity), 44))
        ax.set_xticks(range(len(top)), slanted, **SLANTED, **literal(*slanted))
        ax.set(xlim=(-0.5, len(top) - 0.5), ylim=(len(top) - 0.5, -0.5))
        ax.tick_params(length=0)
        ax.spines["bottom"].set_visible(False)
        describe(ax, shown.title("grey: main effect", ranking.note), "")

    cell_inches = 0.12 + inches(texts.flat, 0.8)
    above = 0.6 * inches(slanted) + max(2.6 - 0.4 * len(top), 0) - 0.3
    return Drawing.with_rows(
        labels,
        0.4,
        draw,
        beside=KEY_INCHES,
        above=above,
        plot_inches=max(cell_inches * len(top), 4.5),
    )


def _draw_cells(ax: Axes, matrix: Floats, texts: np.ndarray, is_signed: bool, label: str) -> None:
    size = len(matrix)
    below = np.ma.masked_where(~np.tri(size, k=-1, dtype=bool), matrix)
    limit = float(np.abs(below.compressed()).max(initial=0)) or 1.0
    edges = np.arange(size + 1) - 0.5
    mesh = ax.pcolormesh(
        edges,
        edges,
        below,
        cmap=SIGNED if is_signed else STRENGTH,
        norm=Normalize(-limit * is_signed, limit),
    )
    for draw_lines in ax.hlines, ax.vlines:
        draw_lines(edges, edges[0], edges[-1], color=ax.get_facecolor(), linewidth=1.5)
    for row, column in np.argwhere(np.tri(size)).tolist():
        color: ColorType = "white" if abs(matrix[row, column]) > 0.6 * limit else "black"
        if row == column:
            ax.add_patch(Rectangle((row - 0.5, row - 0.5), 1, 1, color=RULE, linewidth=0))
            color = ax.xaxis.label.get_color()
        ax.text(
            column, row, texts[row, column], color=color, fontsize="small", ha="center", va="center"
        )
    color_bar(ax, mesh, label)

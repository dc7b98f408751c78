"""One row's values, as steps from the base value to the model's output."""

import numpy as np
from matplotlib.axes import Axes

from vecshap._errors import InputError
from vecshap._explanation.explanation import Explanation
from vecshap._explanation.tables import data_column, group_at
from vecshap.plots._parts.canvas import (
    Drawing,
    describe,
    limit_x,
    present,
    share_of_width,
    vertical_rules,
    write_beside,
)
from vecshap.plots._parts.colors import DOWN, NEUTRAL, UP
from vecshap.plots._parts.features import Floats
from vecshap.plots._parts.shown import Ranking, Shown, panels
from vecshap.plots._parts.text import amounts, cell, counted, fitted

_BAR_HEIGHT = 0.62
_MAX_GROUP_LABEL = 60
"""Characters, or two lines."""


def waterfall(
    explanation: Explanation,
    max_display: int | None = 10,
    show: bool = True,
    *,
    ax: Axes | None = None,
) -> Axes:
    """How each feature moves one row, such as `e[0]`, from the base value to its output."""
    return present([drawing(shown, max_display) for shown in panels(explanation, ax)], ax, show)


def drawing(shown: Shown, max_display: int | None) -> Drawing:
    if shown.n_rows != 1:
        raise InputError(
            f"a waterfall shows one row, and there are {shown.n_rows:,}: choose one, as in e[0]"
        )
    ranking = shown.ranking(max_display)
    if ranking.n_others and not ranking.has_sum:  # Without the others, the bars would not add up.
        ranking = Ranking([], [], ranking.n_others + 1, True)
    steps = ranking.columns(shown.values[0])
    levels = shown.base_values[0] + np.concatenate([[0], np.cumsum(steps)])
    errors = np.zeros(len(steps))
    if shown.e.error_std is not None and not shown.has_pairs:
        errors[: len(ranking.top)] = np.nan_to_num(np.ravel(shown.e.error_std)[ranking.top])
    first, last = ("Base value", "Model output") if shown.has_base else ("Start", "Sum")
    has_units = shown.units != "model output"
    x_label = shown.in_units(last if shown.has_base else "") if has_units else last

    def draw(ax: Axes) -> None:
        _draw_steps(ax, steps, levels, errors)
        describe(ax, shown.title("whiskers: one standard error" * bool(errors.any())), x_label)

    return Drawing.with_rows([first, *row_labels(shown, ranking), last], 0.33, draw)


def row_labels(shown: Shown, ranking: Ranking) -> list[str]:
    """Each feature of one row with its value."""
    labels = ranking.names + [counted(ranking.n_others, "other feature")] * ranking.has_sum
    for at, position in enumerate(ranking.top if shown.has_data else ()):
        if (group := group_at(shown.e, position)) is None:
            labels[at] += f" = {fitted(cell(data_column(shown.e, position)[0]), 25, 1)}"
        elif len(labelled := f"{labels[at]} ({group.describe(0, cell)})") <= _MAX_GROUP_LABEL:
            labels[at] = labelled
    return labels


def _draw_steps(ax: Axes, steps: Floats, levels: Floats, errors: Floats) -> None:
    rows = np.arange(1, len(steps) + 1)
    last = len(steps) + 1
    colors = [UP if step > 0 else DOWN if step < 0 else NEUTRAL for step in steps]
    ax.barh(
        rows,
        steps,
        _BAR_HEIGHT,
        left=levels[:-1],
        color=colors,
        edgecolor=colors,
        linewidth=0.5,
        zorder=2,
    )
    tops = np.concatenate([[0], rows - _BAR_HEIGHT / 2])
    bottoms = np.concatenate([rows + _BAR_HEIGHT / 2, [last]])
    ax.vlines(levels, tops, bottoms, color=NEUTRAL, linewidth=0.8, zorder=1)
    ink = ax.xaxis.label.get_color()
    ax.plot(levels[[0, -1]], [0, last], "D", color=ink, markersize=6)
    if errors.any():
        ax.errorbar(levels[1:], rows, xerr=errors, fmt="none", color=ink, linewidth=1)

    rights = np.maximum(levels[:-1], levels[1:] + errors)
    texts = amounts(steps, signed=True)
    for row, right, text, color in zip(rows.tolist(), rights, texts, colors, strict=True):
        write_beside(ax, text, right, row, color=color)
    ends = amounts(levels[[0, -1]], like=steps if steps.any() else None)
    for row, level, text in zip((0, last), levels[[0, -1]], ends, strict=True):
        write_beside(ax, text, level, row, points=8, fontweight="bold")
        ax.get_yticklabels()[row].set_fontweight("bold")
    low = min(levels[0], (levels[1:] - errors).min())
    limit_x(ax, low, rights.max(), 0.03, share_of_width(ax, texts + ends, 1.2))
    ax.ticklabel_format(axis="x", useOffset=False)
    vertical_rules(ax)

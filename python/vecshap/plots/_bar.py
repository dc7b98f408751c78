"""Which features matter most."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from vecshap._explanation.explanation import Explanation
from vecshap.plots._parts.canvas import (
    Drawing,
    describe,
    limit_x,
    present,
    require_room,
    share_of_width,
    vertical_rules,
    write_beside,
)
from vecshap.plots._parts.colors import DOWN, FAINT, OUTPUTS, UP, legend
from vecshap.plots._parts.features import Floats
from vecshap.plots._parts.shown import Shown, by_output
from vecshap.plots._parts.text import amounts, fitted, inches
from vecshap.plots._waterfall import row_labels

_BAR_HEIGHT = 0.66
_ROW_INCHES = 0.31


def bar(
    explanation: Explanation,
    max_display: int | None = 10,
    *,
    group_remaining_features: bool = True,
    ax: Axes | None = None,
    show: bool = True,
) -> Axes:
    """Each feature's importance, split by output. One row, or a summary such as `e.abs.max(0)`,
    is drawn as it is, with its signs."""
    outputs = by_output(explanation)
    if "row" not in explanation.axes:
        require_room(len(outputs), ax)
        return present(
            [_signed(shown, max_display, group_remaining_features) for shown in outputs], ax, show
        )
    return present([drawing(explanation, outputs, max_display, group_remaining_features)], ax, show)


def drawing(
    e: Explanation, outputs: Sequence[Shown], max_display: int | None, with_sum: bool = True
) -> Drawing:
    """With several outputs, a bar is the mean over them, as in `Explanation.importance`."""
    whole = outputs[0] if len(outputs) == 1 else Shown(e)
    ranking = whole.ranking(max_display, with_sum)
    is_split = 1 < len(outputs) <= len(OUTPUTS)
    parts = outputs if is_split else [whole]
    shares = np.zeros((len(parts), len(e.feature_names)))
    for share, part in zip(shares, parts, strict=True):
        share[list(part.importance)] = list(part.importance.values())
    lengths = ranking.columns(shares / len(parts))
    names = [part.output_name for part in parts]
    note = f"mean over {len(outputs):,} outputs" * (len(outputs) > 1)

    def draw(ax: Axes) -> None:
        rows = np.arange(lengths.shape[1])
        if is_split:
            for length, left, color in zip(
                lengths, lengths.cumsum(axis=0) - lengths, OUTPUTS, strict=False
            ):
                ax.barh(rows, length, _BAR_HEIGHT, left=left, color=color)
            legend(ax, list(zip(names, OUTPUTS, strict=False)), "Output", marker="s")
        else:
            ax.barh(rows, lengths[0], _BAR_HEIGHT, color=[DOWN] * len(ranking.top) + [FAINT])
        _write_lengths(ax, lengths.sum(axis=0), signed=False)
        describe(ax, whole.title(note, ranking.note), whole.in_units(f"Mean |{whole.quantity}|"))

    key_inches = 0.4 + inches([fitted(name, 18, 2) for name in names]) if is_split else 0
    padding = max(0.22 * (len(parts) + 1) - _ROW_INCHES * len(ranking.labels), 0) * is_split
    return Drawing.with_rows(ranking.labels, _ROW_INCHES, draw, beside=key_inches, above=padding)


def _signed(shown: Shown, max_display: int | None, with_sum: bool) -> Drawing:
    ranking = shown.ranking(max_display, with_sum)
    lengths = ranking.columns(shown.values[0])
    signed = shown.has_data or bool((lengths < 0).any())

    def draw(ax: Axes) -> None:
        colors = [UP if signed and length > 0 else DOWN for length in lengths]
        ax.barh(np.arange(len(lengths)), lengths, _BAR_HEIGHT, color=colors)
        _write_lengths(ax, lengths, signed=signed)
        describe(ax, shown.title(ranking.note), shown.in_units())

    return Drawing.with_rows(row_labels(shown, ranking), _ROW_INCHES, draw)


def _write_lengths(ax: Axes, lengths: Floats, *, signed: bool) -> None:
    texts = amounts(lengths, signed=signed)
    for row, (length, text) in enumerate(zip(lengths, texts, strict=True)):
        write_beside(ax, text, length, row, points=-5 if length < 0 else 5)
    room = share_of_width(ax, texts)
    low = min(lengths.min(), 0)
    limit_x(ax, low, max(lengths.max(), 0), room * (low < 0), room)
    vertical_rules(ax)

"""The figure around a plot: its size, its Axes and their plain look."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubplotParams
from matplotlib.ticker import MaxNLocator

from vecshap._errors import InputError
from vecshap.plots._parts.colors import NEUTRAL, RULE
from vecshap.plots._parts.text import fitted, inches, literal

PLOT_INCHES = 5.4
KEY_INCHES = 1.0
_FRAME_INCHES = 1.1
MAX_PANELS = 12
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


@dataclass(frozen=True)
class Drawing:
    """A plot that knows its size, in inches, before it has a figure."""

    width: float
    height: float
    draw: Callable[[Axes], None]

    @classmethod
    def with_rows(
        cls,
        labels: Sequence[str],
        row_inches: float,
        draw: Callable[[Axes], None],
        *,
        beside: float = 0,
        above: float = 0,
        plot_inches: float = PLOT_INCHES,
    ) -> "Drawing":
        """One row for each label, from the top down: row `i` is at y = `i`."""
        labels = [fitted(label) for label in labels]
        n_lines = max(label.count("\n") + 1 for label in labels)
        row_inches = max(row_inches, (1.2 * n_lines + 0.5) * rcParams["font.size"] / 72)

        def draw_in_rows(ax: Axes) -> None:
            ax.set_yticks(range(len(labels)), labels, **literal(*labels))
            ax.set_ylim(len(labels) - 0.4, -0.6)
            ax.tick_params(axis="y", length=0, pad=6)
            ax.spines["left"].set_visible(False)
            draw(ax)

        height = _FRAME_INCHES + above + row_inches * len(labels)
        return cls(0.4 + inches(labels) + plot_inches + beside, height, draw_in_rows)

    def draw_on(self, ax: Axes) -> None:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(NEUTRAL)
        ax.tick_params(color=NEUTRAL)
        ax.set_axisbelow(True)
        ax.grid(False)
        ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10], min_n_ticks=4))
        self.draw(ax)


def require_room(n_outputs: int, ax: Axes | None) -> None:
    if n_outputs > (MAX_PANELS if ax is None else 1):
        room = f"at most {MAX_PANELS} get a panel each" if ax is None else "`ax` holds one"
        raise InputError(f"there are {n_outputs} outputs, and {room}: choose with e[..., output]")


def present(drawings: Sequence[Drawing], ax: Axes | None, show: bool) -> Axes:
    """Draw on `ax`, or on a new figure with a panel for each output. Returns the first panel."""
    from matplotlib import pyplot  # The report draws without it, and so without a backend.

    require_room(len(drawings), ax)
    if ax is None:
        n_columns = 1 if len(drawings) == 1 else 2 if len(drawings) in (2, 4) else 3
        n_rows = math.ceil(len(drawings) / n_columns)
        width = n_columns * max(drawing.width for drawing in drawings)
        height = n_rows * max(drawing.height for drawing in drawings)
        figure = pyplot.figure(figsize=(width, height), layout="tight")
        panels = [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(len(drawings))]
    else:
        _make_room(ax)
        panels = [ax]
    for drawing, panel in zip(drawings, panels, strict=True):
        drawing.draw_on(panel)
    if show:
        pyplot.show()
    return panels[0]


def _make_room(ax: Axes) -> None:
    """Fit the margins to the labels, unless the caller has laid the figure out."""
    figure = ax.figure
    if not isinstance(figure, Figure) or figure.get_layout_engine() is not None:
        return
    specs = [each.get_subplotspec() for each in figure.axes]
    default = vars(SubplotParams())
    if all(
        spec and vars(spec.get_gridspec().get_subplot_params(figure)) == default for spec in specs
    ):
        figure.set_layout_engine("tight")


def describe(ax: Axes, title: str, x_label: str, y_label: str = "") -> None:
    # The layout makes no room for a title or label that is wider than its Axes.
    width = max(round(60 / share_of_width(ax, ["x" * 60])), 24)
    title, x_label, y_label = fitted(title, width), fitted(x_label, width), fitted(y_label, 40)
    ax.set_title(title, loc="left", fontsize="medium", color=NEUTRAL, **literal(title))
    ax.set_xlabel(x_label, **literal(x_label))
    ax.set_ylabel(y_label, **literal(y_label))


def vertical_rules(ax: Axes) -> None:
    ax.grid(True, axis="x", color=RULE, alpha=0.2, linewidth=0.8)


def write_beside(
    ax: Axes, text: str, x: float, row: float, *, points: float = 5, **style: Any
) -> None:
    """Writes `text` at an offset of `points` from `x`: to the left if that is negative."""
    ax.annotate(
        text,
        (x, row),
        xytext=(points, 0),
        textcoords="offset points",
        ha="right" if points < 0 else "left",
        va="center_baseline",
        **style,
    )


def share_of_width(ax: Axes, texts: Sequence[str], relative_size: float = 1.0) -> float:
    """About what fraction of the plot's width the widest of `texts` needs, with padding."""
    row_labels = [label.get_text() for label in ax.get_yticklabels()]
    width = ax.bbox.width / ax.figure.dpi
    # The layout has not run yet, and will shrink the Axes to fit the row labels.
    width = min(width, 1.25 * width - inches(row_labels) - 0.4)
    return (inches(texts, relative_size) + 0.12) / max(width, 1.0)


def limit_x(ax: Axes, low: float, high: float, left: float, right: float) -> None:
    """Show `low` to `high`, with these shares of the width free on either side."""
    if low == high:
        margin = abs(low) or 1.0
        low, high = low - margin * (left > 0), high + margin
    left, right = min(left, 0.4), min(right, 0.4)
    span = (high - low) / (1 - left - right)
    ax.set_xlim(low - left * span, high + right * span)

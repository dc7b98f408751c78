"""Colours that stay apart under red-green colour blindness, and the keys that explain them."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from vecshap.plots._parts.features import Feature, Floats
from vecshap.plots._parts.text import fitted, literal

UP = "#DD4B2A"
DOWN = "#1F6FD0"
NEUTRAL = "#66707C"
FAINT = "#B8BDC4"
RULE = "#80808033"

LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", ["#1467D2", "#9C6BB4", "#F2542D"])
SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#124A94", "#5E9BE0", "#F7F7F7", "#F08A66", "#B32F12"]
)
STRENGTH = LinearSegmentedColormap.from_list("strength", ["#F4F7FC", "#5E9BE0", "#123A78"])

# Okabe and Ito's palette, starting with the hues that the low-to-high scale lacks.
CATEGORIES = ("#009E73", "#E69F00", "#56B4E9", "#CC79A7", "#3B3B3B", "#D55E00", "#0072B2")
# Paul Tol's muted palette.
OUTPUTS = (
    "#332288",
    "#88CCEE",
    "#CC6677",
    "#DDCC77",
    "#117733",
    "#AA4499",
    "#44AA99",
    "#999933",
    "#882255",
    "#BBBBBB",
)


@dataclass(frozen=True)
class Coloring:
    """Colours rows by a feature."""

    feature: Feature
    scale: Normalize | None
    """None for categories."""

    @classmethod
    def by(cls, feature: Feature) -> "Coloring":
        if feature.labels is not None or not len(feature.finite):
            return cls(feature.limited(len(CATEGORIES)), None)
        # Outliers would otherwise leave all other rows in one colour.
        least, low, high, most = np.percentile(feature.finite, [0, 5, 95, 100], method="nearest")
        low, high = (low, high) if low < high else (least, most)
        margin = (abs(low) or 1.0) * (low == high)
        return cls(feature, Normalize(low - margin, high + margin, clip=True))

    def of(self, rows: NDArray[np.intp]) -> Floats:
        """The RGBA colour of each row."""
        numbers = self.feature.numbers[rows]
        present = np.isfinite(numbers) if self.scale is None else ~np.isnan(numbers)
        colors = np.tile(to_rgba(FAINT), (len(rows), 1))
        if self.scale is None:
            colors[present] = to_rgba_array(CATEGORIES)[numbers[present].astype(np.intp)]
        else:
            colors[present] = LOW_TO_HIGH(self.scale(numbers[present]))
        return colors


def color_bar(
    ax: Axes, colors: ScalarMappable, label: str, *, height: float = 1.0, extend: str = "neither"
) -> Colorbar:
    """Drawn right of `ax` as an inset, so that it takes no room from a caller's other Axes."""
    bar = ax.figure.colorbar(
        colors, cax=ax.inset_axes((1.025, 1 - height, 0.02, height)), extend=extend
    )
    bar.set_label(label, fontsize="small", **literal(label))
    bar.outline.set_visible(False)
    bar.ax.tick_params(length=0, labelsize="small")
    return bar


def legend(
    ax: Axes,
    entries: list[tuple[str, str]],
    title: str = "",
    *,
    at_foot: bool = False,
    marker: str = "o",
) -> None:
    """Drawn right of `ax`. Each entry is a label and its colour."""
    labels = [fitted(label, 18, 2) for label, _ in entries]
    key = ax.legend(
        [Line2D([], [], color=color, marker=marker, linestyle="") for _, color in entries],
        [""] * len(labels),  # matplotlib leaves out labels that start with an underscore.
        loc="lower left" if at_foot else "upper left",
        bbox_to_anchor=(1.02, 0 if at_foot else 1),
        alignment="left",
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        borderpad=0,
        handlelength=0.9,
        handletextpad=0.5,
    )
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set(text=label, **literal(label))
    if title:
        key.set_title(fitted(title, 20))
        key.get_title().set(fontsize="small", **literal(title))

"""A feature along the x axis: numbers on a scale, and discrete or missing values in slots."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter, MaxNLocator

from vecshap.plots._parts.canvas import SLANTED, share_of_width
from vecshap.plots._parts.colors import NEUTRAL
from vecshap.plots._parts.features import Feature, Floats, Indices, group_means
from vecshap.plots._parts.text import MISSING, cell, fitted, literal
from vecshap.plots._parts.times import Calendar

_MAX_LEVELS = 12
_N_HISTOGRAM_BINS = 40


@dataclass
class FeatureAxis:
    x: Floats
    """Each row's position."""
    slots: dict[float, str]
    """Positions that many rows share, and their labels."""
    slot_width: float
    scale: tuple[float, float] | None = None
    """The range of the numbers that are not in slots."""
    divider: float | None = None
    calendar: Calendar | None = None

    @classmethod
    def of(cls, feature: Feature, values: Floats) -> "FeatureAxis":
        """Categories are sorted by their mean SHAP value."""
        if feature.labels is None:
            axis = cls._of_numbers(feature)
        else:
            present = ~feature.missing
            codes = feature.numbers[present].astype(np.intp)
            order = np.argsort(group_means(codes, values[present]), kind="stable")
            x = feature.numbers.copy()
            x[present] = np.argsort(order)[codes]
            axis = cls(x, {float(at): feature.labels[code] for at, code in enumerate(order)}, 1.0)
        for label, rows in (
            ("-inf", feature.numbers == -np.inf),
            ("inf", feature.numbers == np.inf),
            (MISSING, feature.missing),
        ):
            if rows.any():
                axis._add_slot(label, rows)
        return axis

    @classmethod
    def _of_numbers(cls, feature: Feature) -> "FeatureAxis":
        x, levels = feature.numbers.copy(), np.unique(feature.finite)
        if len(levels) < 2:
            span, step = 0.0, max(np.abs(levels).sum(), 1.0)
        else:
            span, step = levels[-1] - levels[0], np.diff(levels).min()
        if span / step < _MAX_LEVELS:
            texts = feature.calendar.texts(levels) if feature.calendar else map(cell, levels)
            return cls(x, dict(zip(levels.tolist(), texts, strict=True)), step)
        return cls(x, {}, span / 8, (levels[0], levels[-1]), calendar=feature.calendar)

    def _add_slot(self, label: str, rows: np.ndarray) -> None:
        end = self.limits[1] if self.slots or self.scale else 0.0
        if self.divider is None and (self.slots or self.scale):
            self.divider = end
        self.x[rows] = end + self.slot_width / 2
        self.slots[end + self.slot_width / 2] = label

    @property
    def limits(self) -> tuple[float, float]:
        ends = [at + side * self.slot_width / 2 for at in self.slots for side in (-1, 1)]
        if self.scale:
            ends += [self.scale[0] - self.slot_width / 4, self.scale[1] + self.slot_width / 4]
        return min(ends), max(ends)

    def rows_in_slots(self, x: Floats) -> dict[float, Indices]:
        """For each slot, where it is in `x`."""
        rows = np.flatnonzero(np.isin(x, list(self.slots)))
        rows = rows[np.argsort(x[rows], kind="stable")]
        starts = np.searchsorted(x[rows], list(self.slots), "left")
        stops = np.searchsorted(x[rows], list(self.slots), "right")
        return {at: rows[i:j] for at, i, j in zip(self.slots, starts, stops, strict=True)}

    def on_scale(self) -> Indices:
        return np.flatnonzero(self.x <= self.scale[1]) if self.scale else np.arange(0)

    def histogram(self) -> tuple[Floats, Floats, Floats]:
        """Each bar's middle, width and number of rows."""
        bars = [
            (at, 0.6 * self.slot_width, len(rows))
            for at, rows in self.rows_in_slots(self.x).items()
        ]
        if self.scale:
            x, (low, high) = self.x[self.on_scale()], self.scale
            edges = np.linspace(low, high, _N_HISTOGRAM_BINS + 1)
            if not self.calendar and (x == x.round()).all() and high - low < 1e9:
                # As many integers in every bin.
                step = np.ceil((high - low + 1) / _N_HISTOGRAM_BINS)
                edges = np.arange(low - 0.5, high + step, step)
            widths = np.diff(edges)
            bars += zip(
                edges[:-1] + widths / 2, 0.9 * widths, np.histogram(x, edges)[0], strict=True
            )
        middles, widths, counts = np.array(bars, dtype=np.float64).T
        return middles, widths, counts

    def draw_on(self, ax: Axes) -> None:
        ax.set_xlim(self.limits)
        if self.divider is not None:
            ax.axvline(self.divider, color=NEUTRAL, linewidth=0.8, linestyle=":")
        if not (self.slots or self.calendar):
            return
        ticks = {at: fitted(label, 20, 1) for at, label in self.slots.items()}
        if self.scale:
            ticks |= self._scale_ticks(*self.scale)
        room = self.slot_width / (self.limits[1] - self.limits[0])
        needed = share_of_width(ax, list(ticks.values()), 0.85)
        is_crowded = (
            bool(self.calendar and needed > 0.8 / len(ticks)) if self.scale else needed > room
        )
        slant = SLANTED if is_crowded else {}
        ax.set_xticks(list(ticks), list(ticks.values()), **slant, **literal(*ticks.values()))

    def _scale_ticks(self, low: float, high: float) -> dict[float, str]:
        # The last tick must leave room for the first slot's label.
        last = high - self.slot_width / 4 * bool(self.slots)
        if self.calendar:
            marks = self.calendar.ticks(low, last)
            return dict(zip(marks.tolist(), self.calendar.texts(marks), strict=True))
        marks = np.array(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
        is_shown = (marks >= self.limits[0]) & (marks <= last)
        return {at: Formatter.fix_minus(cell(at)) for at in marks[is_shown].tolist()}

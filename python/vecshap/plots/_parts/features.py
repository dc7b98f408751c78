"""A feature's values, as numbers or times on a scale, or as categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import Column, Labels, Numbers, is_absent
from vecshap.plots._parts.text import cell, counted
from vecshap.plots._parts.times import Calendar, read_times

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Feature:
    name: str
    numbers: Floats
    """NaN where missing. For categories, each row's position in `labels`."""
    labels: list[str] | None = None
    """The categories that occur, the commonest first."""
    calendar: Calendar | None = None
    """If the numbers are dates."""
    unit: str = ""

    @classmethod
    def of(cls, name: str, column: Column, is_categorical: bool = False) -> "Feature":
        if isinstance(column, Numbers):
            numbers = column.values.astype(np.float64)
            if column.missing is not None:
                numbers[column.missing] = np.nan
            if not is_categorical and column.values.dtype.kind != "b":
                return cls(name, numbers)
            levels, codes = np.unique(column.values, return_inverse=True)
            column = Labels(np.where(np.isnan(numbers), -1, codes), levels)
        labels = column.labels.tolist()
        counts = np.bincount(column.codes[column.codes >= 0], minlength=len(labels))
        order = [
            code
            for code in np.argsort(-counts, kind="stable").tolist()
            if counts[code] and not is_absent(labels[code])
        ]
        position = np.full(len(labels) + 1, np.nan)
        if times := read_times([labels[code] for code in order]):
            position[order], calendar, unit = times
            return cls(name, position[column.codes], None, calendar, unit)
        position[order] = np.arange(len(order))
        return cls(name, position[column.codes], [cell(labels[code]) for code in order])

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return np.isnan(self.numbers)

    @cached_property
    def finite(self) -> Floats:
        return self.numbers[np.isfinite(self.numbers)]

    @cached_property
    def quartiles(self) -> NDArray[np.int8]:
        return self.bins(4).astype(np.int8)

    def limited(self, n_categories: int, values: Floats | None = None) -> "Feature":
        """Merges minor categories into one, so that `n_categories` remain. Categories are ranked
        by their total |`values`|, or without `values` by their number of rows."""
        if self.labels is None or len(self.labels) <= n_categories:
            return self
        n_labels, n_kept = len(self.labels), n_categories - 1
        codes = self.bins(n_labels)
        totals = np.bincount(codes, None if values is None else np.abs(values))[:n_labels]
        kept = np.sort(np.argsort(-totals, kind="stable")[:n_kept])
        position = np.append(np.full(n_labels, n_kept), np.nan)
        position[kept] = np.arange(n_kept)
        labels = [*(self.labels[code] for code in kept), counted(n_labels - n_kept, "other")]
        return Feature(self.name, position[codes], labels)

    def bins(self, n_bins: int) -> Indices:
        """Each row's quantile or category, from 0 to `n_bins` - 1, or `n_bins` if missing."""
        if self.labels is not None or not len(self.finite):
            found: NDArray[np.number] = np.clip(self.numbers, 0, n_bins - 1)
        else:
            ordered = np.sort(self.finite)
            edges = ordered[np.arange(1, n_bins) * len(ordered) // n_bins]
            # An edge at the least value would leave a mostly zero column in one bin.
            edges[edges == ordered[0]] = np.nextafter(ordered[0], np.inf)
            found = np.searchsorted(edges, self.numbers, side="right")
        return np.where(self.missing, n_bins, found).astype(np.intp)


def group_means(groups: Indices, values: Floats) -> Floats:
    """The mean of `values` in each group, and 0 for a group with no rows."""
    return np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)

"""What a plot reads from an Explanation, whichever axes it has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from vecshap._data.columns import read_array
from vecshap._errors import InputError, InputTypeError
from vecshap._explanation.explanation import Explanation
from vecshap._explanation.rounding import without_noise
from vecshap._explanation.tables import base_table, data_column, group_at
from vecshap._explanation.validation import refuse_shaps_explanation
from vecshap._support.arguments import require_count
from vecshap.plots._parts.canvas import require_room
from vecshap.plots._parts.features import Feature, Floats
from vecshap.plots._parts.text import cell, counted, fitted


@dataclass(frozen=True)
class Ranking:
    """The features that get a row each, the most important first, and those that do not."""

    top: list[int]
    names: list[str]
    n_others: int
    has_sum: bool
    """A last row holds the sum of the others."""

    @property
    def labels(self) -> list[str]:
        return self.names + [f"Sum of {self.n_others:,} other features"] * self.has_sum

    @property
    def note(self) -> str:
        """For the title, if features are left out."""
        if self.has_sum or not self.n_others:
            return ""
        return f"top {len(self.top)} of {len(self.top) + self.n_others:,} features"

    def columns(self, values: Floats) -> Floats:
        """The top features' columns of `values`, and the sum of the others if `has_sum`."""
        shown = values[..., self.top]
        if not self.has_sum:
            return shown
        is_other = np.ones(values.shape[-1], dtype=bool)
        is_other[self.top] = False
        return np.concatenate([shown, values.sum(axis=-1, where=is_other, keepdims=True)], axis=-1)


@dataclass
class Shown:
    """A view of an Explanation for plotting. It has one output, except in the bar plot."""

    e: Explanation
    _features: dict[int, Feature] = field(default_factory=dict)

    @property
    def has_pairs(self) -> bool:
        return self.e.axes.count("feature") == 2

    @cached_property
    def n_rows(self) -> int:
        return len(self.e) if "row" in self.e.axes else 1

    @cached_property
    def pairs(self) -> Floats:
        """(rows, features, partners), with one partner unless these are interactions."""
        return without_noise(self._cells, self._rounding_error[..., None])

    @cached_property
    def values(self) -> Floats:
        """(rows, features). Interactions are summed to SHAP values. Rounding noise is zero."""
        return without_noise(self._cells.sum(axis=2), self._rounding_error)

    @cached_property
    def _cells(self) -> Floats:
        values = np.asarray(self.e.values, np.float64)
        return np.reshape(values, (self.n_rows, len(self.e.feature_names), -1))

    @property
    def _rounding_error(self) -> Floats:
        return np.reshape(self.e.rounding_error, (self.n_rows, 1))

    @cached_property
    def base_values(self) -> Floats:
        """(rows,), or zeros without `has_base`."""
        return base_table(self.e)[:, 0] if self.has_base else np.zeros(self.n_rows)

    @property
    def has_base(self) -> bool:
        """Whether the values lead from a known base value to the model's output."""
        return self.e.adds_up and not np.isnan(base_table(self.e)).any()

    @cached_property
    def totals(self) -> Floats:
        """(rows,): the model's output, or without `has_base` the sum of the values."""
        totals: Floats = self.base_values + self.values.sum(axis=1)
        return totals

    @cached_property
    def positions(self) -> list[int]:
        """Of the features to plot: the model's, unless the caller has chosen only others."""
        names = self.e.feature_names
        used = [j for j, name in enumerate(names) if name not in self.e.unused_features]
        return used or list(range(len(names)))

    @cached_property
    def importance(self) -> dict[int, float]:
        """Mean |SHAP value| by feature position, greatest first, without the unused features."""
        position = {name: j for j, name in enumerate(self.e.feature_names)}
        shown = set(self.positions)
        ranked = self.e.importance().items()
        return {position[name]: mean for name, mean in ranked if position[name] in shown}

    def ranking(self, max_display: int | None, with_sum: bool = True) -> Ranking:
        """`max_display` counts the row of the sum too."""
        order = list(self.importance)
        limit = len(order) if max_display is None else require_count("max_display", max_display)
        has_sum = with_sum and 1 < limit < len(order)
        top = order[: limit - has_sum]
        return Ranking(top, [self.e.feature_names[j] for j in top], len(order) - len(top), has_sum)

    @property
    def has_data(self) -> bool:
        return self.e._shown_data is not None

    def is_group(self, position: int) -> bool:
        return group_at(self.e, position) is not None

    def feature(self, position: int) -> Feature:
        """A group has no value, so all its rows are in one category."""
        if not self.has_data:
            raise InputError(
                "this plot needs the features' values, and the Explanation has no `data`"
            )
        if position not in self._features:
            name, group = self.e.feature_names[position], group_at(self.e, position)
            if group:
                self._features[position] = Feature(name, np.zeros(self.n_rows), [group.summary])
            else:
                column = read_array(data_column(self.e, position))
                is_categorical = name in self.e.categorical_features
                self._features[position] = Feature.of(name, column, is_categorical)
        return self._features[position]

    @property
    def quantity(self) -> str:
        return "SHAP value" if self.has_pairs else self.e.quantity

    @property
    def output_name(self) -> str:
        return cell(self.e._output_names[0]) if self.e._output_names else ""

    @property
    def units(self) -> str:
        """Such as "log-odds of good", or "probability of class 1"."""
        if self.e.explained_class is None:
            return self.e.units
        label = fitted(cell(self.e.explained_class), 25, 1)
        return f"{self.e.units} of {'class ' * (not label[:1].isalpha())}{label}"

    def in_units(self, quantity: str = "") -> str:
        return f"{quantity or self.quantity} ({self.units})"

    def title(self, *notes: str) -> str:
        """Says which rows and which output are drawn."""
        e = self.e
        parts: Sequence[str] = [counted(self.n_rows, "row")] * ("row" in e.axes)
        if self.n_rows == 1 and e.instance_names is not None:
            parts = [f"Row {cell(e.instance_names[0])}"]
        if e._output_names is not None and "output" not in e.axes:
            parts = [*parts, f"output: {self.output_name}"]
        return " \N{MIDDLE DOT} ".join(filter(None, [*parts, *notes]))


def panels(e: Explanation, ax: Axes | None) -> list[Shown]:
    """`by_output`, for a plot that gives each output a panel. Too many are refused at once."""
    if isinstance(e, Explanation) and e._size("output") > 2:
        require_room(e._size("output"), ax)
    return by_output(e)


def by_output(e: Explanation) -> list[Shown]:
    """One for each output. Of two classes with opposite values, only the second is shown."""
    if not isinstance(e, Explanation):
        refuse_shaps_explanation(e)
        raise InputTypeError(
            f"plots take a vecshap.Explanation, as from explainer(X), not a {type(e).__name__}: "
            "for arrays, use vecshap.summary_plot or vecshap.Explanation(values, data=X)"
        )
    if not np.size(e.values):
        raise InputError(f"there is nothing to plot: the values have shape {e.shape}")
    if not np.isfinite(e.values).all():
        at = tuple(np.argwhere(~np.isfinite(e.values))[0].tolist())
        raise InputError(f"the value at {at} is {e.values[at]}, which cannot be plotted")
    if "output" not in e.axes:
        return [Shown(e)]
    outputs = [Shown(e[..., k]) for k in range(e.shape[-1])]
    if len(outputs) == 2:
        first, second = (each.e.values for each in outputs)
        noise = e.rounding_error.sum(axis=-1).max()
        if np.abs(first + second).max() <= 1e-5 * np.abs(second).max() + noise:
            return outputs[1:]
    return outputs

"""The result of explaining some rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import InputError, InputTypeError
from vecshap._explanation import tables
from vecshap._explanation.fields import ExplanationFields, Floats
from vecshap._explanation.indexing import (
    EVERYTHING,
    Pick,
    one_key_per_axis,
    pick,
    take,
    take_names,
    take_row_ids,
)
from vecshap._support.extras import require
from vecshap._support.wording import abridged

Axis = int | str | None


class Explanation(ExplanationFields):
    """For each row, `base_values` plus the sum of its `values` is the model's output.

    Index it by position, slice, mask, name or a list of these, one for each of `axes`. One
    position or name drops its axis from the arrays, and leaves a list of one name.

    To wrap plain arrays, only `values` is needed. A frame as `data` supplies the names,
    `display_data` takes the place of `data`, and `axes` settles a shape that is ambiguous.
    """

    def __len__(self) -> int:
        if not self.axes:
            raise InputTypeError("an Explanation of a single value has no length")
        return len(self.values)

    def __iter__(self) -> Iterator["Explanation"]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __getitem__(self, key: Any) -> "Explanation":
        feature_names = iter([self.feature_names, self.partner_names])
        picks = []
        for each, axis, size in zip(
            one_key_per_axis(key, self.axes), self.axes, self.shape, strict=True
        ):
            names = self.instance_names if axis == "row" else tables.output_labels(self)
            picks.append(
                pick(each, axis, size, next(feature_names) if axis == "feature" else names)
            )
        return self._take(picks)

    def _take(self, picks: list[Pick]) -> "Explanation":
        pairs = list(zip(self.axes, picks, strict=True))
        rows, features, outputs = (
            [each for axis, each in pairs if axis == wanted]
            for wanted in ("row", "feature", "output")
        )
        changes: dict[str, Any] = {}
        if rows:
            changes["instance_names"] = take_row_ids(self.instance_names, rows[0], len(self))
            changes["unused_integers"] = {
                name: take(column, rows) for name, column in self.unused_integers.items()
            }
        if outputs and outputs[0] is not EVERYTHING:
            changes["output_names"] = take_names(tables.output_labels(self), outputs[0])
        first = _take_features(self.feature_names, self.data, rows, features[:1])
        second = _take_features(self.partner_names, self.partner_data, rows, features[1:])
        sides = zip((self.feature_names, self.partner_names), (first, second), strict=True)
        changes["adds_up"] = self.adds_up and all(
            each is EVERYTHING or self._used(before) == self._used(after)
            for each, (before, (after, _)) in zip(features, sides, strict=False)
        )
        if [isinstance(each, int) for each in features] == [True, False]:
            first, second = second, first
        changes["feature_names"], changes["data"] = first
        changes["partner_names"], changes["partner_data"] = second
        return replace(
            self,
            values=take(self.values, picks),
            base_values=take(self.base_values, rows + outputs),
            error_std=take(self.error_std, picks),
            axes=tuple(axis for axis, each in pairs if not isinstance(each, int)),
            **changes,
        )

    def _used(self, names: Any) -> list[str]:
        return sorted(name for name in names if name not in self.unused_features)

    @property
    def abs(self) -> "Explanation":
        quantity = f"|{self.quantity}|"
        return replace(self, values=np.abs(self.values), quantity=quantity, adds_up=False)

    __abs__ = abs.fget  # type: ignore[attr-defined]

    @property
    def argsort(self) -> NDArray[np.intp]:
        """The positions that put the last axis in rising order, with ties left as they stand."""
        return np.argsort(self.values, kind="stable")

    def mean(self, axis: Axis = None) -> "Explanation":
        """`axis` is a position, one of `axes`, or None for all of them."""
        return self._reduced(np.mean, "mean", axis)

    def sum(self, axis: Axis = None) -> "Explanation":
        """Over either axis of features, interactions sum to SHAP values."""
        return self._reduced(np.sum, "sum", axis)

    def min(self, axis: Axis = None) -> "Explanation":
        return self._reduced(np.min, "min", axis)

    def max(self, axis: Axis = None) -> "Explanation":
        return self._reduced(np.max, "max", axis)

    def percentile(self, q: float, axis: Axis = None) -> "Explanation":
        if not 0 <= q <= 100:
            raise InputError(f"q is {q!r}, but must be from 0 to 100")
        return self._reduced(partial(np.percentile, q=q), f"percentile {q:g} ", axis)

    def _reduced(self, function: Callable[..., Any], name: str, axis: Axis) -> "Explanation":
        reduced = self._axis_positions(axis)
        for at in reduced:
            if not self.shape[at]:
                raise InputError(f"there are no {self.axes[at]}s to take the {name.strip()} of")
        kinds = [self.axes[at] for at in reduced]
        base_axes = [each for each in self.axes if each != "feature"]
        base_reduced = tuple(at for at, each in enumerate(base_axes) if each in kinds)
        # Indexing the reduced axes away gives the result's axes, names and data.
        result = self._take([0 if at in reduced else EVERYTHING for at in range(len(self.axes))])
        widening = {"dtype": np.float64} if function in (np.sum, np.mean) else {}
        result.values = function(self.values, axis=reduced, **widening)
        result.base_values = (
            function(self.base_values, axis=base_reduced) if base_reduced else self.base_values
        )
        result.error_std, result.quantity = None, f"{name}({self.quantity})"
        result.adds_up = self.adds_up and (
            function is np.sum or (function is np.mean and "feature" not in kinds)
        )
        if "row" in kinds:
            result.instance_names = result.data = result.partner_data = None
        if "output" in kinds:
            result.output_names = None
        if "feature" in kinds:
            if self.axes.count("feature") == 2:
                result.partner_names = result.partner_data = None
            if "feature" not in result.axes:
                result.feature_names, result.data = [f"{name.strip()} of features"], None
        return result

    def _axis_positions(self, axis: Axis) -> tuple[int, ...]:
        n_axes = len(self.axes)
        if axis is None:
            return tuple(range(n_axes))
        if isinstance(axis, Integral) and -n_axes <= int(axis) < n_axes:
            return (int(axis) % n_axes,)
        if axis not in self.axes:
            raise InputError(f"axis is {axis!r}, but this Explanation has the axes {self.axes}")
        return (n_axes - 1 - self.axes[::-1].index(axis),)

    def importance(self) -> dict[str, float]:
        """Each feature's mean |SHAP value| over rows and outputs, greatest first, ties by name."""
        return tables.importance(self)

    def top_reasons(self, k: int = 4, direction: str = "up") -> Any:
        """A pandas frame of up to `k` reasons for each row: `row`, `output` if there are several,
        `rank`, `feature`, its `value` and its `shap`.

        A reason pushes the output in the `direction` "up", "down" or "both", so a row may have
        fewer than `k`. Ties go to the name that sorts first, whatever the order of the columns.
        """
        return tables.reasons_frame(self, k, direction)

    def to_frame(self, long: bool = False, *, keep: Iterable[str] = ()) -> Any:
        """A pandas frame, indexed as the rows were: the columns of `data` named in `keep`,
        `shap_<feature>` and `base_value`, with the suffix `_<output>` if there are several.

        With `long`, a line for each value: `row`, the kept columns, `feature`, `partner` and
        `output` where they apply, `value`, `shap` and `base_value`.
        """
        names = [keep] if isinstance(keep, str) else list(keep)
        return (tables.long_frame if long else tables.wide_frame)(self, names)

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for shap's other plots."""
        has_rows, has_features, has_outputs = (a in self.axes for a in ("row", "feature", "output"))
        ids = self.instance_names
        return require("shap").Explanation(
            self.values,
            base_values=self.base_values,
            data=tables.dense(self.data),
            feature_names=self.feature_names if has_features else self.feature_names[0],
            output_names=list(map(str, tables.output_labels(self))) if has_outputs else None,
            instance_names=list(ids) if has_rows and ids is not None else None,
            error_std=self.error_std,
        )

    def __repr__(self) -> str:
        sizes = zip(self.shape, self.axes, strict=True)
        extent = " x ".join(f"{n:,} {axis}{'s' * (n != 1)}" for n, axis in sizes) or "one value"
        facts = {"holds": f"{self.quantity}, in {self.units}", "method": self.method}
        if self.instance_names is not None and "row" not in self.axes:
            facts["row"] = str(self.instance_names[0])
        facts["features"] = abridged(self.feature_names)
        if self.partner_names not in (None, self.feature_names):
            facts["partners"] = abridged(self.partner_names or [])
        if self.output_names is not None:
            facts["outputs"] = abridged(self.output_names)
        base = self.base_values
        if "row" in self.axes and len(base) and (base == base[0]).all():
            base = base[0]
        if not (np.size(base) and math.isnan(np.max(base))):
            facts["base"] = _brief(base)
        facts["values"] = _brief(self.values)
        return "\n".join([f"Explanation of {extent}", *(f"  {k:<9}{v}" for k, v in facts.items())])


def _take_features(names: Any, data: Any, rows: list[Pick], feature: list[Pick]) -> tuple[Any, Any]:
    """Indexes the names and data of one feature axis. `feature` is empty if it was dropped."""
    if names is None:
        return None, None
    return take_names(names, feature[0]) if feature else names, take(data, rows + feature)


def _brief(array: Floats) -> str:
    edge = 3 if np.ndim(array) < 3 else 2
    return np.array2string(
        np.asarray(array),
        100,
        4,
        suppress_small=True,
        prefix=" " * 11,
        threshold=40,
        edgeitems=edge,
    )

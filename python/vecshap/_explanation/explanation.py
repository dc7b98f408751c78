"""The result of explaining some rows."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import InputError, InputTypeError
from vecshap._explanation import tables
from vecshap._explanation.fields import ExplanationFields
from vecshap._explanation.indexing import (
    EVERYTHING,
    Pick,
    one_key_per_axis,
    pick,
    take,
    take_names,
    take_row_ids,
)
from vecshap._explanation.rounding import Floats
from vecshap._support.extras import require
from vecshap._support.wording import abridged

Axis = int | str | None

_DATA = ("data", "display_data")
_PARTNER_DATA = ("partner_data", "partner_display_data")


class Explanation(ExplanationFields):
    """For each row, `base_values` plus the sum of its `values` is the model's output.

    Index it by position, slice, mask, name or a list of these, one for each of `axes`. One
    position or name drops its axis from the arrays, and leaves a list of one name.

    To wrap plain arrays, only `values` is needed. A frame as `data` supplies the names,
    `display_data` is shown in place of `data`, and `axes` settles a shape that is ambiguous.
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
            changes["groups"] = {
                name: group._replace(data=take(group.data, rows))
                for name, group in self.groups.items()
            }
        if outputs and outputs[0] is not EVERYTHING:
            changes["output_names"] = take_names(tables.output_labels(self), outputs[0])
        before = (
            _Side(self.feature_names, self.data, self.display_data),
            _Side(self.partner_names, self.partner_data, self.partner_display_data),
        )
        first, second = before[0].take(rows, features[:1]), before[1].take(rows, features[1:])
        changes["adds_up"] = self.adds_up and all(
            each is EVERYTHING or self._has_every_feature(new.names, old.names)
            for each, old, new in zip(features, before, (first, second), strict=False)
        )
        if [isinstance(each, int) for each in features] == [True, False]:
            first, second = second, first
        changes["feature_names"], changes["data"], changes["display_data"] = first
        changes["partner_names"], changes["partner_data"], changes["partner_display_data"] = second
        return self._with(
            values=take(self.values, picks),
            base_values=take(self._base_values, rows + outputs),
            rounding_error=take(self.rounding_error, rows + outputs),
            error_std=take(self.error_std, picks),
            axes=tuple(axis for axis, each in pairs if not isinstance(each, int)),
            **changes,
        )

    def _has_every_feature(self, chosen: list[str], names: list[str]) -> bool:
        is_enough = len(chosen) >= len(names) - len(self.unused_features)
        return is_enough and self._used(chosen) == self._used(names)

    def _used(self, names: Any) -> list[str]:
        return sorted(name for name in names if name not in self.unused_features)

    @property
    def abs(self) -> "Explanation":
        quantity = f"|{self.quantity}|"
        return self._with(values=np.abs(self.values), quantity=quantity, adds_up=False)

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
        first = self._take([0 if at in reduced else EVERYTHING for at in range(len(self.axes))])
        widening = {"dtype": np.float64} if function in (np.sum, np.mean) else {}
        base, error = self._base_values, self.rounding_error
        if base_reduced:
            base, error = function(base, axis=base_reduced), function(error, axis=base_reduced)
        changes: dict[str, Any] = {}
        if "row" in kinds:
            changes |= dict.fromkeys(["instance_names", *_DATA, *_PARTNER_DATA]) | {"groups": {}}
        if "output" in kinds:
            changes["output_names"] = None
        if "feature" in kinds:
            if self.axes.count("feature") == 2:
                changes |= dict.fromkeys(["partner_names", *_PARTNER_DATA])
            if "feature" not in first.axes:
                changes |= dict.fromkeys(_DATA) | {"feature_names": [f"{name.strip()} of features"]}
        return first._with(
            values=function(self.values, axis=reduced, **widening),
            base_values=base,
            rounding_error=error,
            error_std=None,
            quantity=f"{name}({self.quantity})",
            adds_up=self.adds_up
            and (function is np.sum or (function is np.mean and "feature" not in kinds)),
            **changes,
        )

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

        A reason pushes the output in the `direction` "up", "down" or "both", by more than
        `rounding_error`, so a row may have fewer than `k`. Ties go to the name that sorts first,
        whatever the order of the columns.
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
            base_values=self._base_values,
            data=tables.dense(self.data),
            display_data=tables.display_table(self),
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
        if self._output_names is not None:
            facts["outputs"] = abridged(self._output_names)
        elif self.explained_class is not None:
            facts["class"] = str(self.explained_class)
        base = self._base_values
        if "row" in self.axes and len(base) and (base == base[0]).all():
            base = base[0]
        if not (np.size(base) and math.isnan(np.max(base))):
            facts["base"] = _brief(base)
        facts["values"] = _brief(self.values)
        return "\n".join([f"Explanation of {extent}", *(f"  {k:<9}{v}" for k, v in facts.items())])


class _Side(NamedTuple):
    """What describes one axis of features."""

    names: Any
    data: Any
    display_data: Any

    def take(self, rows: list[Pick], feature: list[Pick]) -> "_Side":
        """`feature` is empty if the axis was dropped earlier."""
        if self.names is None:
            return self
        names = take_names(self.names, feature[0]) if feature else list(self.names)
        picks = rows + feature
        return _Side(names, take(self.data, picks), take(self.display_data, picks))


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

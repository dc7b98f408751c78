"""The fields of an Explanation, which stay consistent when one of them is assigned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import is_absent
from vecshap._data.schema import Label
from vecshap._errors import InputError
from vecshap._explanation.groups import Group
from vecshap._explanation.rounding import DOUBLE_ERROR, Floats, Rounding, error_of, scale_factors
from vecshap._explanation.validation import (
    as_base_values,
    as_data,
    as_names,
    as_row_ids,
    as_shap_values,
    as_values,
    checked_axes,
    infer_axes,
    require_same_order,
    require_shape,
)


@dataclass(eq=False, init=False, repr=False)
class ExplanationFields:
    values: Floats
    """(rows, features[, features][, outputs]). A 1-D input has no axis of rows. float32 stays
    float32, but sums, means, frames and plots of it are in float64."""
    base_values: Floats
    """(rows[, outputs]). NaN if they are not known."""
    data: Any
    """(rows, features): the input as it was explained, labels included. None if not known."""
    display_data: Any
    """If it is not None, plots, reasons and frames show it in place of `data`."""
    feature_names: list[str]
    output_names: list[Label] | None
    explained_class: Label | None
    """The class that a binary model's one output is for: a positive value speaks for it."""
    instance_names: NDArray[Any] | None
    """The frame's index. Other rows get their positions when some of them are selected."""
    error_std: Floats | None
    """The standard error of each value, where it was sampled."""
    method: str
    units: str
    axes: tuple[str, ...]
    """What each axis of `values` runs over: "row", "feature" or "output"."""
    quantity: str
    """What `values` holds, such as "SHAP value" or "mean(|SHAP value|)"."""
    partner_names: list[str] | None
    """For interactions, the names along the second axis of features, or the feature that was
    chosen by indexing. `feature_names` and `data` describe the other axis."""
    partner_data: Any
    partner_display_data: Any
    groups: dict[str, Group]
    """The features that are groups of several columns. Their cells of `data` are NaN."""
    categorical_features: frozenset[str]
    """Features that are categories even if their labels are numbers."""
    unused_features: frozenset[str]
    """The caller's columns that are not the model's. Their values are zero."""
    unused_integers: dict[str, NDArray[Any]]
    """Exact copies of the unused integer columns, such as ids, which float `data` may round."""
    adds_up: bool
    """False once features are left out or values changed, so that the sum is not the output."""

    def __init__(
        self,
        values: Any,
        base_values: Any = None,
        data: Any = None,
        display_data: Any = None,
        instance_names: Any = None,
        feature_names: Any = None,
        output_names: Any = None,
        *,
        error_std: Any = None,
        method: str = "unknown",
        units: str = "model output",
        explained_class: Label | None = None,
        axes: tuple[str, ...] | None = None,
        quantity: str | None = None,
        partner_names: Any = None,
        partner_data: Any = None,
        partner_display_data: Any = None,
        groups: dict[str, Group] | None = None,
        categorical_features: Iterable[str] = (),
        unused_features: Iterable[str] = (),
        unused_integers: dict[str, NDArray[Any]] | None = None,
        adds_up: bool = True,
        rounding: Rounding | None = None,
    ) -> None:
        self._given_rounding: Rounding | None
        self._awaited: dict[str, Any]
        values = as_shap_values(values)
        has_both = data is not None and display_data is not None
        data, table = as_data(display_data if data is None else data)
        if axes is None:
            axes = infer_axes(values, data, output_names is not None)
        self._set(values=values[()], axes=checked_axes(axes, values))
        rows, features, outputs = map(self._sizes, ("row", "feature", "output"))
        require_shape("data", data, rows + features[:1])

        if table is not None and features:
            feature_names = table.names if feature_names is None else feature_names
            instance_names = table.index if instance_names is None else instance_names
        feature_names = self._as_feature_names(feature_names)
        if table is not None and features:
            declared = (feature_names[j] for j in table.category_columns())
            categorical_features = [*categorical_features, *declared]
        if len(features) == 2:
            if partner_names is None:
                partner_names, partner_data = feature_names, data
            partner_names = as_names("partner_names", partner_names, features[1])
        self._set(
            base_values=as_base_values(base_values, rows + outputs),
            data=data,
            display_data=None,
            feature_names=feature_names,
            output_names=self._as_output_names(output_names),
            instance_names=self._as_instance_names(instance_names),
            error_std=self._as_error_std(error_std),
            method=method,
            units=units,
            explained_class=explained_class,
            quantity=quantity or f"SHAP{' interaction' * (len(features) == 2)} value",
            partner_names=partner_names,
            partner_data=partner_data,
            partner_display_data=partner_display_data,
            groups=groups or {},
            categorical_features=frozenset(categorical_features),
            unused_features=frozenset(unused_features),
            unused_integers=unused_integers or {},
            adds_up=adds_up,
            _given_rounding=rounding,
            _awaited={},
        )
        if has_both:
            self.display_data = display_data

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @cached_property
    def rounding_error(self) -> Floats:
        """(rows[, outputs]). A value no larger than this counts as zero in reasons, importance and
        plots."""
        rounding = self._given_rounding or Rounding(
            DOUBLE_ERROR * np.nan_to_num(np.abs(self._base_values), posinf=0),
            error_of(self.values.dtype),
        )
        return rounding.bound(self.values, self.axes)

    @property
    def _shown_data(self) -> Any:
        return self.data if self.display_data is None else self.display_data

    # shap code chooses an output field by field, in any order: `e.values = e.values[..., 1]`, and
    # perhaps `e.base_values = e.base_values[:, 1]`. So `base_values` and `output_names` keep every
    # output until they are assigned. These two properties give what goes with `values`.

    @property
    def _base_values(self) -> Floats:
        base: Floats = self._awaited.get("base_values", self.base_values)
        if "output" in self.axes and np.shape(base) == self._sizes("row"):
            if np.shape(base) != self._sizes("output"):
                raise self._one_output_error("base_values")
            return as_base_values(base, self._sizes("row") + self._sizes("output"))
        return base

    @property
    def _output_names(self) -> list[Label] | None:
        names: list[Label] | None = self._awaited.get("output_names", self.output_names)
        if names is not None and len(names) != self._size("output"):
            raise self._one_output_error("output_names")
        return names

    def _one_output_error(self, name: str) -> InputError:
        return InputError(
            f"`{name}` was assigned for one output, but `values` has {self._size('output')}: "
            "choose it there too, as in e.values = e.values[..., 1]"
        )

    def _sizes(self, axis: str) -> tuple[int, ...]:
        return tuple(n for each, n in zip(self.axes, self.shape, strict=True) if each == axis)

    def _size(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def _set(self, **fields: Any) -> None:
        """Without the checks of an assignment."""
        vars(self).update(fields)

    def _with(self, **fields: Any) -> Self:
        """A shallow copy with other `fields`, which are not checked."""
        copy = object.__new__(type(self))
        vars(copy).update(
            vars(self),
            base_values=self._base_values,
            output_names=self._output_names,
            _given_rounding=Rounding(fields.pop("rounding_error", self.rounding_error)),
            _awaited={},
        )
        del vars(copy)["rounding_error"]
        copy._set(**fields)
        return copy

    def _as_feature_names(self, given: Any) -> list[str]:
        size = self._size("feature")
        names = [f"Feature {j}" for j in range(size)] if given is None else given
        return list(map(str, as_names("feature_names", names, size)))

    def _as_output_names(self, given: Any) -> list[Label] | None:
        return None if given is None else as_names("output_names", given, self._size("output"))

    def _as_instance_names(self, given: Any) -> NDArray[Any] | None:
        return None if given is None else as_row_ids(given, self._size("row"))

    def _as_error_std(self, given: Any) -> Floats | None:
        errors = None if given is None else as_values("error_std", given)[()]
        require_shape("error_std", errors, self.shape)
        return errors

    def __setattr__(self, name: str, given: Any) -> None:
        match name:
            case "values":
                values = as_shap_values(given)[()]
                # After `e.values *= 100`, the old values are gone, and with them the factor's sign.
                if values.shape != self.shape:
                    self._assign_values(values)
                elif np.may_share_memory(values, self.values):
                    self._assign_values(values)
                    self._set(explained_class=None)
                else:
                    self._assign_rescaled(values)
            case "base_values":
                self._assign_base_values(given)
            case "output_names":
                is_one = isinstance(given, str) or (given is not None and np.size(given) == 1)
                names = as_names(name, given, 1) if is_one else self._as_output_names(given)
                self._set(output_names=names)
            case "data" | "display_data":
                self._assign_data(name, given)
            case "feature_names":
                self._rename(self._as_feature_names(given))
            case "instance_names":
                self._set(instance_names=self._as_instance_names(given))
            case "error_std":
                self._set(error_std=self._as_error_std(given))
            case "axes":
                raise InputError("`axes` cannot be assigned: pass it to vecshap.Explanation")
            case _:
                super().__setattr__(name, given)
        if name in self._awaited:
            self._set(_awaited={key: each for key, each in self._awaited.items() if key != name})

    def _assign_values(self, values: Floats) -> None:
        old, output = self.values, None
        if "output" in self.axes and values.shape == old.shape[:-1]:
            output = _position_of_output(values, old)
            self._drop_output_axis(output)
        elif values.shape != old.shape:
            raise InputError(
                f"`values` has shape {old.shape}, and can be assigned that shape or one output's, "
                f"not {values.shape}. Select rows or features from the Explanation itself, as in "
                "e[:100] or e[:, names], or make a new vecshap.Explanation"
            )
        if output is None:  # Nothing is known of the errors of new numbers.
            self._set(error_std=None, _given_rounding=None)
        vars(self).pop("rounding_error", None)
        self._set(values=values)

    def _assign_rescaled(self, values: Floats) -> None:
        """A row that is a multiple of the old one has that multiple of its rounding error."""
        factors = scale_factors(self.values, values, self.axes)
        error = np.nan_to_num(np.abs(factors) * self.rounding_error)
        self._assign_values(values)
        if error.any():
            self._set(_given_rounding=Rounding(error, error_of(values.dtype)))
        if (factors < 0).any():
            self._set(explained_class=None)

    def _drop_output_axis(self, output: int | None) -> None:
        """`output` is the one that remains, or None for a combination of them."""
        rows, n_outputs = self._sizes("row"), self._size("output")
        awaited: dict[str, Any] = {}
        if np.shape(self.base_values) != rows:
            unknown = np.full(rows, np.nan)[()]
            awaited["base_values"] = unknown if output is None else self.base_values[..., output]
        labels: Sequence[Any] = self.output_names or range(n_outputs)
        if len(labels) == n_outputs:
            awaited["output_names"] = None if output is None else [labels[output]]
        if output is not None:
            if self.error_std is not None:
                self._set(error_std=self.error_std[..., output])
            if self._given_rounding is not None:
                self._set(_given_rounding=Rounding(self.rounding_error[..., output]))
        self._set(axes=self.axes[:-1], _awaited=awaited)

    def _assign_base_values(self, given: Any) -> None:
        rows, outputs = self._sizes("row"), self._sizes("output")
        is_for_one_output = rows and np.shape(given) == rows
        self._set(base_values=as_base_values(given, rows if is_for_one_output else rows + outputs))

    def _assign_data(self, name: str, given: Any) -> None:
        if "row" in self.axes:
            require_same_order(f"`{name}`", given, self.instance_names)
        data, _ = as_data(given, self.feature_names if "feature" in self.axes else None)
        require_shape(name, data, self._sizes("row") + self._sizes("feature")[:1])
        self._set(**{name: data})
        if self.partner_names == self.feature_names:
            self._set(**{f"partner_{name}": data})
        if name == "data":
            self._set(unused_integers={}, groups=self._groups_without_values())

    def _groups_without_values(self) -> dict[str, Group]:
        """A group to which the caller has given values is shown as any other feature."""
        if self.data is None or not self.groups:
            return {}
        data = self.data.toarray() if hasattr(self.data, "toarray") else self.data
        columns = np.reshape(data, (self._size("row"), self._size("feature"))).T
        return {
            name: self.groups[name]
            for name, column in zip(self.feature_names, columns, strict=True)
            if name in self.groups and all(map(is_absent, column))
        }

    def _rename(self, names: list[str]) -> None:
        new = dict(zip(self.feature_names, names, strict=True))
        self._set(
            feature_names=names,
            partner_names=self.partner_names and [new.get(n, n) for n in self.partner_names],
            groups={new.get(name, name): group for name, group in self.groups.items()},
            categorical_features=frozenset(new.get(n, n) for n in self.categorical_features),
            unused_features=frozenset(new.get(name, name) for name in self.unused_features),
            unused_integers={new.get(name, name): x for name, x in self.unused_integers.items()},
        )


def _position_of_output(chosen: Floats, values: Floats) -> int | None:
    """The output of `values` that `chosen` is a view or a copy of."""
    outputs = np.moveaxis(values, -1, 0)
    equal = [k for k, each in enumerate(outputs) if np.array_equal(each, chosen, equal_nan=True)]
    # Two outputs may be equal, and then only the address tells which was taken.
    address = np.asarray(chosen).ctypes.data
    return max(equal, key=lambda k: outputs[k, ...].ctypes.data == address, default=None)

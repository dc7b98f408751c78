"""The fields of an Explanation, and the checks on the arrays that it is made from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.inputs import as_table
from vecshap._data.schema import Label
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError

Floats = NDArray[np.float64]

_FULL_AXES = ("row", "feature", "feature", "output")


@dataclass(eq=False, init=False, repr=False)
class ExplanationFields:
    values: Floats
    """(rows, features[, features][, outputs]). A 1-D input has no axis of rows. float32 stays
    float32, but sums, means, frames and plots of it are in float64."""
    base_values: Floats
    """(rows[, outputs]). NaN if they are not known."""
    data: Any
    """(rows, features): the input as it was given, labels included. None if it is not known."""
    feature_names: list[str]
    output_names: list[Label] | None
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
        axes: tuple[str, ...] | None = None,
        quantity: str | None = None,
        partner_names: Any = None,
        partner_data: Any = None,
        unused_features: Iterable[str] = (),
        unused_integers: dict[str, NDArray[Any]] | None = None,
        adds_up: bool = True,
    ) -> None:
        # float32 was chosen to save memory, so it is not widened.
        is_float32 = isinstance(values, np.ndarray) and values.dtype == np.float32
        values = np.asarray(values) if is_float32 else _as_values("values", values)
        self.values = values[()]
        self.data, table = _as_data(data if display_data is None else display_data)
        if axes is None:
            axes = _infer_axes(values, self.data, output_names is not None)
        self.axes = _checked_axes(axes, values)
        rows, features, outputs = map(self._sizes, ("row", "feature", "output"))
        self.base_values = _as_base_values(base_values, rows + outputs)
        self.error_std = None if error_std is None else _as_values("error_std", error_std)[()]
        _require_shape("data", self.data, rows + features[:1])
        _require_shape("error_std", self.error_std, values.shape)

        if table is not None and features:
            feature_names = table.names if feature_names is None else feature_names
            instance_names = table.index if instance_names is None else instance_names
        self._set_names(instance_names, feature_names, output_names)
        self.partner_names, self.partner_data = partner_names, partner_data
        if len(features) == 2:
            if partner_names is None:
                partner_names, self.partner_data = self.feature_names, self.data
            self.partner_names = _as_names("partner_names", partner_names, features[1])
        self.method, self.units = method, units
        self.quantity = quantity or f"SHAP{' interaction' * (len(features) == 2)} value"
        self.unused_features = frozenset(unused_features)
        self.unused_integers, self.adds_up = unused_integers or {}, adds_up

    def _set_names(self, rows: Any, features: Any, outputs: Any) -> None:
        n_rows, n_features, n_outputs = (
            (*self._sizes(axis), 1)[0] for axis in ("row", "feature", "output")
        )
        self.instance_names = None if rows is None else _as_row_ids(rows, n_rows)
        if features is None:
            features = [f"Feature {j}" for j in range(n_features)]
        self.feature_names = list(map(str, _as_names("feature_names", features, n_features)))
        self.output_names = (
            None if outputs is None else _as_names("output_names", outputs, n_outputs)
        )

    def _sizes(self, axis: str) -> tuple[int, ...]:
        return tuple(n for each, n in zip(self.axes, self.shape, strict=True) if each == axis)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


def _as_values(name: str, given: Any) -> Floats:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{name} must be an array of numbers: {error}") from error


def _as_data(given: Any) -> tuple[Any, Table | None]:
    """`given` as an array or compressed sparse rows, and its table if it may carry names."""
    is_frame_or_list = hasattr(given, "__len__") and not isinstance(given, str | bytes)
    if type(given) is np.ndarray or not is_frame_or_list:
        return given, None
    table = as_table(given)
    data = table.to_numpy()
    if not table.is_one_row:
        return data, table
    return (data.toarray() if table.is_sparse else data)[0], table


def _as_names(name: str, given: Any, size: int) -> list[Any]:
    if not hasattr(given, "__iter__") or isinstance(given, str):
        given = [given]
    names = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(names) != size:
        raise InputError(f"there are {len(names)} {name}, but `values` calls for {size}")
    return list(names)


def _as_row_ids(given: Any, n_rows: int) -> NDArray[Any]:
    if isinstance(given, list | tuple) and not set(map(type, given)) <= {int}:
        given = np.fromiter(given, object, len(given))
    ids: NDArray[Any] = np.atleast_1d(given)
    if ids.shape != (n_rows,):
        raise InputError(f"there are {len(ids)} instance_names, but `values` has {n_rows} rows")
    return ids


def _checked_axes(axes: tuple[str, ...], values: Floats) -> tuple[str, ...]:
    remaining = iter(_FULL_AXES)
    if len(axes) != values.ndim or not all(axis in remaining for axis in axes):
        raise InputError(
            f"axes is {axes!r}, but must name the {values.ndim} axes of `values` from "
            f"{_FULL_AXES}, in that order"
        )
    return tuple(axes)


def _infer_axes(values: Floats, data: Any, has_output_names: bool) -> tuple[str, ...]:
    """Rows come first, unless `values` or `data` is a single 1-D row."""
    has_rows = values.ndim > 1 and (data is None or np.ndim(data) == 2)
    cell = values.shape[has_rows:]
    if not 1 <= len(cell) <= 3:
        raise InputError(
            f"`values` has shape {values.shape}, but must be ([rows,] features[, features]"
            "[, outputs])"
        )
    has_pairs = len(cell) == 3
    if len(cell) == 2 and cell[0] == cell[1] and not has_output_names:
        has_pairs = _is_symmetric(values[:64] if has_rows else values)
    has_outputs = len(cell) - has_pairs == 2
    return ("row",) * has_rows + ("feature",) * (1 + has_pairs) + ("output",) * has_outputs


def _is_symmetric(squares: Floats) -> bool:
    """Tells interactions, symmetric up to float32 rounding, from as many outputs as features."""
    tolerance = 1e-3 * np.abs(squares).max(initial=0)
    return bool(np.abs(squares - squares.swapaxes(-1, -2)).max(initial=0) <= tolerance)


def _as_base_values(given: Any, shape: tuple[int, ...]) -> Floats:
    """A single base value is broadcast to every row."""
    base = _as_values("base_values", np.nan if given is None else given)
    if base.shape != shape:
        if base.shape == (*shape, 1):
            base = base[..., 0]
        try:
            base = np.broadcast_to(base, shape).copy()
        except ValueError:
            raise _shape_error("base_values", base.shape, shape) from None
    return base[()]


def _require_shape(name: str, array: Any, shape: tuple[int, ...]) -> None:
    if array is not None and np.shape(array) != shape:
        raise _shape_error(name, np.shape(array), shape)


def _shape_error(name: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> InputError:
    return InputError(f"`{name}` has shape {shape}, but `values` calls for {wanted}")

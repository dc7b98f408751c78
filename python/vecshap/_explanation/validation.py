"""Reads and checks the arrays that an Explanation is made from."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.inputs import as_table
from vecshap._data.table import Table
from vecshap._errors import InputError, InputTypeError
from vecshap._explanation.rounding import Floats

_FULL_AXES = ("row", "feature", "feature", "output")


def refuse_shaps_explanation(given: Any) -> None:
    kind = type(given)
    if kind.__name__ == "Explanation" and kind.__module__.startswith("shap."):
        raise InputTypeError(
            "this is shap's Explanation. Wrap it as e = vecshap.Explanation(theirs.values, "
            "theirs.base_values, theirs.data, feature_names=theirs.feature_names) before "
            "choosing rows or features, and then choose them from e"
        )


def as_shap_values(given: Any) -> Floats:
    """float32 was chosen to save memory, so it is not widened."""
    refuse_shaps_explanation(given)
    is_float32 = isinstance(given, np.ndarray) and given.dtype == np.float32
    return np.asarray(given) if is_float32 else as_values("values", given)


def as_values(name: str, given: Any) -> Floats:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{name} must be an array of numbers: {error}") from error


def as_data(given: Any, names: list[str] | None = None) -> tuple[Any, Table | None]:
    """`given` as an array or compressed sparse rows, and its table if it may carry names. A frame
    that has the columns `names` is cut to them."""
    is_frame_or_list = hasattr(given, "__len__") and not isinstance(given, str | bytes)
    if type(given) is np.ndarray or not is_frame_or_list:
        return given, None
    table = _in_order(as_table(given), names or [])
    data = table.to_numpy()
    if not table.is_one_row:
        return data, table
    return (data.toarray() if table.is_sparse else data)[0], table


def _in_order(table: Table, names: list[str]) -> Table:
    if not names or table.names is None or list(table.names) == names:
        return table
    position_of = {name: j for j, name in enumerate(table.names)}
    lacking = [name for name in names if name not in position_of]
    if not lacking:
        return table.select([position_of[name] for name in names])
    # Other names may be mere display names, unless a feature stands at another position.
    if table.n_columns == len(names) and any(
        position_of.get(name, j) != j for j, name in enumerate(names)
    ):
        raise InputError(
            f"the frame lacks the column {lacking[0]!r}, and has other features in another order: "
            "give it the columns of `feature_names`"
        )
    return table


def as_names(name: str, given: Any, size: int) -> list[Any]:
    if not hasattr(given, "__iter__") or isinstance(given, str):
        given = [given]
    names = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(names) != size:
        raise InputError(f"there are {len(names)} {name}, but `values` calls for {size}")
    return list(names)


def as_row_ids(given: Any, n_rows: int) -> NDArray[Any]:
    if isinstance(given, list | tuple) and not set(map(type, given)) <= {int}:
        given = np.fromiter(given, object, len(given))
    ids: NDArray[Any] = np.atleast_1d(given)
    if ids.shape != (n_rows,):
        raise InputError(f"there are {len(ids)} instance_names, but `values` has {n_rows} rows")
    return ids


def checked_axes(axes: tuple[str, ...], values: Floats) -> tuple[str, ...]:
    remaining = iter(_FULL_AXES)
    if len(axes) != values.ndim or not all(axis in remaining for axis in axes):
        raise InputError(
            f"axes is {axes!r}, but must name the {values.ndim} axes of `values` from "
            f"{_FULL_AXES}, in that order"
        )
    return tuple(axes)


def infer_axes(values: Floats, data: Any, has_output_names: bool) -> tuple[str, ...]:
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


def as_base_values(given: Any, shape: tuple[int, ...]) -> Floats:
    """A single base value is broadcast to every row."""
    base = as_values("base_values", np.nan if given is None else given)
    if base.shape != shape:
        if base.shape == (*shape, 1):
            base = base[..., 0]
        try:
            base = np.broadcast_to(base, shape).copy()
        except ValueError:
            raise _shape_error("base_values", base.shape, shape) from None
    return base[()]


def require_same_order(what: str, given: Any, row_ids: Any) -> None:
    """Refuses a pandas object that has the rows' labels in another order. Whether it is meant to go
    by label or by position cannot be told."""
    pandas = sys.modules.get("pandas")
    if row_ids is None or not (pandas and isinstance(given, pandas.Series | pandas.DataFrame)):
        return
    if len(given) != len(row_ids) or np.array_equal(given.index, row_ids):
        return
    ours = pandas.Index(list(row_ids))  # Unlike an array, it finds missing labels equal.
    if not ours.equals(given.index) and ours.isin(given.index).all():
        raise InputError(
            f"{what} has the rows' labels in another order: add .loc[e.instance_names] to match "
            "them by label, or .to_numpy() to go by position"
        )


def require_shape(name: str, array: Any, shape: tuple[int, ...]) -> None:
    if array is not None and np.shape(array) != shape:
        raise _shape_error(name, np.shape(array), shape)


def _shape_error(name: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> InputError:
    return InputError(f"`{name}` has shape {shape}, but `values` calls for {wanted}")


def require_class(output: Any, explained_class: Any, owner: str) -> None:
    """Where there is one output, `output` may only repeat the class that it is for."""
    refusal = f"`output` is {output!r}, but the {owner} has only one"
    if explained_class is None:
        raise InputError(f"{refusal}: leave it out")
    if str(output) != str(explained_class):
        raise InputError(
            f"{refusal}, for {explained_class!r}. The other class has the opposite values: for "
            "trees, choose it with TreeExplainer's `outputs`"
        )

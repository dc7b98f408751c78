"""An Explanation as tables. The command line writes the same columns that `to_frame` returns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import REAL_KINDS, is_absent, is_missing
from vecshap._data.schema import Label
from vecshap._errors import InputError
from vecshap._explanation.fields import ExplanationFields
from vecshap._explanation.groups import MAX_LISTED_MEMBERS, Group
from vecshap._explanation.rounding import Floats, without_noise
from vecshap._support.arguments import require_count
from vecshap._support.extras import require
from vecshap._support.wording import rounded

DIRECTIONS = {"up": np.positive, "down": np.negative, "both": np.abs}

_BLOCK_CELLS = 2**20


class Reasons(NamedTuple):
    """Each is (rows, outputs, k), strongest first."""

    features: NDArray[np.intp]
    """-1 where a row has no more reasons."""
    shap: Floats


def dense(data: Any) -> Any:
    return data.toarray() if hasattr(data, "toarray") else data


def output_labels(e: ExplanationFields) -> Sequence[Label]:
    return e._output_names or range(e._size("output"))


def output_suffixes(e: ExplanationFields) -> list[str]:
    return [f"_{label}" for label in output_labels(e)] if "output" in e.axes else [""]


def require_distinct(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} {what} would have the name {name!r}: rename one")


def _with_every_axis(e: ExplanationFields, array: Floats) -> Floats:
    """An array of the shape of `values` as (rows, features, partners, outputs)."""
    n_features = e.axes.count("feature")
    has = "row" in e.axes, n_features > 0, n_features > 1, "output" in e.axes
    return np.expand_dims(array, tuple(at for at in range(4) if not has[at]))


def base_table(e: ExplanationFields) -> Floats:
    """(rows, outputs)."""
    n_rows, _, _, n_outputs = _with_every_axis(e, e.values).shape
    return np.reshape(e._base_values, (n_rows, n_outputs))


def _value_blocks(e: ExplanationFields) -> Iterator[tuple[slice, Floats, Floats]]:
    """Blocks of (rows, features, outputs), with interactions summed to SHAP values, and the
    rounding error of each as (rows, 1, outputs)."""
    values = _with_every_axis(e, e.values)
    bounds = np.reshape(e.rounding_error, (len(values), 1, values.shape[-1]))
    step = max(_BLOCK_CELLS // max(values[:1].size, 1), 1)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        block = values[rows].astype(np.float64, copy=False)
        yield rows, block[:, :, 0] if block.shape[2] == 1 else block.sum(axis=2), bounds[rows]


def _in_order_of_name(e: ExplanationFields) -> NDArray[np.intp]:
    return np.argsort(np.array(e.feature_names, dtype=object), kind="stable")


def importance(e: ExplanationFields) -> dict[str, float]:
    require_distinct(e.feature_names, "features")
    if not e.values.size:
        raise InputError(f"importance needs some values, but their shape is {e.shape}")
    totals = np.zeros(len(e.feature_names))
    for _, block, bounds in _value_blocks(e):
        sums = np.abs(block).sum(axis=0).sum(axis=1)
        slight = np.flatnonzero((sums > 0) & (sums <= bounds.sum()))  # These may be all noise.
        sums[slight] = np.abs(without_noise(block[:, slight], bounds)).sum(axis=(0, 2))
        totals += sums
    means = totals / base_table(e).size
    order = _in_order_of_name(e)
    order = order[np.argsort(-means[order], kind="stable")]
    return {e.feature_names[j]: float(means[j]) for j in order}


def rank_reasons(e: ExplanationFields, k: int, direction: str) -> Reasons:
    if direction not in DIRECTIONS:
        raise InputError(f"direction is {direction!r}, but must be one of {tuple(DIRECTIONS)}")
    by_name = _in_order_of_name(e)
    shape = (*base_table(e).shape, min(require_count("k", k), len(by_name)))
    reasons = Reasons(np.empty(shape, np.intp), np.empty(shape))
    for rows, block, bounds in _value_blocks(e):
        block = block.swapaxes(1, 2)[..., by_name]
        best = np.argsort(-DIRECTIONS[direction](block), kind="stable")[..., : shape[-1]]
        shap = np.take_along_axis(block, best, axis=-1)
        is_reason = DIRECTIONS[direction](shap) > bounds.swapaxes(1, 2)
        reasons.features[rows] = np.where(is_reason, by_name[best], -1)
        reasons.shap[rows] = shap
    return reasons


def data_table(e: ExplanationFields) -> Any:
    """`display_data` or else `data`, as (rows, features). NaN if there is neither."""
    shape, data = (e._size("row"), e._size("feature")), e._shown_data
    if data is None:
        return np.broadcast_to(np.nan, shape)
    return data if np.ndim(data) == 2 else np.reshape(data, shape)


def data_column(e: ExplanationFields, position: int) -> NDArray[Any]:
    return np.asarray(dense(data_table(e)[:, [position]]))[:, 0]


def group_at(e: ExplanationFields, position: int) -> Group | None:
    """The group at a feature's position, unless `display_data` has values for it."""
    group = e.groups.get(e.feature_names[position])
    if group is None or e.display_data is None:
        return group
    return group if all(map(is_absent, data_column(e, position))) else None


def _groups(e: ExplanationFields) -> dict[int, Group]:
    names = e.feature_names if e.groups else []
    found = ((j, group_at(e, j)) for j, name in enumerate(names) if name in e.groups)
    return {j: group for j, group in found if group}


def feature_values(
    e: ExplanationFields,
    rows: NDArray[Any],
    features: NDArray[Any],
    *,
    as_numbers: bool | None = None,
) -> NDArray[Any]:
    """`data[rows, features]` as float64 or as text. By default it is float64 if `data` is numeric
    and there are no groups, whose text lists their members."""
    data, groups = data_table(e), _groups(e)
    cells = np.asarray(dense(data[rows, features])).ravel() if len(rows) else np.empty(0)
    if as_numbers is None:
        as_numbers = data.dtype.kind in REAL_KINDS and not groups
    if not as_numbers:
        texts = _as_text(cells)
        for at in np.flatnonzero(np.isin(features, list(groups))).tolist():
            texts[at] = groups[features[at]].describe(rows[at], _member_text)
        return texts
    if cells.dtype == object:  # pandas' NA cannot be cast to float.
        cells = np.where(list(map(is_missing, cells)), np.nan, cells)
    return cells.astype(np.float64, copy=False)


def display_table(e: ExplanationFields) -> Any:
    """`display_data`, with text for each group."""
    if not (groups := _groups(e)):
        return dense(e.display_data)
    table = np.array(dense(data_table(e)), dtype=object)
    for j, group in groups.items():
        table[:, j] = [group.describe(row, _member_text) for row in range(len(table))]
    return table.reshape(np.shape(e._shown_data))[()]


def _member_text(cell: Any) -> str:
    if is_absent(cell):
        return "missing"
    return rounded(float(cell)) if isinstance(cell, float | np.floating) else str(cell)


def _as_text(cells: Iterable[Any]) -> NDArray[np.object_]:
    return np.array(list(map(_text_of, cells)), dtype=object)


def _text_of(cell: Any) -> str | None:
    """Drops ".0", since a missing value turns a column of integers into floats."""
    if isinstance(cell, float | np.floating):
        return None if cell != cell else str(cell).removesuffix(".0")
    return str(cell) if isinstance(cell, str | int) or not is_absent(cell) else None


def _used_features(e: ExplanationFields, names: Sequence[str]) -> list[int]:
    return [j for j, name in enumerate(names) if name not in e.unused_features]


def wide_table(e: ExplanationFields) -> tuple[list[str], Floats]:
    """The `shap_` and `base_value` columns: their names, and (rows, columns) in Fortran order."""
    values, base = _with_every_axis(e, e.values), base_table(e)
    is_paired = e.axes.count("feature") == 2
    partners = e.partner_names if is_paired and e.partner_names else [""]
    pairs = list(product(_used_features(e, e.feature_names), _used_features(e, partners)))
    stems = [f"shap_{e.feature_names[i]}{':' * is_paired}{partners[j]}" for i, j in pairs]
    names = [stem + suffix for stem in [*stems, "base_value"] for suffix in output_suffixes(e)]
    table = np.empty((len(pairs) + 1, base.shape[1], len(base)))
    for position, (i, j) in enumerate(pairs):
        table[position] = values[:, i, j].T
    table[-1] = base.T
    return names, table.reshape(len(names), len(base)).T


def _inferred(column: NDArray[Any]) -> Any:
    """Converts an object column to the dtype that its items share, or else to text."""
    pandas = require("pandas")
    if column.dtype != object:
        return column
    if pandas.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
        column = _as_text(column)
    return pandas.Series(column).infer_objects().array


def _kept_columns(e: ExplanationFields, keep: list[str]) -> dict[str, Any]:
    if keep and e._shown_data is None:
        raise InputError("`keep` names columns of `data`, and this Explanation has no `data`")
    position_of = {name: j for j, name in reversed(list(enumerate(e.feature_names)))}
    return {
        name: _kept_column(e, position_of[name]) if name in position_of else _kept_member(e, name)
        for name in keep
    }


def _kept_member(e: ExplanationFields, name: str) -> Any:
    for group_name, group in e.groups.items():
        if name not in group.names:
            continue
        if group.data is None:
            raise InputError(
                f"`keep` names {name!r} of the group {group_name!r}, but a group of over "
                f"{MAX_LISTED_MEMBERS} holds no values: add that column from the explained frame"
            )
        return _inferred(np.atleast_2d(group.data)[:, group.names.index(name)])
    raise InputError(f"`keep` names {name!r}, which is not a column of `data`")


def _kept_column(e: ExplanationFields, position: int) -> Any:
    if (ids := e.unused_integers.get(e.feature_names[position])) is not None:
        return np.atleast_1d(ids)
    if group := group_at(e, position):
        return np.array(
            [group.describe(row, _member_text) for row in range(e._size("row"))], object
        )
    return _inferred(data_column(e, position))


def _row_ids(e: ExplanationFields) -> Any:
    ids = e.instance_names
    return np.arange(len(base_table(e))) if ids is None else _inferred(ids)


def _categorical(names: Sequence[Any], codes: NDArray[Any]) -> Any:
    pandas = require("pandas")
    code_of_name, distinct = pandas.factorize(_inferred(np.fromiter(names, object, len(names))))
    return pandas.Categorical.from_codes(code_of_name[codes], distinct)


def wide_frame(e: ExplanationFields, keep: list[str]) -> Any:
    pandas, ids = require("pandas"), e.instance_names
    names, table = wide_table(e)
    require_distinct([*keep, *names], "columns")
    index = None
    if ids is not None:
        has_levels = len(ids) and isinstance(ids[0], tuple)
        index = pandas.MultiIndex.from_tuples(ids) if has_levels else pandas.Index(_inferred(ids))
    frame = pandas.DataFrame(table, index, names, copy=False)
    if not keep:
        return frame
    kept = pandas.DataFrame(_kept_columns(e, keep))
    return pandas.concat([kept, frame.reset_index(drop=True)], axis=1).set_axis(frame.index)


def long_frame(e: ExplanationFields, keep: list[str]) -> Any:
    values = _with_every_axis(e, e.values)
    is_shown = np.zeros(values.shape[1:], dtype=bool)
    partner_names = e.partner_names or [""]
    is_shown[np.ix_(_used_features(e, e.feature_names), _used_features(e, partner_names))] = True
    at = np.nonzero(np.broadcast_to(is_shown, values.shape))
    rows, features, partners, outputs = at
    columns = {"feature": _categorical(e.feature_names, features)}
    if e.partner_names is not None:
        columns["partner"] = _categorical(e.partner_names, partners)
    if "output" in e.axes:
        columns["output"] = _categorical(output_labels(e), outputs)
    columns["value"] = feature_values(e, rows, features)
    columns["shap"] = values[at].astype(np.float64, copy=False)
    if e.error_std is not None:
        columns["error_std"] = _with_every_axis(e, e.error_std)[at]
    columns["base_value"] = base_table(e)[rows, outputs]
    require_distinct(["row", *keep, *columns], "columns")
    of_row = {"row": _row_ids(e), **_kept_columns(e, keep)}
    columns = {name: column[rows] for name, column in of_row.items()} | columns
    return require("pandas").DataFrame(columns, copy=False)


def reasons_frame(e: ExplanationFields, k: int, direction: str) -> Any:
    reasons = rank_reasons(e, k, direction)
    at = np.nonzero(reasons.features >= 0)
    (rows, outputs, ranks), features = at, reasons.features[at]
    columns = {"row": _row_ids(e)[rows]}
    if "output" in e.axes:
        columns["output"] = _categorical(output_labels(e), outputs)
    columns |= {
        "rank": ranks + 1,
        "feature": _categorical(e.feature_names, features),
        "value": feature_values(e, rows, features),
        "shap": reasons.shap[at],
    }
    return require("pandas").DataFrame(columns, copy=False)

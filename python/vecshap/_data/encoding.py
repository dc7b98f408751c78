"""Encodes a table's columns as the trees read them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._data.categories import Encoded, Place, category_codes, labels_as_numbers
from vecshap._data.columns import REAL_KINDS, Column, Labels, Numbers
from vecshap._data.dense_zeros import refuse_dense_zeros
from vecshap._data.inputs import as_table
from vecshap._data.meaning import meaning_of_numbers
from vecshap._data.schema import Categories, Schema
from vecshap._data.table import FloatType, Table, as_floats
from vecshap._errors import InputError, InputTypeError

# The least float64 that rounds to infinity in float32.
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


class SparseRows(NamedTuple):
    """Compressed sparse rows, without duplicate entries."""

    values: NDArray[np.floating]
    columns: NDArray[np.int32]
    row_offsets: NDArray[np.int64]
    n_columns: int
    absent: float


Matrix = NDArray[np.floating] | SparseRows
"""What the core reads: aligned native float32 or float64, with any strides."""


def encode(schema: Schema, table: Table) -> Matrix:
    """Encode a table that holds exactly the model's features, in the model's order."""
    if schema.derivation is not None:
        derived = as_table(schema.derivation(table))
        return encode_derived(_plain(schema), derived, table, schema.derivation.description)
    refuse_dense_zeros(schema, table)
    is_narrow = schema.precision == "float32" or (
        schema.precision == "float32_for_arrays" and not table.is_frame
    )
    dtype = np.float32 if is_narrow else np.float64
    matrix: Matrix
    if table.is_sparse:
        matrix = _encode_sparse(schema, table, dtype)
    elif (floats := table.floats(dtype)) is not None:
        matrix = _recode_floats(schema, table, floats)
    else:
        matrix = _encode_columns(schema, table)
    if not (schema.allows_nan and schema.allows_infinity):
        _refuse_non_finite(schema, table, matrix)
    return matrix


def encode_derived(schema: Schema, derived: Table, source: Table, maker: str) -> Matrix:
    """Encode columns that `maker` computed. The caller never saw them, so errors name it."""
    derived.first_row, derived.is_part = source.first_row, source.is_part
    derived.has_objects_as_text = source.has_objects_as_text
    try:
        return encode(schema, derived)
    except (InputError, InputTypeError) as error:
        raise type(error)(f"among the columns made by {maker}, {error}") from error


def _plain(schema: Schema) -> Schema:
    return replace(
        schema,
        names=None,
        categories={},
        unplaced_categories=(),
        uses_frame_codes=(),
        derivation=None,
    )


def _recode_floats(
    schema: Schema, table: Table, floats: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Encode a table of plain numbers, of which only categorical features may need work."""
    if not (schema.categories or schema.unplaced_categories):
        return floats
    matrix = floats
    for position, categories in _place_categories(schema, table, {}).items():
        place = Place(table, position, schema.names)
        if (codes := category_codes(table.column(position), categories, schema, place)) is not None:
            if matrix is floats:
                matrix = floats.copy(order="K")
            matrix[:, position] = codes
    return matrix


def _encode_columns(schema: Schema, table: Table) -> NDArray[np.floating]:
    dtype = np.float32 if schema.precision == "float32" else np.float64
    matrix = np.empty((table.n_columns, table.n_rows), dtype)
    numbers = table.number_columns()
    rest = sorted(set(range(table.n_columns)).difference(numbers))
    columns = {j: table.column(j) for j in rest}
    labelled = {j: column for j, column in columns.items() if isinstance(column, Labels)}
    placed = _place_categories(schema, table, labelled)
    columns |= {j: table.column(j) for j in placed if j not in columns}
    with np.errstate(over="ignore"):
        if numbers and (floats := table.select(numbers).floats(dtype)) is not None:
            matrix[numbers] = floats.T
        for position, column in columns.items():
            if position in placed or position in labelled:
                place = Place(table, position, schema.names)
                codes = _recode(schema, column, placed.get(position), place)
                if codes is not None:
                    matrix[position] = codes
                    continue
            assert not isinstance(column, Labels)
            matrix[position] = column.values
            if column.missing is not None:
                matrix[position, column.missing] = np.nan
    return matrix.T


def _recode(
    schema: Schema, column: Column, categories: Categories | None, place: Place
) -> Encoded | None:
    """The encoded column, or None if its numbers need no encoding."""
    if categories is None:
        return labels_as_numbers(column, schema, place) if isinstance(column, Labels) else None
    return category_codes(column, categories, schema, place)


def _place_categories(
    schema: Schema, table: Table, labelled: Mapping[int, Labels]
) -> Mapping[int, Categories]:
    """Each categorical feature's labels, given which columns hold labels."""
    unplaced = schema.unplaced_categories
    if not unplaced:
        return schema.categories
    # Text may be a mistake in a numeric feature, so it does not overrule `schema.categories`.
    if len(labelled) == len(unplaced) and (
        not schema.categories
        or labelled.keys() == schema.categories.keys()
        or all(map(table.categorical, labelled))
    ):
        return dict(zip(labelled, unplaced, strict=True))
    are_codes = schema.numbers_are_codes
    if are_codes is None:
        are_codes = all(each.overlap == "harmless" for each in unplaced)
    if schema.categories or (are_codes and not labelled):
        return schema.categories
    found = ", ".join(str(Place(table, position, schema.names)) for position in labelled)
    for_codes = "" if labelled else ", or for codes, use TreeEnsemble.from_model(model, codes=True)"
    raise InputTypeError(
        f"the model was trained on {len(unplaced)} category columns, but the rows have "
        f"{found or 'none'}: give a category dtype to the same columns as in training{for_codes}"
    )


def _encode_sparse(schema: Schema, table: Table, dtype: FloatType) -> SparseRows:
    if schema.absent == "error":
        raise InputTypeError("this model's library takes no sparse rows: pass a dense array")
    rows = table.native
    if rows.dtype.kind not in REAL_KINDS:
        raise InputTypeError(f"the sparse rows have dtype {rows.dtype}, but must be real numbers")
    looked_up = {
        j: categories
        for j, categories in _place_categories(schema, table, {}).items()
        if meaning_of_numbers(schema, categories, "array") != "codes"
    }
    if looked_up:
        rows = _recode_sparse(schema, table, looked_up, dtype)
    return SparseRows(
        values=np.ascontiguousarray(as_floats(rows.data, dtype)),
        columns=np.ascontiguousarray(rows.indices, dtype=np.int32),
        row_offsets=np.ascontiguousarray(rows.indptr, dtype=np.int64),
        n_columns=table.n_columns,
        absent=np.nan if schema.absent == "missing" else 0.0,
    )


def _recode_sparse(
    schema: Schema, table: Table, looked_up: Mapping[int, Categories], dtype: FloatType
) -> Any:
    """Store the looked-up columns in full, since the label 0 need not have the code 0."""
    entries = table.native.tocoo()
    kept = ~np.isin(entries.col, list(looked_up))
    values = [as_floats(entries.data[kept], dtype)]
    rows, columns = [entries.row[kept]], [entries.col[kept]]
    for position, categories in looked_up.items():
        is_absent = np.full(table.n_rows, schema.absent == "missing")
        is_absent[entries.row[entries.col == position]] = False
        stored = table.column(position)
        assert isinstance(stored, Numbers)
        column = Numbers(stored.values, is_absent)
        place = Place(table, position, schema.names)
        values.append(np.asarray(category_codes(column, categories, schema, place)))
        rows.append(np.arange(table.n_rows))
        columns.append(np.full(table.n_rows, position))
    where = np.concatenate(rows), np.concatenate(columns)
    return type(entries)((np.concatenate(values), where), shape=entries.shape).tocsr()


def _refuse_non_finite(schema: Schema, table: Table, matrix: Matrix) -> None:
    values = matrix.values if isinstance(matrix, SparseRows) else matrix
    if not values.size:
        return
    # `max` propagates NaN, and `fmax` ignores it.
    if schema.allows_nan:
        low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    else:
        low, high = float(values.min()), float(values.max())
    limit = _FLOAT32_OVERFLOW if schema.precision == "float32" else np.inf
    if high != high and not schema.allows_nan:
        is_refused, reason = np.isnan(values), "no missing values"
    elif max(high, -low) >= limit and not schema.allows_infinity:
        is_refused = np.abs(values) >= np.float64(limit)
        reason = "no infinity" if limit == np.inf else "nothing that is infinite in float32"
    else:
        return
    first = int(is_refused.argmax())
    if isinstance(matrix, SparseRows):
        row = int(np.searchsorted(matrix.row_offsets, first, side="right")) - 1
        position = int(matrix.columns[first])
    else:
        row, position = divmod(first, table.n_columns)
    culprit = Place(table, position, schema.names).holding(float(values.flat[first]), row)
    raise InputError(f"{culprit}, but this model's library allows {reason}")

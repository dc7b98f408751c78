"""Picks the kind of `Table` for what the caller passed."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import REAL_KINDS
from vecshap._data.frames import frame_table
from vecshap._data.table import ArrayTable, ListTable, SparseTable, Table
from vecshap._errors import InputError, InputTypeError


def as_table(rows: Any) -> Table:
    if type(rows) is np.ndarray:
        return _array_table(rows, rows)
    if isinstance(rows, Table):
        return rows
    if isinstance(rows, list | tuple):
        return _list_table(rows)
    if isinstance(rows, np.ndarray):
        _refuse_masked(rows)
        return _array_table(np.asarray(rows), rows)
    if hasattr(type(rows), "tocsr"):
        return _sparse_table(rows)
    return frame_table(rows) or _array_table(np.asarray(rows), rows)


def _array_table(array: NDArray[Any], given: Any) -> Table:
    if array.dtype.names is not None:
        raise InputTypeError("the rows are a structured array: pass a data frame or a plain array")
    if array.ndim == 2:
        return ArrayTable(array)
    if array.ndim == 1:
        return ArrayTable(array[None], is_one_row=True)
    if array.ndim == 0 and given is not array:
        raise InputTypeError(
            "the rows must be an array, a list, a data frame or a sparse matrix, "
            f"not {type(given).__name__}"
        )
    raise _wrong_shape(array.shape)


def _wrong_shape(shape: tuple[int, ...]) -> InputError:
    return InputError(f"the rows must be a 2-D table or one 1-D row, but have shape {shape}")


def _list_table(rows: Sequence[Any]) -> Table:
    kinds = set(map(type, rows))
    if any(issubclass(kind, Mapping) for kind in kinds):
        raise InputTypeError("the rows are a list of dicts: pass pandas.DataFrame(rows)")
    if any(kind.__name__ in ("MaskedArray", "MaskedConstant") for kind in kinds):
        for row in rows:
            _refuse_masked(row)
    table = _plain_list_table(rows)
    if table.is_one_row:
        table.row_fields = frozenset({_fields(rows)} - {()})
    elif not kinds <= {list, tuple, np.ndarray}:
        table.row_fields = frozenset(map(_fields, rows))
    return table


def _fields(row: Any) -> tuple[str, ...]:
    """Of a pandas Series, a Spark row or a named tuple."""
    if (pandas := sys.modules.get("pandas")) and isinstance(row, pandas.Series):
        return tuple(map(str, row.index.tolist()))
    return tuple(getattr(row, "__fields__", None) or getattr(row, "_fields", ()))


def _plain_list_table(rows: Sequence[Any]) -> Table:
    try:
        array = np.array(rows)
    except ValueError as error:
        raise InputError(f"the rows must all hold the same number of values: {error}") from error
    if array.dtype.kind in REAL_KINDS and array.ndim <= 2:
        return ListTable(array, rows)
    if array.dtype.kind in "US":  # In a list with any text, numpy turns the numbers into text.
        array = np.array(rows, dtype=object)
    return _array_table(array, rows)


def _refuse_masked(rows: Any) -> None:
    if np.asarray(rows).dtype.names is None and np.ma.is_masked(rows):
        raise InputTypeError(
            "the rows have masked cells, and the model libraries read the numbers beneath a mask: "
            "pass X.astype(float).filled(np.nan) to make them missing, or X.data for those numbers"
        )


def _sparse_table(rows: Any) -> Table:
    if rows.ndim > 2:
        raise _wrong_shape(rows.shape)
    is_one_row = rows.ndim == 1
    matrix = (rows.reshape(1, -1) if is_one_row else rows).tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseTable(matrix, is_one_row=is_one_row)

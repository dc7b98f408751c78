"""One view over the tables people pass: arrays, lists, data frames and sparse matrices."""

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vecshap._columns import REAL_KINDS, Column, Numbers, read_array, read_objects
from vecshap._errors import InputError, InputTypeError

FloatType = type[np.float32] | type[np.float64]

_CORE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))


@lru_cache(maxsize=16)
def every_column(n_columns: int) -> NDArray[np.intp]:
    """0, 1, 2 and so on. It is shared, so that `Table.select` knows it at a glance."""
    columns = np.arange(n_columns)
    columns.flags.writeable = False
    return columns


def as_floats(values: NDArray[Any], dtype: FloatType) -> NDArray[np.floating]:
    """`values` itself if the core can read it, and otherwise a copy in `dtype`."""
    if values.dtype in _CORE_DTYPES:
        return values if values.flags.aligned else values.copy()
    with np.errstate(over="ignore"):
        return values.astype(dtype)


class Table:
    """Holds the caller's rows without copying them. Each kind of table is a subclass."""

    is_frame = False
    is_sparse = False
    row_fields: frozenset[tuple[str, ...]] = frozenset()
    """The ways in which a list's rows label their values. Unlike `names`, they need not be the
    model's, and serve only to notice another order."""

    def __init__(
        self, source: Any, names: tuple[str, ...] | None = None, *, is_one_row: bool = False
    ) -> None:
        self._source = source
        # Columns are picked only on reading, when the rows have been cut to a slice.
        self._picked: NDArray[np.intp] | None = None
        self.n_rows: int
        self.n_columns: int
        self.n_rows, self.n_columns = source.shape
        self.names = names
        """The frame's column labels, as text."""
        self.is_one_row = is_one_row
        """The caller gave a 1-D row, so results have no row axis."""
        self.first_row = 0
        """Where this slice starts in the caller's table."""
        self.is_part = False
        """The caller gave more rows, which were cut into slices or partitions."""
        self.tells_gaps_apart = True
        """None and NaN are as the caller wrote them. A cluster has one null for both."""

    @property
    def native(self) -> Any:
        """The caller's object (2-D), in its own library."""
        return self._source if self._picked is None else self._take(self._picked)

    @property
    def index(self) -> NDArray[Any] | None:
        """The frame's row labels."""
        return None

    @property
    def tuple_names(self) -> tuple[str, ...] | None:
        """Column labels of several levels, as CatBoost spells them."""
        return None

    def rows(self, start: int, stop: int) -> Self:
        stop = min(stop, self.n_rows)
        if start == 0 and stop == self.n_rows:
            return self
        start = min(start, stop)
        table = self._copy()
        table._source = self._slice(start, stop)
        table.n_rows = stop - start
        table.first_row += start
        table.is_part = True
        return table

    def select(self, columns: Sequence[int] | NDArray[np.intp]) -> Self:
        identity = every_column(self.n_columns)
        if columns is identity:
            return self
        picked = np.asarray(columns, dtype=np.intp)
        if np.array_equal(picked, identity):
            return self
        table = self._copy()
        table._picked = picked if self._picked is None else self._picked[picked]
        table.n_columns = len(picked)
        table.row_fields = frozenset()
        if self.names is not None:
            table.names = tuple(map(self.names.__getitem__, picked.tolist()))
        return table

    def to_numpy(self) -> Any:
        """The values as given, labels included (object dtype if need be). Sparse stays sparse."""
        return self.native

    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        """All the columns as by `as_floats`, or None where they must be read one at a time."""
        return None

    def column(self, position: int) -> Column:
        return self._read(position if self._picked is None else int(self._picked[position]))

    def _copy(self) -> Self:
        table = object.__new__(type(self))
        table.__dict__.update(self.__dict__)
        return table

    def _slice(self, start: int, stop: int) -> Any:
        return self._source[start:stop]

    def _take(self, columns: NDArray[np.intp]) -> Any:
        return self._source[:, columns]

    def _pick(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._picked is None else values[:, self._picked]

    def _read(self, position: int) -> Column:
        return read_array(self._source[:, position])


class ArrayTable(Table):
    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        if self._source.dtype.kind not in REAL_KINDS:
            return None
        return as_floats(self._pick(self._source), dtype)


class ListTable(ArrayTable):
    """Lists of floats, perhaps with integers among them that are categories and must stay exact."""

    def __init__(self, array: NDArray[Any], rows: Sequence[Any]) -> None:
        super().__init__(np.atleast_2d(array), is_one_row=array.ndim == 1)
        self._rows = [rows] if self.is_one_row else rows

    def _read(self, position: int) -> Column:
        rows = self._rows[self.first_row : self.first_row + self.n_rows]
        if not all(issubclass(kind, list | tuple) for kind in set(map(type, rows))):
            return super()._read(position)
        column = read_objects([row[position] for row in rows])
        return Numbers(column.values) if isinstance(column, Numbers) else column


class SparseTable(Table):
    """Holds compressed sparse rows without duplicate entries."""

    is_sparse = True

    def _read(self, position: int) -> Column:
        return read_array(self._source[:, [position]].toarray()[:, 0])


def as_table(rows: Any) -> Table:
    if type(rows) is np.ndarray:
        return _array_table(rows, rows)
    if isinstance(rows, Table):
        return rows
    if isinstance(rows, list | tuple):
        return _list_table(rows)
    if isinstance(rows, np.ndarray):
        return _array_table(_unmask(rows), rows)
    if hasattr(type(rows), "tocsr"):
        return _sparse_table(rows)
    from vecshap._frames import frame_table  # It builds on this module.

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
    """numpy would drop the rows' labels and masks without a word."""
    kinds = set(map(type, rows))
    has_masks = any(kind.__name__ == "MaskedArray" for kind in kinds)
    table = _plain_list_table([_unmask(np.ma.asarray(r)) for r in rows] if has_masks else rows)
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
    if array.dtype.kind == "f" and array.ndim <= 2:
        return ListTable(array, rows)
    if array.dtype.kind in "US":  # Beside text, numpy turns numbers into text.
        array = np.array(rows, dtype=object)
    return _array_table(array, rows)


def _unmask(rows: NDArray[Any]) -> NDArray[Any]:
    values = np.asarray(rows)
    if values.dtype.names is not None or not np.ma.is_masked(rows):
        return values
    gap: Any = np.nan if values.dtype.kind in REAL_KINDS else None
    return np.where(np.ma.getmaskarray(rows), gap, values)


def _sparse_table(rows: Any) -> Table:
    if rows.ndim > 2:
        raise _wrong_shape(rows.shape)
    is_one_row = rows.ndim == 1
    matrix = (rows.reshape(1, -1) if is_one_row else rows).tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseTable(matrix, is_one_row=is_one_row)

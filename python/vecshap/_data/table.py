"""One view over the tables people pass, and its kinds for arrays, lists and sparse matrices."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import REAL_KINDS, Column, Labels, Numbers, read_array, read_objects

FloatType = type[np.float32] | type[np.float64]

_CORE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))


@lru_cache(maxsize=16)
def every_column(n_columns: int) -> NDArray[np.intp]:
    """0, 1, 2 and so on. It is cached, so that `Table.select` can recognise it by identity."""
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
    """For a list of Series or named tuples, each distinct tuple of field names. They need not be
    the model's names, and serve only to detect a different column order."""

    def __init__(
        self, source: Any, names: tuple[str, ...] | None = None, *, is_one_row: bool = False
    ) -> None:
        self._source = source
        # Columns are picked only on reading, when the rows have been cut to a slice.
        self._picked: NDArray[np.intp] | None = None
        # A call reads each column twice: to encode it, and for the result's `data`.
        self._columns: dict[int, Column] = {}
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
        self.has_one_null = False
        """The rows came through a cluster, which has one null for both None and NaN."""
        self.has_objects_as_text = False
        """The rows came through Dask, which turns columns of objects into text."""

    @property
    def native(self) -> Any:
        """The caller's object (2-D), in its own library."""
        return self._source if self._picked is None else self._take(self._picked)

    def native_copy(self) -> Any:
        """`native`, in memory that the caller cannot edit."""
        return copy.deepcopy(self.native)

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
        table._columns = {}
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

    @property
    def floats_need_no_copy(self) -> bool:
        return False

    def column(self, position: int) -> Column:
        at = self._source_position(position)
        if at not in self._columns:
            self._columns[at] = self._read(at)
        return self._columns[at]

    def categorical(self, position: int) -> Labels | None:
        """A column of category dtype, in the codes that its dtype gives. None for any other."""
        return self._read_categorical(self._source_position(position))

    def number_columns(self) -> list[int]:
        """Columns that `floats` reads if they are selected by themselves."""
        return []

    def category_columns(self) -> list[int]:
        """Columns of pandas' category dtype."""
        return []

    def _source_position(self, position: int) -> int:
        return position if self._picked is None else int(self._picked[position])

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

    def _read_categorical(self, position: int) -> Labels | None:
        return None


class ArrayTable(Table):
    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        if self._source.dtype.kind not in REAL_KINDS:
            return None
        return as_floats(self._pick(self._source), dtype)

    @property
    def floats_need_no_copy(self) -> bool:
        source = self._source
        return self._picked is None and source.dtype in _CORE_DTYPES and source.flags.aligned


class ListTable(ArrayTable):
    """Lists of numbers. The dtype that numpy infers for them depends on every cell, so it is not
    allowed to decide how any is read."""

    def __init__(self, array: NDArray[Any], rows: Sequence[Any]) -> None:
        super().__init__(np.atleast_2d(array), is_one_row=array.ndim == 1)
        self._rows = [rows] if self.is_one_row else rows

    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        return super().floats(np.float64)

    def _read(self, position: int) -> Column:
        rows = self._rows[self.first_row : self.first_row + self.n_rows]
        if all(issubclass(kind, list | tuple) for kind in set(map(type, rows))):
            return read_objects([row[position] for row in rows])
        return Numbers(self._source[:, position], were_objects=True)


class SparseTable(Table):
    """Holds compressed sparse rows without duplicate entries."""

    is_sparse = True

    def _read(self, position: int) -> Column:
        return read_array(self._source[:, [position]].toarray()[:, 0])

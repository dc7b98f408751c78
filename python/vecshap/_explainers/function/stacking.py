"""Appends rows of any kind to a background frame, in that frame's library and dtypes."""

import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import is_absent, kind_of
from vecshap._data.frames import ArrowTable, PolarsTable
from vecshap._data.table import Table
from vecshap._errors import InputTypeError


class FrameLibrary(ABC):
    """The few operations on columns that differ between libraries, for one background."""

    module: str

    def __init__(self, background: Table) -> None:
        self._background = background
        self._known = background.native
        self._library = sys.modules[self.module]

    def stack(self, rows: Table) -> list[Any]:
        """Each column of the background, followed by that of `rows`."""
        is_alike = type(rows) is type(self._background)
        given = self._columns(rows.native) if is_alike else None
        stacked = []
        for position, known in enumerate(self._columns(self._known)):
            if given is not None and self._dtype(given[position]) == self._dtype(known):
                stacked.append(self._concatenate(known, given[position]))
            else:
                items = _items_of(rows, position)
                if isinstance(rows, ArrowTable | PolarsTable) or rows.has_one_null:
                    items = _with_nulls_like(self._items(known), items)
                stacked.append(self._append(known, items, position))
        return stacked

    def _append(self, known: Any, items: list[Any], position: int) -> Any:
        """Keeps the column's dtype where that changes no value, and otherwise widens it."""
        known_items = self._items(known)
        kinds = {kind_of(type(item)) for item in known_items if not is_absent(item)}
        for item in items if kinds in ({"text"}, {"numbers"}) else ():
            if not is_absent(item) and kind_of(type(item)) not in kinds:
                name = (self._background.names or ())[position]
                raise InputTypeError(
                    f"column {name!r} holds {item!r}, but in the background it holds {min(kinds)}"
                )
        dtype = self._with_categories(self._dtype(known), items)
        items = known_items + items
        # Each library has its own errors for a value that does not fit.
        with suppress(Exception), np.errstate(all="ignore"):
            column = self._build(items, dtype)
            if all(map(_are_same, self._items(column), items)):
                return column
        if kinds == {"numbers"}:
            items = [None if is_absent(item) else float(item) for item in items]
        return self._build(items, None)

    def _with_categories(self, dtype: Any, items: list[Any]) -> Any:
        """`dtype`, with any categories that it lacks added after its own."""
        return dtype

    def _dtype(self, column: Any) -> Any:
        return column.dtype

    @abstractmethod
    def frame(self, columns: list[Any]) -> Any: ...

    @abstractmethod
    def take(self, column: Any, rows: NDArray[np.intp]) -> Any: ...

    @abstractmethod
    def _columns(self, frame: Any) -> list[Any]: ...

    @abstractmethod
    def _concatenate(self, first: Any, second: Any) -> Any: ...

    @abstractmethod
    def _items(self, column: Any) -> list[Any]: ...

    @abstractmethod
    def _build(self, items: list[Any], dtype: Any) -> Any:
        """A dtype of None is inferred."""


def frame_library(background: Table) -> FrameLibrary:
    if isinstance(background, PolarsTable):
        return _Polars(background)
    return _Arrow(background) if isinstance(background, ArrowTable) else _Pandas(background)


class _Pandas(FrameLibrary):
    module = "pandas"

    def frame(self, columns: list[Any]) -> Any:
        frame = self._library.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = self._known.columns
        return frame

    def take(self, column: Any, rows: NDArray[np.intp]) -> Any:
        values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
        return self._library.Series(values.take(rows), dtype=column.dtype, copy=False)

    def _columns(self, frame: Any) -> list[Any]:
        return [column for _, column in frame.items()]

    def _concatenate(self, first: Any, second: Any) -> Any:
        return self._library.concat([first, second], ignore_index=True)

    def _items(self, column: Any) -> list[Any]:
        return list(column.tolist())

    def _build(self, items: list[Any], dtype: Any) -> Any:
        return self._library.Series(items if dtype == "object" else _with_none(items), dtype=dtype)

    def _with_categories(self, dtype: Any, items: list[Any]) -> Any:
        if not isinstance(dtype, self._library.CategoricalDtype):
            return dtype
        labels = _extend_labels(dtype.categories.tolist(), items)
        return dtype if len(labels) == len(dtype.categories) else type(dtype)(labels, dtype.ordered)


class _Polars(FrameLibrary):
    module = "polars"

    def frame(self, columns: list[Any]) -> Any:
        return self._library.DataFrame(dict(zip(self._known.columns, columns, strict=True)))

    def take(self, column: Any, rows: NDArray[np.intp]) -> Any:
        return column.gather(rows)

    def _columns(self, frame: Any) -> list[Any]:
        return list(frame.get_columns())

    def _concatenate(self, first: Any, second: Any) -> Any:
        return self._library.concat([first, second], rechunk=True)

    def _items(self, column: Any) -> list[Any]:
        return list(column.to_list())

    def _build(self, items: list[Any], dtype: Any) -> Any:
        return self._library.Series(values=_with_none(items), dtype=dtype, strict=False)

    def _with_categories(self, dtype: Any, items: list[Any]) -> Any:
        if not isinstance(dtype, self._library.Enum):
            return dtype
        return self._library.Enum(_extend_labels(dtype.categories.to_list(), items))


class _Arrow(FrameLibrary):
    module = "pyarrow"

    def frame(self, columns: list[Any]) -> Any:
        return type(self._known).from_arrays(columns, names=self._known.schema.names)

    def take(self, column: Any, rows: NDArray[np.intp]) -> Any:
        return column.take(rows)

    def _columns(self, frame: Any) -> list[Any]:
        return list(frame.columns)

    def _dtype(self, column: Any) -> Any:
        return column.type

    def _concatenate(self, first: Any, second: Any) -> Any:
        chunks = [chunk for each in (first, second) for chunk in getattr(each, "chunks", [each])]
        return self._library.concat_arrays(chunks)

    def _items(self, column: Any) -> list[Any]:
        return list(column.to_pylist())

    def _build(self, items: list[Any], dtype: Any) -> Any:
        column = self._library.array(_with_none(items))
        return column if dtype is None else column.cast(dtype)


def _items_of(table: Table, position: int) -> list[Any]:
    values = table.select([position]).to_numpy()[:, 0]
    # `tolist` would turn nanosecond times into integers.
    return list(values if values.dtype.kind in "mM" else values.tolist())


def _with_none(items: list[Any]) -> list[Any]:
    return [None if is_absent(item) else item for item in items]


def _with_nulls_like(known: list[Any], items: list[Any]) -> list[Any]:
    """Writes missing values as `known` does: scikit-learn's encoders tell None from NaN."""
    null = next(filter(is_absent, known), np.nan)
    return [null if is_absent(item) else item for item in items]


def _are_same(first: Any, second: Any) -> bool:
    nulls = is_absent(first), is_absent(second)
    return all(nulls) if any(nulls) else bool(first == second)


def _extend_labels(labels: list[Any], items: list[Any]) -> list[Any]:
    return list(dict.fromkeys(labels + [item for item in items if not is_absent(item)]))

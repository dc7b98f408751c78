"""Tables over pandas, Polars and Arrow. None of them is imported before the caller has done so."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import (
    FEW_LABELS,
    REAL_KINDS,
    Column,
    Labels,
    ListedLabels,
    Numbers,
    factorize,
    read_array,
    read_objects,
)
from vecshap._data.table import ArrayTable, FloatType, Table, as_floats
from vecshap._errors import InputTypeError

# Up to here, a Python loop over text is quicker than a call into the frame's library.
_FEW_ROWS = 32
# Each of Polars' operations starts its query engine, which takes as long as that many rows.
_FEW_POLARS_ROWS = 2048
# Each entry also holds its index of categories, which is immutable, so that the id stays its own.
_LABELS_BY_ID: dict[int, tuple[list[Any], Any]] = {}
_MOST_LABEL_LISTS = 512


def frame_table(rows: Any) -> Table | None:
    """The table over `rows`, or None if they are not a data frame."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(rows, pandas.DataFrame):
            return PandasTable(rows, _as_names(rows.columns))
        if isinstance(rows, pandas.Series):
            return PandasRow(rows)
    if (polars := sys.modules.get("polars")) and isinstance(rows, polars.DataFrame):
        return PolarsTable(rows, tuple(rows.columns))
    if (arrow := sys.modules.get("pyarrow")) and isinstance(rows, arrow.Table | arrow.RecordBatch):
        return ArrowTable(rows, tuple(rows.schema.names))
    return _other_frame_table(rows)


def _other_frame_table(rows: Any) -> Table | None:
    import narwhals

    frame = narwhals.from_native(rows, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise InputTypeError(f"the rows are a lazy {type(rows).__name__}: collect them first")
    if not isinstance(frame, narwhals.DataFrame):
        return None
    return frame_table(frame.to_native() if frame is rows else frame.to_arrow())


def _as_names(labels: Any) -> tuple[str, ...]:
    if labels.nlevels > 1:  # As XGBoost joins them.
        return tuple(" ".join(map(str, label)) for label in labels)
    return tuple(map(str, labels.tolist()))


class PandasTable(Table):
    is_frame = True

    @property
    def index(self) -> NDArray[Any]:
        return np.asarray(self._source.index)

    @property
    def tuple_names(self) -> tuple[str, ...] | None:
        has_levels = self._source.columns.nlevels > 1
        return tuple(map(str, self.native.columns)) if has_levels else None

    def to_numpy(self) -> Any:
        picked = range(self.n_columns) if self._picked is None else self._picked.tolist()
        pandas, dtypes = sys.modules["pandas"], self._source.dtypes.tolist()
        kinds = set(map(type, map(dtypes.__getitem__, picked)))
        if kinds.isdisjoint((pandas.CategoricalDtype, pandas.StringDtype)):
            return self.native.to_numpy()
        # Left to itself, pandas casts a missing integer category to an arbitrary integer.
        values = np.empty((self.n_rows, self.n_columns), object, order="F")
        for position, at in enumerate(picked):
            given = self._source._get_column_array(at)
            if isinstance(given, pandas.Categorical):
                given = _read_categorical(given).objects(gap=np.nan)
            values[:, position] = given if isinstance(given, np.ndarray) else given.to_numpy(object)
        return values

    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        arrays = [block.values for block in self._blocks]
        if not all(type(each) is np.ndarray for each in arrays):
            return None
        distinct = {each.dtype for each in arrays}
        if not all(each.kind in REAL_KINDS for each in distinct):
            return None
        if len(distinct) == 1:
            return as_floats(self._pick(self._source.to_numpy()), dtype)
        with np.errstate(over="ignore"):
            return self._pick(self._source.to_numpy(dtype=dtype))

    def only_row(self) -> Sequence[Any]:
        pandas = sys.modules["pandas"]
        row: list[Any] = [None] * self._source.shape[1]
        for block in self._blocks:
            values = block.values
            if type(values) is pandas.Categorical:
                labels = _few_labels(values.dtype.categories)
                if labels and type(label := labels[values._codes.item()]) is str:
                    row[block.mgr_locs.as_array.item()] = label
            elif type(values) is np.ndarray and values.dtype.kind in REAL_KINDS:
                for i, position in enumerate(block.mgr_locs.as_array.tolist()):
                    row[position] = values.item(i, 0)
        return row if self._picked is None else [row[at] for at in self._picked.tolist()]

    @property
    def _blocks(self) -> Any:
        """Each holds some columns of one dtype. The public `dtypes` alone takes longer than this
        takes to read a row."""
        return self._source._mgr.blocks

    def _slice(self, start: int, stop: int) -> Any:
        return self._source.iloc[start:stop]

    def _take(self, columns: NDArray[np.intp]) -> Any:
        return self._source.take(columns, axis=1)

    def _read(self, position: int) -> Column:
        # Every public way builds a Series, which takes 20 times as long.
        values = self._source._get_column_array(position)
        if isinstance(values, np.ndarray):
            return read_array(values)
        pandas = sys.modules["pandas"]
        if isinstance(values, pandas.Categorical):
            return _read_categorical(values)
        dtype = values.dtype
        if isinstance(dtype, pandas.ArrowDtype):
            return _read_arrow(values.__arrow_array__())
        if dtype.kind in REAL_KINDS and hasattr(dtype, "numpy_dtype"):
            return Numbers(values.to_numpy(dtype.numpy_dtype, na_value=0), values.isna())
        if isinstance(dtype, pandas.StringDtype):
            if self.n_rows > _FEW_ROWS:
                return Labels(*values.factorize())
            items = values.tolist()
            return ListedLabels(items, factorize, items)
        return read_array(np.asarray(values))


def _read_categorical(values: Any) -> Labels:
    codes, categories = values.codes, values.dtype.categories
    labels = _few_labels(categories) if len(codes) <= _FEW_ROWS else None
    if labels is None:
        return _coded_categorical(values)
    return ListedLabels([labels[code] for code in codes.tolist()], _coded_categorical, values)


def _few_labels(categories: Any) -> list[Any] | None:
    """The labels and then None, for code -1. A service's frames share their dtypes, and reading
    even one label from pandas takes as long as all else that its column needs."""
    if (kept := _LABELS_BY_ID.get(id(categories))) is None:
        if len(categories) > FEW_LABELS:
            return None
        if len(_LABELS_BY_ID) >= _MOST_LABEL_LISTS:
            _LABELS_BY_ID.clear()
        kept = _LABELS_BY_ID[id(categories)] = [*categories.array.tolist(), None], categories
    return kept[0]


def _coded_categorical(values: Any) -> Labels:
    return Labels(values.codes, values.dtype.categories.array, is_category=True)


class PandasRow(ArrayTable):
    """A Series, read as one row of a frame."""

    is_frame = True

    def __init__(self, row: Any) -> None:
        super().__init__(row.to_numpy()[None], _as_names(row.index), is_one_row=True)
        self._row = row

    @property
    def native(self) -> Any:
        row = self._row if self._picked is None else self._row.take(self._picked)
        return row.to_frame().T.infer_objects().iloc[: self.n_rows]

    @property
    def index(self) -> NDArray[Any] | None:
        name = self._row.name
        return None if name is None else np.fromiter([name], object)[: self.n_rows]

    def to_numpy(self) -> Any:
        return self._pick(self._source)


class _ColumnarTable(Table):
    """What Polars and Arrow have in common."""

    is_frame = True

    def to_numpy(self) -> Any:
        columns = [self._values(position) for position in range(self.n_columns)]
        dtypes = {column.dtype for column in columns}
        are_numbers = dtypes and all(dtype.kind in "iuf" for dtype in dtypes)
        dtype = np.result_type(*dtypes) if are_numbers else object
        values = np.empty((self.n_rows, self.n_columns), dtype, order="F")
        for position, column in enumerate(columns):
            values[:, position] = column
        return values

    def _values(self, position: int) -> NDArray[Any]:
        column = self.column(position)
        if isinstance(column, Labels):
            return column.objects(gap=None)
        if column.missing is None:
            return column.values
        values = column.values
        is_exact_as_float = values.dtype.kind != "b" and np.abs(values / 2**53).max(initial=0) < 1
        gap: Any = np.nan if is_exact_as_float or values.dtype.kind == "f" else None
        return np.where(column.missing, gap, values)

    def _slice(self, start: int, stop: int) -> Any:
        return self._source.slice(start, stop - start)


class PolarsTable(_ColumnarTable):
    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        polars = sys.modules["polars"]
        kinds = {polars.Float32, polars.Float64}
        # Listing the dtypes builds each Enum anew, and the first column often settles it.
        if self.n_columns and type(self._source.to_series(0).dtype) not in kinds:
            return None
        if not set(map(type, self._source.dtypes)) <= kinds:
            return None
        return as_floats(self._pick(self._source.to_numpy()), dtype)

    def only_row(self) -> Sequence[Any]:
        return tuple(self.native.row(0)) if self.n_columns else ()

    def _take(self, columns: NDArray[np.intp]) -> Any:
        return self._source[:, columns.tolist()]

    def _read(self, position: int) -> Column:
        series = self._source.to_series(position)
        if 0 < self.n_rows <= _FEW_ROWS:  # This is quicker than asking for an Enum's dtype.
            items = series.to_list()
            if type(items[0]) is str:
                return ListedLabels(items, _coded_polars, series)
        kind = type(series.dtype).__name__
        if kind.startswith("Float"):
            return Numbers(series.to_numpy())
        if kind in ("Enum", "Categorical", "String"):
            return _coded_polars(series)
        is_boolean = kind == "Boolean"
        if not (is_boolean or kind.startswith(("Int", "UInt"))) or kind.endswith("128"):
            return read_objects(series.to_list())
        if not series.null_count():
            return Numbers(series.to_numpy())
        filled = series.fill_null(False if is_boolean else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())


def _coded_polars(series: Any) -> Labels:
    polars, dtype = sys.modules["polars"], series.dtype
    if is_category := isinstance(dtype, polars.Enum):
        labels = dtype.categories
    # A Categorical's codes are shared by the whole process, so only its text has a meaning.
    elif len(series) <= _FEW_POLARS_ROWS:
        return factorize(series.to_list())
    else:
        labels = series.unique().drop_nulls().cast(polars.String)
        series = series.cast(polars.Enum(labels))
    return Labels(_as_codes(series.to_physical().to_numpy()), labels.to_numpy(), is_category)


def _as_codes(positions: NDArray[Any]) -> NDArray[np.integer]:
    """Polars and Arrow give floats where a position is missing."""
    if positions.dtype.kind == "f":
        positions = np.nan_to_num(positions, nan=-1)
    return positions.astype(np.intp)


class ArrowTable(_ColumnarTable):
    def _take(self, columns: NDArray[np.intp]) -> Any:
        return self._source.select(columns.tolist())

    def _read(self, position: int) -> Column:
        return _read_arrow(self._source.column(position))


def _read_arrow(array: Any) -> Column:
    arrow = sys.modules["pyarrow"]
    types, dtype = arrow.types, array.type
    if types.is_floating(dtype):
        return Numbers(array.to_numpy(zero_copy_only=False))
    if types.is_integer(dtype) or types.is_boolean(dtype):
        if not array.null_count:
            return Numbers(array.to_numpy(zero_copy_only=False))
        filled = array.fill_null(arrow.scalar(0).cast(dtype))
        return Numbers(np.asarray(filled), np.asarray(array.is_null()))
    if not (types.is_dictionary(dtype) or str(dtype) in ("string", "large_string", "string_view")):
        return read_objects(array.to_pylist())
    # Arrow makes a scalar of each row on the way to a dictionary's labels.
    if len(array) > (2 if types.is_dictionary(dtype) else _FEW_ROWS):
        return _coded_arrow(array)
    return ListedLabels(array.to_pylist(), _coded_arrow, array)


def _coded_arrow(array: Any) -> Labels:
    arrow = sys.modules["pyarrow"]
    is_category = arrow.types.is_dictionary(array.type)
    if not is_category:
        array = array.cast(arrow.large_string()).dictionary_encode()
    if isinstance(array, arrow.ChunkedArray):
        # Combining also merges the chunks' dictionaries, which may differ.
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    labels = array.dictionary
    if str(labels.type) == "string_view":  # Arrow cannot `take` from these.
        labels = labels.cast(arrow.large_string())
    return Labels(_as_codes(array.indices.to_numpy(zero_copy_only=False)), labels, is_category)

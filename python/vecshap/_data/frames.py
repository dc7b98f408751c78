"""Tables over pandas, Polars and Arrow. None of them is imported before the caller has done so."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import (
    REAL_KINDS,
    Column,
    Labels,
    Numbers,
    factorize,
    read_array,
    read_objects,
)
from vecshap._data.table import ArrayTable, FloatType, Table, as_floats
from vecshap._errors import InputTypeError

# Asking Polars for codes starts its query engine, which takes as long as listing this many labels.
_FEW_ENUM_ROWS, _FEW_TEXT_ROWS = 400, 2048


def frame_table(rows: Any) -> Table | None:
    """The table over `rows`, or None if they are not a data frame."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(rows, pandas.DataFrame):
            return PandasTable(rows)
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

    def __init__(self, frame: Any) -> None:
        super().__init__(frame, _as_names(frame.columns))
        self._labels, self._all_dtypes = frame.columns.tolist(), frame.dtypes.tolist()

    @property
    def index(self) -> NDArray[Any]:
        return np.asarray(self._source.index)

    @property
    def tuple_names(self) -> tuple[str, ...] | None:
        has_levels = self._source.columns.nlevels > 1
        return tuple(map(str, self.native.columns)) if has_levels else None

    def to_numpy(self) -> Any:
        pandas = sys.modules["pandas"]
        if set(map(type, self._dtypes)).isdisjoint((pandas.CategoricalDtype, pandas.StringDtype)):
            return self.native.to_numpy()
        # Left to itself, pandas casts a missing integer category to an arbitrary integer.
        values = np.empty((self.n_rows, self.n_columns), object, order="F")
        numbers = self.number_columns()
        values[:, numbers] = self.select(numbers).native.to_numpy(object)
        dtypes = self._dtypes
        for j in set(range(self.n_columns)).difference(numbers):
            column = self.column(j) if isinstance(dtypes[j], pandas.CategoricalDtype) else None
            if isinstance(column, Labels):
                values[:, j] = column.objects(missing=np.nan)
            else:
                values[:, j] = self._series(self._source_position(j)).to_numpy(object)
        return values

    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        dtypes = self._dtypes
        one_of_each = dict(zip(map(type, dtypes), dtypes, strict=True)).values()
        if not all(map(_is_plain_number, one_of_each)):
            return None
        if len(one_of_each) == 1:
            return as_floats(self.native.to_numpy(), dtype)
        with np.errstate(over="ignore"):
            return np.asarray(self.native.to_numpy(dtype))

    def number_columns(self) -> list[int]:
        return [j for j, dtype in enumerate(self._dtypes) if _is_plain_number(dtype)]

    def category_columns(self) -> list[int]:
        kind = sys.modules["pandas"].CategoricalDtype
        return [j for j, dtype in enumerate(self._dtypes) if type(dtype) is kind]

    @property
    def _dtypes(self) -> list[Any]:
        dtypes: list[Any] = self._all_dtypes
        return dtypes if self._picked is None else [dtypes[at] for at in self._picked.tolist()]

    def _slice(self, start: int, stop: int) -> Any:
        return self._source.iloc[start:stop]

    def _take(self, columns: NDArray[np.intp]) -> Any:
        return self._source.take(columns, axis=1)

    def _series(self, position: int) -> Any:
        frame, label = self._source, self._labels[position]
        # By name takes half the time, which is a third of a call on 100 rows of categories.
        is_key = type(label) in (str, int) and frame.columns.is_unique
        return frame[label] if is_key else frame.iloc[:, position]

    def _read_categorical(self, position: int) -> Labels | None:
        pandas, values = sys.modules["pandas"], self._series(position).array
        if isinstance(values.dtype, pandas.ArrowDtype):
            return _read_dictionary(values.__arrow_array__())
        return _pandas_labels(values) if isinstance(values, pandas.Categorical) else None

    def _read(self, position: int) -> Column:
        pandas, series = sys.modules["pandas"], self._series(position)
        dtype = self._all_dtypes[position]
        if isinstance(dtype, np.dtype):
            return read_array(series.to_numpy())
        values = series.array
        if isinstance(dtype, pandas.CategoricalDtype):
            return _pandas_labels(values)
        if isinstance(dtype, pandas.ArrowDtype):
            return _read_arrow(values.__arrow_array__())
        if dtype.kind in REAL_KINDS and hasattr(dtype, "numpy_dtype"):
            return Numbers(values.to_numpy(dtype.numpy_dtype, na_value=0), values.isna())
        if isinstance(dtype, pandas.StringDtype):
            return Labels(*values.factorize())
        return read_array(np.asarray(values))


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS


def _pandas_labels(categorical: Any) -> Labels:
    return Labels(categorical.codes, categorical.dtype.categories.array)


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
            return column.objects(missing=None)
        if column.missing is None:
            return column.values
        values = column.values
        is_exact_as_float = values.dtype.kind != "b" and np.abs(values / 2**53).max(initial=0) < 1
        null: Any = np.nan if is_exact_as_float or values.dtype.kind == "f" else None
        return np.where(column.missing, null, values)

    def _slice(self, start: int, stop: int) -> Any:
        return self._source.slice(start, stop - start)


class PolarsTable(_ColumnarTable):
    def native_copy(self) -> Any:
        # Polars' own copies share their memory, which may be that of a numpy array.
        return self.native[np.arange(self.n_rows)]

    def floats(self, dtype: FloatType) -> NDArray[np.floating] | None:
        polars = sys.modules["polars"]
        kinds = {polars.Float32, polars.Float64}
        # Not `dtypes`, which would build every Enum's list of categories.
        if not all(type(series.dtype) in kinds for series in self._source.iter_columns()):
            return None
        return as_floats(self._pick(self._source.to_numpy()), dtype)

    def _take(self, columns: NDArray[np.intp]) -> Any:
        return self._source[:, columns.tolist()]

    def _read(self, position: int) -> Column:
        series = self._source.to_series(position)
        kind = type(series.dtype).__name__
        if kind.startswith("Float"):
            return Numbers(series.to_numpy())
        if kind in ("Enum", "Categorical", "String"):
            return _polars_labels(series, kind == "Enum")
        is_boolean = kind == "Boolean"
        if not (is_boolean or kind.startswith(("Int", "UInt"))) or kind.endswith("128"):
            return read_objects(series.to_list())
        if not series.null_count():
            return Numbers(series.to_numpy())
        filled = series.fill_null(False if is_boolean else 0)
        return Numbers(filled.to_numpy(), series.is_null().to_numpy())

    def _read_categorical(self, position: int) -> Labels | None:
        # Only an Enum: a Categorical's codes are shared by the whole process.
        series = self._source.to_series(position)
        return _enum_labels(series) if type(series.dtype).__name__ == "Enum" else None


def _polars_labels(series: Any, is_enum: bool) -> Labels:
    polars = sys.modules["polars"]
    if len(series) <= (_FEW_ENUM_ROWS if is_enum else _FEW_TEXT_ROWS):
        return factorize(series.to_list())
    if not is_enum:
        series = series.cast(polars.Enum(series.unique().drop_nulls().cast(polars.String)))
    return _enum_labels(series)


def _enum_labels(series: Any) -> Labels:
    return Labels(_as_codes(series.to_physical().to_numpy()), series.dtype.categories.to_numpy())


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

    def _read_categorical(self, position: int) -> Labels | None:
        return _read_dictionary(self._source.column(position))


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
    if str(dtype) in ("string", "large_string", "string_view"):
        array = array.cast(arrow.large_string()).dictionary_encode()
    return _read_dictionary(array) or read_objects(array.to_pylist())


def _read_dictionary(array: Any) -> Labels | None:
    arrow = sys.modules["pyarrow"]
    if not arrow.types.is_dictionary(array.type):
        return None
    if isinstance(array, arrow.ChunkedArray):
        # Combining also merges the chunks' dictionaries, which may differ.
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    labels = array.dictionary
    if str(labels.type) == "string_view":  # Arrow cannot `take` from these.
        labels = labels.cast(arrow.large_string())
    return Labels(
        _as_codes(array.indices.to_numpy(zero_copy_only=False)), labels, array.type.ordered
    )

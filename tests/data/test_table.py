import pickle
import subprocess
import sys

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import vecshap
from vecshap._data.encoding import SparseRows, encode
from vecshap._data.frames import PandasTable
from vecshap._data.inputs import as_table
from vecshap._data.schema import Schema
from vecshap._errors import InputError, InputTypeError

VALUES = np.arange(20.0).reshape(5, 4) % 7
NAMES = ("a", "b", "c", "d")
FRAME = pd.DataFrame(VALUES, columns=NAMES, index=list("vwxyz"))
MIXED = FRAME.astype({"a": "int8", "b": "float32", "c": "uint64"})

KINDS = {
    "array": VALUES,
    "objects": VALUES.astype(object),
    "masked": np.ma.masked_array(VALUES),
    "lists": VALUES.tolist(),
    "tuple of arrays": tuple(VALUES),
    "pandas": FRAME,
    "pandas mixed": MIXED,
    "pandas nullable": MIXED.convert_dtypes(),
    "pandas arrow": MIXED.convert_dtypes(dtype_backend="pyarrow"),
    "pandas sparse": FRAME.astype(pd.SparseDtype(float, 0.0)),
    "pandas objects": FRAME.astype(object),
    "polars": pl.from_pandas(FRAME),
    "polars mixed": pl.from_pandas(MIXED),
    "arrow": pa.Table.from_pandas(MIXED, preserve_index=False),
    "arrow batch": pa.RecordBatch.from_pandas(MIXED, preserve_index=False),
    "narwhals": narwhals.from_native(MIXED),
    **{
        f"{layout} {kind}": getattr(sparse, f"{layout}_{kind}")(VALUES)
        for layout in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
        for kind in ("array", "matrix")
    },
}


def dense(table):
    matrix = encode(Schema(n_features=table.n_columns), table)
    if isinstance(matrix, SparseRows):
        return sparse.csr_array(matrix[:3], shape=(table.n_rows, matrix.n_columns)).toarray()
    assert matrix.dtype in (np.float32, np.float64)
    assert matrix.flags.aligned
    return matrix


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_is_read_sliced_and_selected(kind):
    table = as_table(KINDS[kind])
    assert (table.n_rows, table.n_columns, table.is_one_row) == (5, 4, False)
    assert table.names == (NAMES if table.is_frame else None)
    assert_array_equal(dense(table), VALUES)
    assert table.select([0, 1, 2, 3]).rows(0, 99) is table

    part = table.select([3, 0, 2]).rows(1, 5).select([2, 0]).rows(1, 3)
    expected = VALUES[2:4, [2, 3]]
    assert (part.first_row, part.native.shape) == (2, (2, 2))
    assert part.names == (("c", "d") if table.is_frame else None)
    assert_array_equal(dense(part), expected)
    assert_array_equal(dense(as_table(part.native)), expected)
    assert_array_equal(dense(as_table(part.to_numpy())), expected)
    assert_array_equal(dense(pickle.loads(pickle.dumps(part))), expected)
    assert dense(table.rows(2, 2)).shape == (0, 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arrays_and_frames_are_not_copied(dtype):
    values = VALUES.astype(dtype)
    for view in values, values.T, values[::-1, ::2], np.broadcast_to(values[0], (3, 4)):
        assert dense(as_table(view)) is view
    assert np.shares_memory(dense(as_table(pd.DataFrame(values, copy=False)).rows(1, 3)), values)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", ">f4", ">f8", "g"])
def test_any_real_dtype(dtype):
    values = VALUES.astype(dtype)
    assert_array_equal(dense(as_table(values)), values.astype(float))


def test_an_unaligned_array_is_aligned():
    values = np.frombuffer(b"x" + VALUES.tobytes(), offset=1).reshape(VALUES.shape)
    assert not values.flags.aligned
    assert_array_equal(dense(as_table(values)), VALUES)


@pytest.mark.parametrize("dtype", [float, int, object])
@pytest.mark.parametrize("make", [np.ma.asarray, list, lambda rows: list(rows[0])])
def test_masked_cells_are_refused(dtype, make):
    masked = np.ma.masked_array(VALUES.astype(dtype), VALUES == 3)
    with pytest.raises(InputTypeError, match=r"X.astype\(float\).filled\(np.nan\) .* X.data"):
        as_table(make(masked))
    filled = masked.astype(float).filled(np.nan)
    assert_array_equal(dense(as_table(filled)), np.where(VALUES == 3, np.nan, VALUES))
    assert_array_equal(dense(as_table(masked.data)), VALUES)


@pytest.mark.parametrize(
    "row",
    [
        VALUES[1],
        VALUES[1].tolist(),
        FRAME.iloc[1],
        pl.Series(VALUES[1]),
        sparse.coo_array(VALUES[1]),
    ],
    ids=lambda row: type(row).__module__,
)
def test_one_row(row):
    table = as_table(row)
    assert table.is_one_row
    assert_array_equal(dense(table), VALUES[1:2])
    assert_array_equal(dense(table.select([2, 1])), VALUES[1:2, [2, 1]])


def test_a_series_is_a_row_of_its_frame():
    frame = FRAME.assign(e="text")
    table = as_table(frame.iloc[1]).select([4, 0])
    assert (table.names, list(table.index)) == (("e", "a"), ["w"])
    pd.testing.assert_frame_equal(table.native, frame.loc[["w"], ["e", "a"]])


def test_labels_of_rows_and_columns():
    assert list(as_table(FRAME).rows(1, 3).index) == ["w", "x"]
    assert as_table(VALUES).index is None
    assert as_table(pd.DataFrame(VALUES)).names == ("0", "1", "2", "3")
    levels = pd.MultiIndex.from_product([["a", "b"], [1, 2]])
    assert as_table(pd.DataFrame(VALUES, columns=levels)).names == ("a 1", "a 2", "b 1", "b 2")


GAPPY = {"float": [1.5, None], "int": [2, None], "bool": [True, None], "none": [None, None]}


@pytest.mark.parametrize(
    "rows",
    [
        [[1.5, 2, True, None], [np.nan, None, pd.NA, None]],
        pd.DataFrame(GAPPY),
        pd.DataFrame(GAPPY).convert_dtypes(),
        pa.table(GAPPY).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame(GAPPY),
        pl.DataFrame(GAPPY).cast({"float": pl.Decimal(5, 2), "int": pl.Int128}),
        pa.table(GAPPY),
        pa.concat_tables([pa.table(GAPPY)[:1], pa.table(GAPPY)[1:]]),
    ],
)
def test_every_spelling_of_missing(rows):
    assert_array_equal(dense(as_table(rows)), [[1.5, 2, 1, np.nan], [np.nan] * 4])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_values_are_returned_as_given(make):
    rows = make({"size": [1.5, 2.5], "colour": ["red", "blue"], "flag": [True, False]})
    given = as_table(rows).to_numpy()
    assert repr(given.tolist()) == repr([[1.5, "red", True], [2.5, "blue", False]])


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("value", [True, 2**53 + 1])
def test_a_gap_does_not_change_the_values_beside_it(make, value):
    assert repr(as_table(make({"a": [value, None]})).to_numpy().tolist()) == f"[[{value}], [None]]"


def test_a_missing_integer_category_is_returned_as_missing():
    given = as_table(pd.DataFrame({"a": pd.Categorical([10, None]), "b": [1, 2]})).to_numpy()
    assert_array_equal(given.astype(float), [[10, 1], [np.nan, 2]])


def test_lists_keep_numbers_beside_text():
    assert as_table([[1.5, "red", 2]]).to_numpy().tolist() == [[1.5, "red", 2]]


def test_duplicate_sparse_entries_are_summed_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 3))
    rows = encode(Schema(n_features=3), as_table(matrix))
    assert (rows.columns.tolist(), rows.values.tolist()) == ([0, 1], [2, 5])
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([1, 0, 1], [1, 2, 4])


def test_a_sparse_matrix_is_not_made_dense():
    matrix = sparse.coo_array(([1], ([7], [10**6])), shape=(10**6, 10**7))
    rows = encode(Schema(n_features=10**7), as_table(matrix))
    assert (rows.values.tolist(), rows.columns.tolist()) == ([1], [10**6])


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (np.zeros((2, 3, 4)), InputError, r"shape \(2, 3, 4\)"),
        ([[[1.0]]], InputError, r"shape \(1, 1, 1\)"),
        (np.array(1.0), InputError, r"shape \(\)"),
        ([[1, 2], [3]], InputError, "same number of values"),
        (None, InputTypeError, "not NoneType"),
        ("rows.csv", InputTypeError, "not str"),
        ({"a": [1]}, InputTypeError, "not dict"),
        (pl.LazyFrame({"a": [1]}), InputTypeError, "collect"),
        (np.zeros(2, dtype="f8,i4"), InputTypeError, "structured"),
    ],
)
def test_what_is_not_a_table_is_refused(rows, error, message):
    with pytest.raises(error, match=message):
        as_table(rows)


def test_arrays_need_no_frame_library():
    program = (
        "import sys; from vecshap._data import encoding, inputs; inputs.as_table([[1.0]]);"
        "print({'narwhals', 'pandas', 'polars', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def as_series(frame):
    return [row for _, row in frame.iterrows()]


def as_named_tuples(frame):
    return list(frame.rename(columns=lambda name: name.replace(" ", "_")).itertuples(index=False))


SPACED = FRAME.rename(columns={"a": "a z"})
LINEAR = vecshap.LinearExplainer((pd.Series([1.0, 2, 3, 4], SPACED.columns), 0), SPACED)


@pytest.mark.parametrize("listed", [as_series, as_named_tuples])
def test_labelled_rows_in_another_order_are_matched_by_name(listed):
    rows, expected = listed(SPACED.iloc[:, ::-1]), LINEAR(SPACED)[:, ::-1]
    nameless = vecshap.LinearExplainer(([1.0, 2, 3, 4], 0), SPACED)
    for result in LINEAR(rows), nameless(rows):
        assert result.feature_names == expected.feature_names
        assert_array_equal(result.values, expected.values)
    assert_array_equal(LINEAR.shap_values(rows[0]), expected.values[0])
    with pytest.raises(InputError, match="label their values in different ways"):
        LINEAR([*rows, *listed(SPACED)])
    with pytest.raises(InputError, match="lack column 'b'"):
        LINEAR(listed(SPACED.iloc[:, ::-1].rename(columns={"b": "e"})))


@pytest.mark.parametrize("listed", [as_series, as_named_tuples])
def test_rows_with_labels_of_their_own_are_a_plain_list(listed):
    rows = [*listed(SPACED.rename(columns={"b": "e"})[:1]), *listed(SPACED[1:2]), *VALUES[2:]]
    result = LINEAR(rows)
    assert result.feature_names == list(SPACED)
    assert_array_equal(result.values, LINEAR.shap_values(VALUES))
    first_column = vecshap.ExactExplainer(lambda array: array[:, 0], listed(SPACED))
    assert first_column.expected_value == pytest.approx(VALUES[:, 0].mean())


def test_a_list_of_dicts_is_refused_with_a_way_on():
    records = FRAME.to_dict("records")
    with pytest.raises(InputTypeError, match=r"list of dicts: pass pandas.DataFrame\(rows\)"):
        as_table(records)
    assert_array_equal(dense(as_table(pd.DataFrame(records))), VALUES)


@pytest.mark.parametrize("n_digits", [309, 5000])
@pytest.mark.parametrize("make", [list, lambda rows: pd.DataFrame(rows, dtype=object)])
def test_an_integer_that_no_float_holds_is_refused(make, n_digits):
    with pytest.raises(InputError, match=r"bits in row 1, which no float can hold"):
        dense(as_table(make([[1.5, 2], [-(10**n_digits), None]])))


def test_a_wide_frames_columns_are_not_read_again_for_each_few_rows(monkeypatch):
    n_columns = 2**15
    stump = {"left": [1, -1, -1], "right": [2, -1, -1], "column": [1, 0, 0], "cover": [2, 1, 1]}
    ensemble = vecshap.TreeEnsemble.from_arrays(
        n_columns=n_columns,
        base_value=[0],
        tree_offsets=[0, 3],
        threshold=[0.5, 0, 0],
        value=[0, 0, 8],
        **stump,
    )
    frame = pd.DataFrame.sparse.from_spmatrix(sparse.eye_array(600, n_columns, dtype=np.int8))
    reads, read = [], PandasTable._read
    monkeypatch.setattr(PandasTable, "_read", lambda *given: reads.append(1) or read(*given))
    assert ensemble.predict(frame).nonzero()[0].tolist() == [1]
    assert len(reads) == n_columns

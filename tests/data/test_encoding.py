import datetime
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from vecshap._data.categories import column_hashes
from vecshap._data.cityhash import catboost_hashes
from vecshap._data.encoding import encode
from vecshap._data.inputs import as_table
from vecshap._data.match_columns import match_columns
from vecshap._data.schema import Categories, CutLabels, Schema
from vecshap._errors import InputError, InputTypeError, ModelError, UnsupportedModelError

NAN = np.nan
COLOURS = Categories(("red", "green", "blue"), "labelled", "missing")
SIZES = Categories((30, 10, 20), "labelled", "missing")


def encoded(rows, **fields):
    table = as_table(rows)
    return encode(Schema(n_features=table.n_columns, **fields), table)


def matched(wanted, given, **fields):
    names = tuple(wanted.split(","))
    frame = pd.DataFrame(columns=given.split(","))
    schema = Schema(n_features=len(names), names=names, **fields)
    return match_columns(schema, as_table(frame)).tolist()


@pytest.mark.parametrize(
    ("wanted", "given", "columns"),
    [
        ("a,b,c", "c,a,b", [1, 2, 0]),
        ("a,b", "id,b,id,a", [3, 1]),
        ("f0,f1", "b,a", [0, 1]),
        ("Column_0,Column_1", "x1,x0", [0, 1]),
        ("a,b", "0,1", [0, 1]),
        ("a,b", "2,1", [0, 1]),
        ("a,b", "column_0,column_1", [0, 1]),
        ("x0,x1,x2", "x2,x0,x1", [1, 2, 0]),
        ("x0,x1", "id,x1,x0", [2, 1]),
        ("0,1,2", "2,0,1", [1, 2, 0]),
        ("0,1,2", "1,2,3", [0, 1, 2]),
        ("2020,2021", "2019,2021,2020", [2, 1]),
    ],
)
def test_matching(wanted, given, columns):
    assert matched(wanted, given) == columns


@pytest.mark.parametrize(
    ("wanted", "given", "message"),
    [
        ("a,b", "a,B", "lack column 'b'.*'B'"),
        ("a,b,c,d,e,f,g", "z", "'e' and 2 more"),
        ("x0,x1", "x1,id", "lack column 'x0'"),
        ("x1,x2", "a,b", "lack columns 'x1', 'x2'"),
        ("a_b,c", "a b,c", "lack column 'a_b'"),
        ("a,b", "a,b,a", "column 'a' more than once"),
        ("a,a,b", "b,a", "model has column 'a' more than once"),
        ("f0,f1", "a,b,c", "3 columns, but the model has 2"),
    ],
)
def test_mismatched_columns_are_named(wanted, given, message):
    with pytest.raises(InputError, match=message):
        matched(wanted, given)


@pytest.mark.parametrize("names", [("a 1", "a x"), ("('a', 1)", "('a', 'x')")])
def test_columns_of_several_levels_match_either_spelling(names):
    frame = pd.DataFrame(columns=pd.MultiIndex.from_tuples([("a", "x"), ("a", 1)]))
    assert match_columns(Schema(n_features=2, names=names), as_table(frame)).tolist() == [1, 0]


def test_names_stored_with_underscores():
    assert matched("a_b,c_d", "c_d,a b", spaces_as_underscores=True) == [1, 0]


def test_arrays_match_by_position():
    schema = Schema(n_features=2, names=("a", "b"))
    assert match_columns(schema, as_table(np.zeros((3, 2)))).tolist() == [0, 1]
    with pytest.raises(InputError, match="row has 3 values, but the model has 2"):
        match_columns(schema, as_table(np.zeros(3)))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_extra_columns_of_any_dtype_are_not_read(make):
    day = datetime.datetime(2020, 1, 1)
    table = as_table(make({"day": [day], "b": [2], "tags": [[1]], "id": ["x"], "a": [1.5]}))
    schema = Schema(n_features=2, names=("a", "b"))
    assert encode(schema, table.select(match_columns(schema, table))).tolist() == [[1.5, 2]]
    assert table.to_numpy().tolist() == [[day, 2, [1], "x", 1.5]]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("value", "shown"),
    [("1.5", "'1.5'"), (datetime.datetime(2020, 1, 2), "2020"), ([7], r"\[7\]")],
)
def test_a_numeric_feature_refuses_other_values(make, value, shown):
    table = as_table(make({"a": [1, 2, 3], "b": [None, None, value]})).rows(2, 3)
    with pytest.raises(InputTypeError, match=f"column 'b' holds .*{shown}.* in row 2"):
        encode(Schema(n_features=2), table)


@pytest.mark.parametrize("dtype", [complex, "M8[ns]", "m8[ns]", str, bytes])
def test_arrays_that_are_not_real_are_refused(dtype):
    with pytest.raises(InputTypeError, match=r"column 'a' holds .* in row 0"):
        encoded(np.ones((2, 1), dtype=int).astype(dtype), names=("a",))


LABELLED = {
    "list": lambda labels: [[label] for label in labels],
    "objects": lambda labels: pd.DataFrame({"c": labels}, dtype=object),
    "pandas text": lambda labels: pd.DataFrame({"c": labels}),
    "pandas string": lambda labels: pd.DataFrame({"c": labels}, dtype="string[python]"),
    "pandas category": lambda labels: pd.DataFrame({"c": labels}, dtype="category"),
    "pandas, many categories": lambda labels: pd.DataFrame(
        {"c": pd.Categorical(labels, [*map(str, range(300)), "pink", "blue", "red"])}
    ),
    "pandas arrow": lambda labels: pd.DataFrame({"c": labels}, dtype=pd.ArrowDtype(pa.string())),
    "polars text": lambda labels: pl.DataFrame({"c": labels}),
    "polars category": lambda labels: pl.DataFrame({"c": labels}, {"c": pl.Categorical}),
    "polars enum": lambda labels: pl.DataFrame(
        {"c": labels}, {"c": pl.Enum(["unused", "pink", "blue", "red"])}
    ),
    "arrow text": lambda labels: pa.table({"c": labels}),
    "arrow view": lambda labels: pa.table({"c": pa.array(labels, pa.string_view())}),
    "arrow from polars": lambda labels: pa.table(LABELLED["polars enum"](labels)),
    "arrow dictionaries": lambda labels: pa.table(
        {"c": pa.chunked_array([pa.array(x).dictionary_encode() for x in (labels[:1], labels[1:])])}
    ),
}


@pytest.mark.parametrize("repeats", [1, 50, 600])
@pytest.mark.parametrize("kind", LABELLED)
def test_labels_are_coded_by_value(kind, repeats):
    labels = ["blue", "red", None, "pink"] * repeats
    table = as_table(LABELLED[kind](labels))
    for unknown, code in ("missing", NAN), ("other", 3):
        categories = {0: Categories(COLOURS.values, "labelled", unknown)}
        codes = encoded(table, categories=categories)
        assert_array_equal(codes[:, 0], [2, 0, NAN, code] * repeats)
        alone = [encoded(table.rows(i, i + 1), categories=categories)[0, 0] for i in range(4)]
        assert_array_equal(alone, [2, 0, NAN, code])
    assert [None if pd.isna(each) else each for each in table.to_numpy()[:, 0]] == labels
    strict = {0: Categories(COLOURS.values, "labelled", "error")}
    assert_array_equal(encoded(table.rows(1, 3), categories=strict), [[0], [NAN]])
    assert encoded(table.rows(1, 1), categories=strict).shape == (0, 1)
    with pytest.raises(InputError, match="holds 'pink' in row 3"):
        encoded(table.rows(1, 999), categories=strict)


LONE_COLUMNS = [
    [0.1, NAN],
    [1e300, -np.inf],
    [2**60 + 2**36 + 1, 10],
    [True, False],
    ["green", "unseen"],
    ["green", None],
    np.float32([0.1, 10]),
    np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]"),
    pd.Categorical(["blue", None]),
    pd.Categorical([10, 20]),
    pd.array([10, None], "Int8"),
]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize("values", LONE_COLUMNS, ids=str)
@pytest.mark.parametrize(
    "fields",
    [
        {"precision": "float32", "allows_category_as_number": False},
        {"uses_frame_codes": (1,)},
        {"categories": {1: COLOURS}},
        {"categories": {1: SIZES}},
        {"categories": {1: Categories((30, 10, 20), "all", "error")}},
    ],
)
def test_a_lone_row_is_read_as_among_others(make, values, fields):
    frame = pd.DataFrame({"tested": values, "extra": "x"})
    categories = {0: COLOURS} | fields.get("categories", {})
    frame["other"] = pd.Categorical(["blue", "red"])
    schema = Schema(n_features=2, **fields | {"categories": categories})

    def outcome(positions):
        try:
            return encode(schema, as_table(make(frame.iloc[positions])).select([2, 0]))[0]
        except (InputError, InputTypeError) as error:
            return str(error)

    for row in (0, 1):
        assert_array_equal(outcome([row]), outcome([row, row]), strict=True)


def test_string_arrays():
    for dtype in "U5", "T":
        rows = np.array([["blue"], ["red"]], dtype=dtype)
        assert encoded(rows, categories={0: COLOURS}).tolist() == [[2], [0]]


def test_labels_of_another_type_are_refused():
    text = pd.DataFrame({"size": ["10"]}, dtype="category")
    with pytest.raises(InputTypeError, match=r"'size' holds '10'.* are numbers, such as 30"):
        encoded(text, categories={0: SIZES})
    with pytest.raises(InputTypeError, match=r"holds 1\.0 .* are text"):
        encoded(np.ones((1, 1)), categories={0: Categories(("1",), "all", "missing")})


def test_numbers_as_codes_and_as_labels():
    categories = {0: SIZES, 1: COLOURS}
    frame = pd.DataFrame({"size": [20, 30], "colour": ["red", "blue"]}, dtype="category")
    for rows in frame, frame.to_numpy(), np.array([[2, 0], [0, 2]]):
        assert encoded(rows, categories=categories).tolist() == [[2, 0], [0, 2]]
    assert encoded(frame.iloc[0], categories=categories).tolist() == [[2, 0]]
    assert encoded(frame.assign(colour=1), categories=categories).tolist() == [[2, 1], [0, 1]]
    assert np.isnan(encoded(frame.assign(size=NAN), categories=categories)[:, 0]).all()
    # No size is also a code, so a column of the wrong kind shows itself.
    assert encoded(frame.astype({"size": int}), categories=categories).tolist() == [[2, 0], [0, 2]]
    with pytest.raises(InputTypeError, match="'size' holds 1 in row 1, and its plain numbers"):
        encoded(frame.assign(size=[20, 1]), categories=categories)
    for rows in np.array([[2], [20]]), [[2], [20]]:
        with pytest.raises(InputError, match="holds 20 in row 1, but no such category code"):
            encoded(rows, categories={0: SIZES})


def test_the_callers_word_covers_objects_and_a_series():
    frame = pd.DataFrame({"month": [1], "flag": [True]})
    for rows in frame, frame.astype(object), frame.iloc[0]:
        assert encoded(rows, categories={0: MONTHS}, numbers_are_codes=True).tolist() == [[1, 1]]
        assert encoded(rows, categories={0: COLOURS}).tolist() == [[1, 1]]


MONTHS = Categories((1, 2, 3), "labelled", "error")


@pytest.mark.parametrize("make", [np.array, list, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_numbers_that_could_be_labels_or_codes_need_the_callers_word(make):
    def read(labels=MONTHS, **fields):
        matrix = encoded(
            make([[1], [2]]) if make is not pl.DataFrame else make({"a": [1, 2]}),
            categories={0: labels},
            **fields,
        )
        return np.ravel(getattr(matrix, "values", matrix)).tolist()

    for labels in MONTHS, Categories(("01", "02", "3+"), "labelled", "error"):
        with pytest.raises(InputTypeError, match=r"holds 1 in row 0, .* labels or their codes"):
            read(labels)
    assert read(numbers_are_codes=True) == [1, 2]
    assert read(numbers_are_codes=False) == [0, 1]


def test_beside_a_text_feature_a_list_holds_labels():
    categories = {0: MONTHS, 1: COLOURS}
    for rows in [[1, NAN], [2, "red"]], [[1, NAN]], [[1, None]], np.array([[1, NAN]], object):
        assert_array_equal(encoded(rows, categories=categories)[0], [0, NAN])
    with pytest.raises(InputTypeError, match=r"holds 0 in row 0, .* are text"):
        encoded([[1, 0]], categories=categories)


def test_an_absent_sparse_entry_stays_missing_among_labels():
    rows = sparse.csr_array([[10.0], [0]])
    assert_array_equal(
        encoded(rows, categories={0: SIZES}, absent="missing", numbers_are_codes=False).values,
        [1, NAN],
    )


def test_a_list_is_not_rounded_by_the_dtype_that_its_cells_suggest():
    for rows in [[2**24 + 1]], [[2**24 + 1], [0.5]]:
        assert float(encoded(rows, precision="float32_for_arrays")[0, 0]) == 2**24 + 1


def test_numbers_are_looked_up_exactly_and_in_a_copy():
    categories = {1: Categories((2**60 + 1, 2**60, -3, 0), "all", "missing")}
    rows = np.array([[9, -3], [9, 0.5], [9, NAN], [9, -0.0]])
    assert_array_equal(encoded(rows, categories=categories), [[9, 2], [9, NAN], [9, NAN], [9, 3]])
    assert rows[0, 1] == -3
    ids = {"x": [0.5] * 3, "id": [2**60, 2**60 + 1, None]}
    lists = [[0.5, 2**60], [0.5, 2**60 + 1], [0.5, NAN]]
    objects = pd.DataFrame(ids, dtype=object), np.array(lists, dtype=object)
    for rows in pl.DataFrame(ids), pa.table(ids), lists, *objects:
        assert_array_equal(encoded(rows, categories=categories)[:, 1], [1, 0, NAN])


def test_a_frames_own_codes():
    order = ["b", "a"]
    for rows in (
        pd.DataFrame({"c": pd.Categorical(["a", None, "b"], order)}),
        pl.DataFrame({"c": ["a", None, "b"]}, {"c": pl.Enum(order)}),
    ):
        assert_array_equal(encoded(rows, uses_frame_codes=(0,))[:, 0], [1, NAN, 0])
    with pytest.raises(InputTypeError, match="stores no category names"):
        encoded(pl.DataFrame({"c": ["a"]}, {"c": pl.Categorical}), uses_frame_codes=(0,))


@pytest.mark.parametrize("lengths", [(2, 2), (3, 3)])
def test_labels_that_were_stored_cut_short(lengths):
    fields = {"uses_frame_codes": (0,), "cut_labels": {0: CutLabels(lengths, "éa")}}
    rows = pd.DataFrame({"c": pd.Categorical(["öb"], ["éa", "öb"])})
    assert encoded(rows, **fields).tolist() == [[1]]
    for other in rows.astype(str), pd.DataFrame({"c": pd.Categorical(["öb"], ["öb", "éa"])}):
        with pytest.raises(InputError, match="cut short"):
            encoded(other, **fields)


def test_labels_for_a_model_that_stores_none():
    with pytest.raises(InputError, match="stores no category names"):
        encoded([["a"]], categories={0: Categories((), "labelled", "error")})


def test_a_category_column_of_numbers_in_a_numeric_feature():
    rows = pd.DataFrame({"n": [20, None, 10]}, dtype="category")
    assert_array_equal(encoded(rows)[:, 0], [20, NAN, 10])
    with pytest.raises(InputTypeError, match="'n' has a category dtype"):
        encoded(rows, allows_category_as_number=False)


def test_unplaced_categories_go_to_the_category_columns_in_turn():
    unplaced = (COLOURS, SIZES)
    frame = pd.DataFrame({"x": [7], "colour": ["blue"], "size": pd.Categorical([10])})
    assert encoded(frame, unplaced_categories=unplaced).tolist() == [[7, 2, 1]]
    codes = encoded([[7, 2, 1]], unplaced_categories=unplaced, numbers_are_codes=True)
    assert codes.tolist() == [[7, 2, 1]]
    for rows in frame.astype({"size": int}), frame.assign(colour=0, size=10), [[7, 2, 1]]:
        with pytest.raises(InputTypeError, match="trained on 2 category columns"):
            encoded(rows, unplaced_categories=unplaced)


def test_catboost_hashes():
    hashes = catboost_hashes(["a", 7]).tolist()
    categories = {1: Categories(tuple(hashes), "catboost_hash", "other")}
    rows = [[0.5, "7"], [0.5, "a"], [0.5, 7], [0.5, "new"]]
    assert encoded(rows, categories=categories)[:, 1].tolist() == [1, 0, 1, 2]
    assert column_hashes(as_table(rows).rows(0, 2), 1).tolist() == hashes[::-1]
    assert encoded([[0.5, 7]], categories=categories).tolist() == [[0.5, 1]]
    for label in None, NAN, 1.5:
        with pytest.raises(InputError, match="column 1"):
            encoded([[0.5, "a"], [0.5, label]], categories=categories)


def test_large_integers_are_rounded_once():
    tricky = 2**60 + 2**36 + 1
    once = np.array([tricky]).astype(np.float32)[0]
    assert once != np.float32(float(tricky))
    columns = {"n": [tricky, None], "x": [0.5, 0.5]}
    for rows in (
        np.array([[tricky]]),
        pd.DataFrame({"n": [tricky], "x": [0.5]}),
        pd.DataFrame({"n": pd.array([tricky, None])}),
        pl.DataFrame(columns),
        pa.table(columns),
    ):
        assert np.float32(encoded(rows, precision="float32")[0, 0]) == once


def test_sparse_rows():
    rows = sparse.csr_array(([0, 5], [0, 1], [0, 1, 2]), shape=(2, 2))
    assert encoded(rows).absent == 0
    missing = encoded(rows, absent="missing")
    assert np.isnan(missing.absent)
    assert missing.values.tolist() == [0, 5]
    coded = encoded(rows, categories={1: Categories((5, 0), "all", "missing")})
    assert sparse.csr_array(coded[:3]).toarray().tolist() == [[0, 1], [0, 0]]
    with pytest.raises(InputTypeError, match="no sparse rows"):
        encoded(rows, absent="error")
    with pytest.raises(InputTypeError, match="complex"):
        encoded(rows.astype(complex))


@pytest.mark.parametrize("make", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
def test_values_that_the_library_refuses(make):
    def rows(value):
        return make(np.array([[0, 1, 2], [0, 0, 0], [NAN, 0, value]]))

    with pytest.raises(InputError, match=r"column .?0.? holds nan in row 2"):
        encoded(rows(1), allows_nan=False)
    with pytest.raises(InputError, match=r"column .?2.? holds -inf in row 2"):
        encoded(rows(-np.inf), allows_infinity=False)
    with pytest.raises(InputError, match=r"holds 1e\+39 .* float32"):
        encoded(rows(1e39), allows_infinity=False, precision="float32")
    encoded(rows(1e39), allows_infinity=False)
    encoded(rows(3.4028235e38), allows_infinity=False, precision="float32")


def test_a_derivation_does_the_encoding():
    class Doubling(SimpleNamespace):
        def __call__(self, table):
            return np.tile(table.to_numpy(), 2)

    fields = {"derivation": Doubling(description="a doubling"), "categories": {0: SIZES}}
    assert encoded(pd.DataFrame({"a": [3]}), **fields).tolist() == [[3, 3]]
    with pytest.raises(InputError, match="made by a doubling, column 0 holds nan"):
        encoded([[NAN]], allows_nan=False, **fields)


def test_json_round_trip():
    labels = ("é\n", "1", 2**70, 2.0, 0.1, True, -np.inf, NAN, None)
    schema = Schema(
        n_features=2,
        names=("a", "b"),
        categories={1: Categories(labels, "all", "other")},
        unplaced_categories=(SIZES,),
        uses_frame_codes=(0,),
        cut_labels={0: CutLabels((1, 2), "é")},
        absent="missing",
        precision="float32",
        spaces_as_underscores=True,
        allows_nan=False,
        allows_infinity=False,
        allows_category_as_number=False,
    )
    text = json.dumps(schema.to_json(), allow_nan=False)
    assert repr(Schema.from_json(json.loads(text))) == repr(schema)
    from_numpy = Categories((np.int8(1), np.str_("a")), "all", "error").to_json()
    assert json.dumps(from_numpy["values"]) == '[1, "a"]'


def test_the_saved_form_and_its_defaults_are_stable():
    assert Schema.from_json({"n_features": 1}).to_json() == {
        "n_features": 1,
        "names": None,
        "categories": {},
        "unplaced_categories": [],
        "uses_frame_codes": [],
        "cut_labels": {},
        "absent": "zero",
        "precision": "float64",
        "allows_nan": True,
        "allows_infinity": True,
        "allows_category_as_number": True,
        "spaces_as_underscores": False,
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"absent": "mean"}, "absent='mean'"),
        ({"scaling": 2}, "scaling=2"),
        ({"names": ["a", "b"]}, "2 names for 1"),
        ({"uses_frame_codes": [4]}, "feature 4"),
    ],
)
def test_unknown_saved_settings_are_refused(fields, message):
    with pytest.raises(ModelError, match=message):
        Schema.from_json({"n_features": 1, **fields})


def test_labels_that_json_cannot_hold_are_refused():
    with pytest.raises(UnsupportedModelError, match="Interval"):
        Categories((pd.Interval(0, 1),), "all", "missing").to_json()

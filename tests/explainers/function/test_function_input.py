"""A function gets tables like its background, whatever the explained rows are."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import vecshap
from support.checks import assert_close
from support.functions import Recorded, network, normal, true_values

PEOPLE = pd.DataFrame(
    {
        "age": np.array([30, 41, 52, 41, 23], np.int16),
        "pay": np.array([1.5, np.nan, 3, 2, np.nan], np.float32),
        "town": ["a", "b", None, "b", "c"],
        "grade": pd.Categorical(["lo", "hi", "lo", None, "mid"], ["mid", "lo", "hi"]),
        "owns": [True, False, True, True, False],
        "id": 2**60 + np.arange(5),
        "since": pd.to_datetime(["2020-01-01", "2021-01-01", None, "2020-01-01", "2024-01-01"]),
    }
)
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


def features(rows):
    frame = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
    columns = [
        frame["age"] / 50,
        frame["pay"].fillna(-1),
        (frame["town"] == "b") + 2 * frame["town"].isna(),
        (frame["grade"] == "lo") + 2 * frame["grade"].isna() + 3 * (frame["grade"] == "new"),
        frame["owns"],
        frame["id"] % 7,
        frame["since"].dt.year.fillna(2019) - 2020,
    ]
    return np.array(columns, dtype=float).T


def score(rows):
    return network(7)(features(rows))


def schema_of(rows):
    if isinstance(rows, pd.DataFrame):
        return list(rows.dtypes.items()), rows["grade"].cat.categories.tolist()
    return rows.schema


@pytest.mark.parametrize("trained_on", LIBRARIES)
@pytest.mark.parametrize("given_as", LIBRARIES)
def test_frames_keep_their_library_names_and_dtypes(trained_on, given_as):
    background, function = LIBRARIES[trained_on](PEOPLE[:3]), Recorded(score)
    rows = PEOPLE[2:].iloc[:, ::-1].assign(unused=0)
    rows["grade"] = rows["grade"].cat.reorder_categories(["hi", "mid", "lo"])
    result = vecshap.ExactExplainer(function, background)(LIBRARIES[given_as](rows))
    for call in function.calls:
        assert type(call) is type(background)
        assert schema_of(call) == schema_of(background)
    truth = true_values(network(7), features(PEOPLE[2:]), features(PEOPLE[:3]))
    assert result.feature_names == list(rows.columns)
    assert_close(result.values, np.pad(truth[:, ::-1], ((0, 0), (0, 1))), 1)


@pytest.mark.parametrize("trained_on", LIBRARIES)
@pytest.mark.parametrize(
    "form", [lambda f: f.iloc[0], lambda f: f.to_numpy(), lambda f: f.to_numpy().tolist()]
)
def test_loose_rows_are_given_the_backgrounds_dtypes(trained_on, form):
    background, function = LIBRARIES[trained_on](PEOPLE[:3]), Recorded(score)
    explainer = vecshap.ExactExplainer(function, background)
    values = explainer.shap_values(form(PEOPLE[3:4]))
    assert all(schema_of(call) == schema_of(background) for call in function.calls)
    assert_close(values.ravel(), explainer.shap_values(PEOPLE[3:4])[0], 1)


@pytest.mark.parametrize(
    "trained_on",
    [*LIBRARIES.values(), lambda f: pl.from_pandas(f).cast({"grade": pl.Enum(["lo", "hi"])})],
)
def test_values_that_do_not_fit_a_dtype_are_kept(trained_on):
    rows = PEOPLE[3:].assign(age=[40.5, 1e6], grade=["new", "lo"], pay=[0.1, 0.2], owns=[0.5, 1])
    values = vecshap.ExactExplainer(score, trained_on(PEOPLE[:3])).shap_values(rows)
    assert_close(values, true_values(network(7), features(rows), features(PEOPLE[:3])), 1)


def test_a_new_category_does_not_move_the_codes_of_the_others():
    function = Recorded(score)
    vecshap.ExactExplainer(function, PEOPLE)(PEOPLE[:1].assign(grade="a new one"))
    assert list(function.calls[-1]["grade"].cat.categories) == ["mid", "lo", "hi", "a new one"]


def test_pandas_own_dtypes_and_labels_survive():
    background = pd.DataFrame(
        {
            0: pd.array([1, None], "Int32"),
            ("a", 1): pd.Series(["x", None], dtype=object),
            "when": pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True),
            "lists": [[1], [2, 3]],
        }
    )
    function = Recorded(lambda f: f[0].isna() * f["lists"].map(len))
    values = vecshap.ExactExplainer(function, background[:1]).shap_values(background[1:])
    assert all(call.dtypes.equals(background.dtypes) for call in function.calls)
    assert set(function.calls[-1]["a", 1]) == {"x", None}
    assert values.tolist() == [pytest.approx([1.5, 0, 0, 0.5])]


@pytest.mark.parametrize("library", LIBRARIES.values())
def test_equal_labels_and_gaps_cost_nothing(library):
    function = Recorded(score)
    explainer = vecshap.ExactExplainer(function, library(PEOPLE[1:2]))
    function.calls.clear()
    explainer(library(PEOPLE[1:2].assign(town="c", owns=True)))
    assert function.n_rows == 1 + 2


@pytest.mark.parametrize("library", LIBRARIES.values())
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (PEOPLE.assign(grade=1), "'grade' holds 1, but in the background it holds text"),
        (PEOPLE.assign(age="old"), "'age' holds 'old', but in the background it holds numbers"),
        (PEOPLE.drop(columns="pay"), "lack column 'pay'"),
    ],
)
def test_rows_of_another_kind_are_refused(library, rows, message):
    with pytest.raises(vecshap.VecshapError, match=message):
        vecshap.ExactExplainer(score, library(PEOPLE))(rows)


@pytest.mark.parametrize(
    ("dtype", "row", "seen"),
    [
        (np.float32, [1.0, 2.0], np.float32),
        (np.float32, [0.1, 2.0], np.float64),
        (np.float16, [1, 2], np.float16),
        (np.longdouble, [1, 2], np.longdouble),
        (">f8", [1, 2], np.float64),
        (np.uint8, [1.0, 2.0], np.uint8),
        (np.uint8, [-1, 300], np.int64),
        (np.int64, [0.5, 2], np.float64),
        (bool, [1, 1], bool),
        (object, [1, 2], object),
    ],
)
def test_arrays_keep_their_dtype_unless_it_would_change_a_value(dtype, row, seen):
    function = Recorded(lambda X: X.astype(float).prod(axis=1))
    values = vecshap.ExactExplainer(function, np.zeros((1, 2), dtype)).shap_values(row)
    assert function.calls[-1].dtype == seen
    assert_close(values, np.full(2, row[0] * row[1] / 2), 1)


@pytest.mark.parametrize("dtype", [str, object])
def test_arrays_of_text(dtype):
    def letters(X):
        return [len("".join(row)) for row in X]

    explainer = vecshap.ExactExplainer(letters, np.array([["a", "b", "c"]], dtype))
    assert_close(explainer.shap_values(np.array(["long", "b", ""], dtype)), [3, 0, -1], 1)


def test_an_array_background_turns_frames_into_arrays_and_refuses_text():
    function, X = Recorded(network(3)), normal(4, 3)
    explainer, frame = vecshap.ExactExplainer(function, X), pd.DataFrame(X, columns=list("abc"))
    assert explainer(frame).feature_names == list("abc")
    assert {type(call) for call in function.calls} == {np.ndarray}
    with pytest.raises(vecshap.VecshapError, match="'b'"):
        explainer(frame.assign(b="text"))


@pytest.mark.parametrize("trained_on", [sparse.csr_matrix, sparse.csc_array, np.asarray])
@pytest.mark.parametrize("given_as", [sparse.coo_matrix, sparse.csr_array, np.asarray])
def test_sparse_rows(trained_on, given_as):
    X = np.maximum(normal(9, 6), 0).round()
    X[[0, 4]] = 0
    function = Recorded(lambda X: network(6)(X))
    background, groups = trained_on(X[:4]), {"pair": [1, 4]}
    values = vecshap.ExactExplainer(function, background, groups=groups).shap_values(
        given_as(X[4:])
    )
    kind = type(background.tocsr() if sparse.issparse(background) else background)
    assert {type(call) for call in function.calls} == {kind}
    assert_close(values, vecshap.ExactExplainer(function, X[:4], groups=groups)(X[4:]).values, 1)


def test_a_stored_zero_differs_from_an_absent_entry():
    row = sparse.csr_array(([0.0, 2.0], [0, 2], [0, 2]), shape=(1, 3))
    explainer = vecshap.ExactExplainer(lambda X: np.diff(X.indptr), sparse.csr_array((1, 3)))
    assert_close(explainer.shap_values(row), [[1, 0, 1]], 1)


def test_wide_sparse_rows_cost_only_their_entries():
    random = np.random.default_rng(0)
    cells = np.arange(6).repeat(20), random.integers(200_000, size=120)
    X, w = sparse.csr_array((np.ones(120), cells), shape=(6, 200_000)), normal(1, 200_000)[0]
    function = Recorded(lambda X: X @ w)
    values = vecshap.KernelExplainer(function, X[:4]).shap_values(X[4:])
    assert max(np.diff(call.indptr).max() for call in function.calls) <= 40
    assert_close(values, (X[4:].toarray() - X[:4].mean(axis=0)) * w, 10)


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        sparse.csr_matrix,
        lambda X: pa.table(list(X.T), names=["a", "b"]),
    ],
)
def test_sample_keeps_the_kind_of_table(form):
    def first_column(rows):
        rows = rows.toarray() if sparse.issparse(rows) else rows
        return np.asarray(rows.to_pandas() if isinstance(rows, pa.Table) else rows)[:, 0].tolist()

    table = form(np.arange(400).reshape(200, 2))
    taken = vecshap.sample(table, 50)
    assert type(taken) is type(table)
    assert first_column(taken) == sorted(set(first_column(taken)))
    assert first_column(taken) == (2 * vecshap.sample(np.arange(200), 50)).tolist()
    assert first_column(taken) != first_column(vecshap.sample(table, 50, random_state=1))
    assert len(first_column(vecshap.sample(table))) == 100
    assert vecshap.sample(table, 200) is table


def test_sample_names_bad_arguments():
    with pytest.raises(vecshap.InputError, match="nsamples is 0"):
        vecshap.sample(PEOPLE, 0)
    with pytest.raises(vecshap.InputError, match="random_state is 'x'"):
        vecshap.sample(PEOPLE, 2, "x")

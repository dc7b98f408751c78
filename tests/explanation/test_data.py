"""`data` is what was explained, and a group is never a missing value."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.tree import DecisionTreeRegressor

import vecshap
from vecshap._explanation.arrow_columns import result_columns
from vecshap._explanation.tables import dense

NAMES = ["width", "height", "age"]
ROWS = np.array([[3, 4, 30], [0, 2.5, 40], [5, 0, 50]])
SIZE = {"size": ["width", "height"]}
TEXTS = ["width = 3, height = 4", "width = 0, height = 2.5", "width = 5, height = 0"]

# Each shares the memory of a column-major buffer.
VIEWS = {
    "array": lambda buffer: buffer,
    "pandas": lambda buffer: pd.DataFrame(buffer, columns=NAMES, copy=False),
    "polars": lambda buffer: pl.DataFrame(dict(zip(NAMES, buffer.T, strict=True))),
    "arrow": lambda buffer: pa.table(list(buffer.T), NAMES),
}


def linear(**options):
    return vecshap.LinearExplainer(([1, 1, 0.01], 0), [[0, 0, 0]], feature_names=NAMES, **options)


@pytest.mark.parametrize("n_repeats", [1, 10_000])
@pytest.mark.parametrize("groups", [None, SIZE])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_editing_the_rows_changes_no_result(view, groups, n_repeats):
    buffer = np.asfortranarray(np.tile(ROWS, (n_repeats, 1)))
    e = linear(groups=groups)(view(buffer))
    before = e[:3].top_reasons()
    buffer[:] = -1
    pd.testing.assert_frame_equal(e[:3].top_reasons(), before)


def test_a_reused_buffer_index_and_id_are_kept_as_they_were():
    buffer, ids = np.empty((1, 3)), np.empty(1, np.int64)

    def batches():
        for row in range(3):
            buffer[:], ids[:] = ROWS[row], 2**60 + row
            columns = {"id": ids, **dict(zip(NAMES, buffer.T, strict=True))}
            yield pd.DataFrame(columns, pd.Index(ids, copy=False), copy=False)

    frame = pd.concat(
        e.to_frame(keep=["id", "age"]) for e in list(linear().iter_explain(batches()))
    )
    assert frame.index.tolist() == frame["id"].tolist() == [2**60 + row for row in range(3)]
    assert frame["age"].tolist() == [30, 40, 50]


@pytest.mark.parametrize("groups", [None, SIZE])
def test_sparse_rows_are_copied_and_stay_sparse(groups):
    rows = scipy.sparse.csr_array(ROWS)
    e = linear(groups=groups)(rows)
    rows.data[:] = -1
    assert scipy.sparse.issparse(e.data)
    assert e.top_reasons(1)["value"].tolist() == (TEXTS if groups else [4, 2.5, 5])


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("kind", ["tree", "linear", "function"])
def test_editing_the_background_changes_no_result(kind, view):
    model = {
        "tree": DecisionTreeRegressor(random_state=0).fit(ROWS, [1, 2, 4]),
        "linear": ([1, 2, 3], 0),
        "function": lambda rows: sum(np.asarray(rows).T ** 2),
    }[kind]
    buffer = np.asfortranarray(ROWS)
    expected = vecshap.Explainer(model, ROWS).shap_values(ROWS)
    explainer = vecshap.Explainer(model, view(buffer))
    buffer[:] = -1
    np.testing.assert_array_equal(explainer.shap_values(ROWS), expected)


def test_a_group_lists_its_members_in_every_table():
    e = linear(groups=SIZE)(ROWS)
    assert e.top_reasons(2)["value"].tolist()[:2] == [TEXTS[0], "30"]
    assert e[[2, 0], ::-1].top_reasons(1)["value"].tolist() == [TEXTS[2], TEXTS[0]]
    assert e[1].top_reasons(1)["value"].tolist() == e[1, "size"].top_reasons()["value"].tolist()
    assert linear(groups=SIZE)(ROWS[1]).top_reasons(1)["value"].tolist() == TEXTS[1:2]
    assert e.to_frame(keep="size")["size"].tolist() == TEXTS
    assert e.to_frame(long=True)["value"].tolist()[::2] == TEXTS
    pairs = linear(groups=SIZE)(ROWS, interactions=True)
    assert pairs.top_reasons(1)["value"].tolist() == TEXTS
    for part in (e, e[:0]):  # A cluster takes the result's types from a batch of no rows.
        column = dict(result_columns(part, 1, "up", are_numbers=True))["reason_1_value"]
        assert (column.type, column.to_pylist()) == (pa.string(), TEXTS[: len(part)])


def test_shap_is_given_the_members_to_show():
    pytest.importorskip("shap")
    assert linear(groups=SIZE)(ROWS)[0].to_shap().display_data.tolist() == [TEXTS[0], 30]


def test_a_large_group_is_counted_and_a_group_of_one_is_its_column():
    groups = {"words": range(1, 30), "first": [0]}
    rows = scipy.sparse.csr_array(np.full((1, 30), 2.0))
    e = vecshap.LinearExplainer((np.ones(30), 0), np.zeros((1, 30)), groups=groups)(rows)
    assert e.top_reasons()["value"].tolist() == ["29 features", "2"]
    assert dense(e.data)[0, 0] == 2


def test_a_group_may_be_renamed_or_given_values_to_show():
    e = linear(groups=SIZE)(ROWS)
    e.feature_names = ["Size", "Age"]
    assert e.top_reasons(1)["value"].tolist() == TEXTS
    e.display_data = [["big", 1], ["flat", 2], ["thin", 3]]
    assert e.top_reasons(1)["value"].tolist() == ["big", "flat", "thin"]
    e.display_data, e.data = None, ROWS[:, [0, 2]]
    assert e.top_reasons(1)["value"].tolist() == [3, 0, 5]

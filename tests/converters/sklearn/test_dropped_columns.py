"""A column that a ColumnTransformer drops is like any other that the model lacks."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import vecshap
from support.models.sklearn import assert_close, numbers, total

X, Y = numbers()
FRAME = pd.DataFrame(X, columns=list("abcd"))
FRAME.insert(1, "id", np.arange(len(X)))
ROWS = FRAME[5:9]


def keep(*columns):
    return make_column_transformer((StandardScaler(), list(columns)))


def trees(step):
    return make_pipeline(step, DecisionTreeRegressor(max_depth=5, random_state=0))


MODELS = {
    "by name": trees(keep(*"abcd")),
    "by position": trees(keep(4, 0, 2, 3)),
    "remainder": trees(make_column_transformer(("drop", ["id"]), remainder="passthrough")),
    "union": trees(make_union(keep(*"ab"), keep(*"cd"))),
    "search": GridSearchCV(trees(keep(*"abcd")), {}, cv=2),
    "committee": VotingRegressor([("x", trees(keep(*"ab"))), ("y", trees(keep(*"bcd")))]),
    "called": make_pipeline(keep(4, 0, 2, 3), Ridge()),
    "stacked": StackingRegressor([("x", trees(keep(*"abcd")))], cv=2),
    "wrapped": TransformedTargetRegressor(trees(keep(*"abcd"))),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_is_unused_and_not_required(name):
    model = MODELS[name].fit(FRAME, Y)
    explainer = pickle.loads(pickle.dumps(vecshap.Explainer(model, FRAME[:5].drop(columns="id"))))
    whole = explainer(ROWS)
    assert_close(total(whole), model.predict(ROWS))
    by_calling = vecshap.ExactExplainer(lambda rows: model.predict(rows), FRAME[:5])
    assert_close(whole.values, by_calling.shap_values(ROWS))
    for rows in (ROWS, ROWS.to_numpy(), ROWS.to_numpy().tolist(), pl.from_pandas(ROWS)):
        result = explainer(rows)
        assert (result.feature_names, result.unused_features) == (list(FRAME), {"id"})
        assert_close(result.values, whole.values)
    without = ROWS[list("dcba")]
    for rows in (without, pl.from_pandas(without), pa.table(without.to_dict("list"))):
        assert_close(explainer.shap_values(rows), whole.values[:, [4, 3, 2, 0]])
    reversed_rows = explainer(list(ROWS.iloc[:, ::-1].itertuples(index=False)))
    assert reversed_rows.unused_features == {"id"}
    assert_close(reversed_rows.values, whole.values[:, ::-1])


def test_names_and_positions_still_count_the_training_columns():
    model = MODELS["by name"].fit(FRAME, Y)
    explainer = vecshap.TreeExplainer(model, feature_names=list("AIBCD"), groups={"g": [2, 4]})
    assert explainer(ROWS).feature_names == ["A", "id", "g", "C"]


def test_a_column_that_any_member_reads_is_required():
    members = [("x", trees(keep(*"abcd"))), ("y", trees(keep("id")))]
    explainer = vecshap.TreeExplainer(VotingRegressor(members).fit(FRAME, Y))
    with pytest.raises(vecshap.InputError, match="lack column 'id'"):
        explainer(ROWS.drop(columns="id"))


@pytest.mark.parametrize("members", [["a", "id", "b"], [0, 1, 2]])
def test_a_group_may_name_a_dropped_column(members):
    model = MODELS["by name"].fit(FRAME, Y)
    expected = vecshap.TreeExplainer(model, groups={"g": ["a", "b"]}).shap_values(ROWS)
    values = vecshap.TreeExplainer(model, groups={"g": members}).shap_values(ROWS)
    np.testing.assert_array_equal(values, expected)

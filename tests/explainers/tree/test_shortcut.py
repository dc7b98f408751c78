"""A small array goes straight to the core, which no caller may be able to tell."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from support.checks import assert_close
from support.random_trees import as_ensemble, random_rows, random_tree
from vecshap import InputError, TreeExplainer

RANDOM = np.random.default_rng(5)
TREES = [random_tree(RANDOM, 3, 5, stop=0.1) for _ in range(4)]
MODEL = as_ensemble(TREES, 3, link="logistic")
ROWS = random_rows(RANDOM, 6, 3)
X = RANDOM.choice([10.0, 20.0, 30.0], (200, 3))
Y = (X[:, 0] == 20) + X[:, 1] * X[:, 2] / 400
FINITE_ONLY = GradientBoostingRegressor(n_estimators=3, random_state=0).fit(X, Y)
FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


def assert_same_as_a_call(explainer, rows):
    assert_close(explainer.shap_values(rows), explainer(rows).values, 1)


def unaligned(rows):
    records = np.zeros(rows.shape, [("flag", "u1"), ("number", "f8")])
    records["number"] = rows
    return records["number"]


LAYOUTS = {
    "by rows": (ROWS, True),
    "by columns": (np.asfortranarray(ROWS, "f4"), True),
    "backward": (ROWS[::-2, ::-1], True),
    "one row": (ROWS.T.copy()[:, 0], True),
    "no rows": (ROWS[:0], True),
    "unaligned": (unaligned(ROWS), False),
    "big-endian": (ROWS.astype(">f8"), False),
    "integers": (np.arange(6).reshape(2, 3), False),
    "long enough for progress": (np.tile(ROWS, (20_000, 1)), False),
}


@pytest.mark.parametrize(("rows", "is_taken"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout(rows, is_taken):
    explainer = TreeExplainer(MODEL)
    assert (explainer._solver.solve_at_once(rows, False, True) is not None) == is_taken
    assert_same_as_a_call(explainer, rows)
    matrices = explainer(rows, interactions=True).values
    assert_close(explainer.shap_interaction_values(rows), matrices, 1)


def test_masked_values_are_missing():
    explainer = TreeExplainer(MODEL)
    masked = np.ma.masked_array(ROWS, ROWS > 0)
    assert_close(explainer.shap_values(masked), explainer.shap_values(masked.filled(np.nan)), 1)


@pytest.mark.parametrize(
    "options",
    [
        {"data": ROWS, "model_output": "probability"},
        {"data": ROWS, "model_output": "predict_proba"},
        {"groups": {"last": [2], "first": [0]}},
        {"groups": {"ends": [2, 0]}},
    ],
)
def test_values_that_are_rearranged(options):
    assert_same_as_a_call(TreeExplainer(MODEL, **options), ROWS)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_iter=3, categorical_features=[0]),
        make_pipeline(StandardScaler(), GradientBoostingRegressor(n_estimators=3, random_state=0)),
    ],
    ids=["categories", "pipeline"],
)
def test_rows_that_need_encoding(model):
    explainer = TreeExplainer(model.fit(X, Y))
    totals = explainer.shap_values(X[:9]).sum(axis=1) + explainer.expected_value
    assert_close(totals, model.predict(X[:9]), 1)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, FLOAT32_OVERFLOW, -FLOAT32_OVERFLOW])
def test_numbers_that_the_library_refuses(value, order):
    rows = np.array(X[:4], order=order)
    rows[3, 2] = value
    with pytest.raises(InputError, match=r"column 2 holds .* in row 3"):
        TreeExplainer(FINITE_ONLY).shap_values(rows)


def test_the_greatest_number_that_the_library_takes():
    assert_same_as_a_call(TreeExplainer(FINITE_ONLY), np.full(3, np.nextafter(FLOAT32_OVERFLOW, 0)))


@pytest.mark.parametrize("n_columns", [2, 4])
def test_a_wrong_width(n_columns):
    with pytest.raises(InputError, match=f"{n_columns} columns, but the model has 3"):
        TreeExplainer(MODEL).shap_values(np.zeros((2, n_columns)))

"""Each objective's base score, link and labels."""

import numpy as np
import pytest
import xgboost as xgb

import vecshap
from support.checks import assert_explains
from support.models.xgboost import (
    IGNORE_DEPRECATION,
    RELEASE,
    SMALL,
    TOLERANCE,
    assert_close,
    margin,
    numeric_data,
    total,
)
from vecshap import TreeExplainer
from vecshap._converters import convert

pytestmark = IGNORE_DEPRECATION

X, y = numeric_data()
ROWS, BACKGROUND = X[:8], X[20:30]
BINARY, THREE_CLASSES, POSITIVE = (y > 1).astype(int), np.digitize(y, [-1, 2]), np.exp(y / 4)

# Target, further parameters, and whether `predict` is a link of the margin that vecshap has.
OBJECTIVES = {
    "reg:squarederror": (y, {}, True),
    "reg:squaredlogerror": (POSITIVE, {}, True),
    "reg:squaredlog1perror": (POSITIVE, {}, True),
    "reg:pseudohubererror": (y, {}, True),
    "reg:absoluteerror": (y, {}, True),
    "reg:quantileerror": (y, {"quantile_alpha": 0.8}, True),
    "reg:quantileerror several": (y, {"quantile_alpha": np.array([0.45, 0.5, 0.55])}, False),
    "reg:expectileerror": (y, {"expectile_alpha": 0.8}, True),
    "reg:expectileerror several": (y, {"expectile_alpha": np.array([0.2, 0.5, 0.9])}, False),
    "reg:normal": (y, {}, True),
    "reg:logistic": (POSITIVE / POSITIVE.max(), {}, True),
    "reg:gamma": (POSITIVE, {}, True),
    "reg:tweedie": (POSITIVE, {}, True),
    "count:poisson": (POSITIVE.round(), {}, True),
    "survival:cox": (POSITIVE, {}, True),
    "survival:aft": (POSITIVE, {}, True),
    "binary:logistic": (BINARY, {}, True),
    "binary:logitraw": (BINARY, {}, False),
    "binary:hinge": (BINARY, {}, False),
    "multi:softprob": (THREE_CLASSES, {"num_class": 3}, True),
    "multi:softmax": (THREE_CLASSES, {"num_class": 3}, False),
    "rank:pairwise": (THREE_CLASSES, {}, True),
    "rank:ndcg": (THREE_CLASSES, {}, True),
    "rank:map": (BINARY, {}, True),
}
SINCE = {"reg:expectileerror": (3, 3), "reg:normal": (3, 5), "reg:squaredlog1perror": (3, 5)}


def train(case, **more):
    objective = case.split()[0]
    if SINCE.get(objective, RELEASE) > RELEASE:
        pytest.skip(f"XGBoost {xgb.__version__} has no {objective}")
    target, parameters, _ = OBJECTIVES[case]
    matrix = xgb.DMatrix(X, target, label_lower_bound=target, label_upper_bound=target)
    parameters = {"objective": objective, "max_depth": 3, "nthread": 1, **parameters, **more}
    return xgb.train(parameters, matrix, 3)


@pytest.mark.parametrize("start", [{}, {"base_score": 0.3}], ids=["estimated", "given"])
@pytest.mark.parametrize("case", OBJECTIVES)
def test_values_sum_to_the_margin(case, start):
    booster = train(case, **start)
    assert_explains(booster, ROWS, margin(booster, ROWS), tolerance=TOLERANCE)


@pytest.mark.parametrize("base_score", [1e-9, 1 - 1e-4, 1 - 2e-7])
@pytest.mark.parametrize(
    "case",
    [
        "binary:logistic",
        "count:poisson",
        "reg:gamma",
        "reg:tweedie",
        "survival:cox",
        "survival:aft",
    ],
)
def test_extreme_base_scores_are_clipped_and_rounded_as_xgboost_does(case, base_score):
    booster = train(case, base_score=base_score, max_delta_step=1)
    assert_close(total(TreeExplainer(booster)(ROWS)), margin(booster, ROWS))


@pytest.mark.parametrize("case", [case for case in OBJECTIVES if OBJECTIVES[case][2]])
def test_responses_sum_to_predict(case):
    booster = train(case)
    explanation = TreeExplainer(booster, BACKGROUND, model_output="response")(ROWS)
    assert_close(total(explanation), booster.inplace_predict(ROWS))


@pytest.mark.parametrize(
    "case", ["binary:hinge", "reg:quantileerror several", "reg:expectileerror several"]
)
def test_a_prediction_that_is_no_link_of_the_margin_is_refused(case):
    booster = train(case)
    with pytest.raises(vecshap.VecshapError, match="only its raw output"):
        TreeExplainer(booster, BACKGROUND, model_output="response")


@pytest.mark.parametrize(
    ("target", "parameters"),
    [
        (BINARY, {}),
        (BINARY, {"objective": "reg:logistic"}),
        (BINARY, {"objective": "multi:softprob", "num_class": 2}),
        (THREE_CLASSES, {}),
        (THREE_CLASSES, {"objective": "multi:softmax"}),
        (THREE_CLASSES, {"multi_strategy": "multi_output_tree"}),
        (np.column_stack([BINARY, X[:, 3] > 0]), {}),
    ],
)
def test_probabilities_sum_to_predict_proba(target, parameters):
    model = xgb.XGBClassifier(**SMALL, **parameters).fit(X, target)
    expected = model.predict_proba(ROWS)
    assert_close(total(TreeExplainer(model, BACKGROUND, "predict_proba")(ROWS)), expected)
    one_output = margin(model, ROWS).ndim == 1
    explanation = TreeExplainer(model, BACKGROUND, "probability")(ROWS)
    assert_close(total(explanation), expected[:, 1] if one_output else expected)


def test_raw_logits_have_probabilities():
    booster = train("binary:logitraw")
    explanation = TreeExplainer(booster, BACKGROUND, "probability")(ROWS)
    assert_close(total(explanation), 1 / (1 + np.exp(-booster.inplace_predict(ROWS))))


@pytest.mark.parametrize(
    ("case", "classes", "output_names", "units"),
    [
        ("reg:squarederror", None, None, "model output"),
        ("reg:logistic", None, None, "log-odds"),
        ("binary:logistic", (0, 1), None, "log-odds"),
        ("multi:softmax", (0, 1, 2), (0, 1, 2), "logit"),
        ("reg:normal", None, ("mean", "log variance"), "model output"),
    ],
)
def test_labels(case, classes, output_names, units):
    conversion = convert(train(case))
    assert (conversion.classes, conversion.output_names) == (classes, output_names)
    assert conversion.units == units


def test_a_wrapper_names_its_classes():
    class Labelled(xgb.XGBClassifier):
        classes_ = np.array(["low", "mid", "high"])

    model = xgb.XGBClassifier(**SMALL).fit(X, THREE_CLASSES)
    model.__class__ = Labelled
    assert list(TreeExplainer(model)(ROWS).output_names) == ["low", "mid", "high"]


def test_a_custom_objective_is_not_taken_for_least_squares():
    def quartic(target, predicted):
        return (predicted - target) ** 3, 3 * (predicted - target) ** 2

    model = xgb.XGBRegressor(**SMALL, objective=quartic).fit(X, y)
    assert convert(model).arrays.link == "identity"
    assert_explains(model, ROWS, model.predict(ROWS), tolerance=TOLERANCE)

"""A binary model's one output names its class, and trees explain either class."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from matplotlib.text import Text
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from xgboost import XGBClassifier

import vecshap
from support.checks import assert_close
from support.drawn import closed_figures, texts  # noqa: F401
from support.functions import normal
from vecshap import ExactExplainer, InputError, TreeExplainer, plots

X = pd.DataFrame(normal(200, 3), columns=list("abc"))
IS_GOOD = X["a"] + X["b"] * X["c"] > -0.5
LABELS = np.where(IS_GOOD, "good", "bad")


@pytest.fixture(scope="module")
def booster():
    return LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, LABELS)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1), LABELS),
        (XGBClassifier(n_estimators=5, n_jobs=1), IS_GOOD.astype(int)),
        (CatBoostClassifier(5, verbose=0, thread_count=1, allow_writing_files=False), LABELS),
        (HistGradientBoostingClassifier(max_iter=5), LABELS),
    ],
)
def test_each_class_adds_up_to_its_own_output(model, y):
    probabilities = model.fit(X, y).predict_proba(X).T
    assert TreeExplainer(model)(X).explained_class == model.classes_[1]
    for label, p in zip(model.classes_, probabilities, strict=True):
        for name, output in (("raw", np.log(p / (1 - p))), ("probability", p)):
            e = TreeExplainer(model, X[:9], name, outputs=str(label))(X)
            assert e.explained_class == label
            assert_close(e.base_values + e.values.sum(axis=1), output, 1, tolerance=1e-5)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_first_class_mirrors_every_result(booster, dtype):
    good, bad = (TreeExplainer(booster, outputs=k, dtype=dtype) for k in (None, "bad"))
    bad, rows = pickle.loads(pickle.dumps(bad)), X.assign(id=1)[["c", "id", "a", "b"]]
    for result in (
        lambda trees: trees.banzhaf_values(rows),
        lambda trees: trees.shap_interaction_values(rows),
        lambda trees: trees.shap_interaction_values(rows, pairs=[("b", "c")]),
        lambda trees: trees(rows, base_margin=X["a"]).base_values,
    ):
        np.testing.assert_array_equal(result(bad), -result(good), strict=True)
    assert bad.top_interactions(rows) == good.top_interactions(rows)
    np.testing.assert_array_equal(bad(rows).rounding_error, good(rows).rounding_error)


def test_both_classes_and_neither(booster):
    e = ExactExplainer(booster, outputs=["good", "bad"])(X)
    assert (e.output_names, e.explained_class) == (["good", "bad"], None)
    assert_close(e.values, TreeExplainer(booster).shap_values(X)[..., None] * [1, -1], 1)
    with pytest.raises(InputError, match="they are 'bad', 'good'"):
        TreeExplainer(booster, outputs="fair")
    assert TreeExplainer(booster, X[:9], "log_loss")(X, LABELS).explained_class is None


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_other_models_name_their_class(model):
    assert vecshap.Explainer(model.fit(X, LABELS), X[:5])(X[:2]).explained_class == "good"
    assert ExactExplainer(model.fit(X, IS_GOOD).predict, X[:5])(X[:2]).explained_class is None


def test_plots_and_the_report_name_the_class(booster, tmp_path):
    e = TreeExplainer(booster)(X)
    for plot, part in ((plots.waterfall, e[0]), (plots.bar, e), (plots.scatter, e[:, "a"])):
        drawn = texts(plot(part, show=False).figure.findobj(Text))
        assert any("(log-odds of good)" in text for text in drawn)
    path = vecshap.report(e, tmp_path / "report.html", n_dependence=0, rows=[], output="good")
    assert ">log-odds of good<" in path.read_text("utf-8")
    with pytest.raises(InputError, match="only one, for 'good'"):
        vecshap.report(e, path, output="bad")
    e.explained_class = 1
    assert plots.bar(e, show=False).get_xlabel().endswith("(log-odds of class 1)")


def test_values_that_are_negated_in_place_no_longer_name_a_class():
    e = vecshap.Explanation(np.ones((2, 3)), explained_class="good")
    e.values *= -1
    assert e.explained_class is None

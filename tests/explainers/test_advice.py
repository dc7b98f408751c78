"""Following an error's advice works, and an argument is either used or refused."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import vecshap
from support.models.sklearn import assert_close, numbers, total
from vecshap import ExactExplainer, Explainer, InputError, TreeExplainer, UnsupportedModelError

X, Y = numbers()
TARGETS = np.c_[Y > 0, np.digitize(X[:, 0], [-0.5, 0.5])]


def sent_to_explainer(model, data, **options):
    with pytest.raises(UnsupportedModelError, match=r"vecshap\.Explainer"):
        TreeExplainer(model)
    return Explainer(model, data, **options)


def tree():
    return DecisionTreeRegressor(max_depth=3, random_state=0)


def booster():
    return xgboost.XGBClassifier(n_estimators=2, n_jobs=1)


class Plain:
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X * X[:, ::-1]


class Stateless(TransformerMixin, BaseEstimator):
    fit, transform = Plain.fit, Plain.transform


@pytest.mark.parametrize("last", [tree, Ridge])
@pytest.mark.parametrize(
    "steps",
    [
        [Plain()],
        [Stateless()],
        [StandardScaler(), Plain()],
        [make_union(Stateless(), Stateless())],
        [make_pipeline(Stateless(), StandardScaler())],
    ],
)
def test_a_step_that_does_not_show_that_it_is_fitted(steps, last):
    pipeline = make_pipeline(*steps, last()).fit(X, Y)
    assert_close(total(sent_to_explainer(pipeline, X[:4])(X[:8])), pipeline.predict(X[:8]))


@pytest.mark.parametrize("model_output", ["raw", "probability", "predict_proba"])
def test_a_booster_for_each_target(model_output):
    model = MultiOutputClassifier(booster()).fit(X, TARGETS)
    for explainer in (
        sent_to_explainer(model, X[:4], model_output=model_output),
        Explainer(model.predict_proba, X[:4]),
    ):
        result = explainer(X[:8])
        assert result.output_names == ["y0=0", "y0=1", "y1=0", "y1=1", "y1=2"]
        assert_close(total(result), np.hstack(model.predict_proba(X[:8])), 1e-6)


def test_other_classifiers_of_several_targets():
    labels = MultiOutputClassifier(LinearSVC()).fit(X, TARGETS)
    indicators = total(sent_to_explainer(labels, X[:4])(X[:8]))
    assert_close(indicators[:, 2:], np.eye(3)[labels.predict(X[:8])[:, 1]])
    chain = ClassifierChain(LogisticRegression()).fit(X, X[:, :2] > 0)
    result = sent_to_explainer(chain, X[:4], model_output="probability")(X[:8])
    assert_close(total(result), chain.predict_proba(X[:8]))


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series])
@pytest.mark.parametrize("last", [DecisionTreeClassifier(), LogisticRegression()])
def test_texts_are_one_column(container, last):
    texts = ["good deal", "bad deal", "very good", "very bad", "no good"]
    pipeline = make_pipeline(TfidfVectorizer(), last).fit(texts, [1, 0, 1, 0, 0])
    explainer = sent_to_explainer(pipeline, container(texts), model_output="predict_proba")
    result = explainer(container(texts[:3]))
    assert result.values.shape == (3, 1, 2)
    assert_close(total(result), pipeline.predict_proba(texts[:3]))
    terms = pipeline[:-1].transform(texts)
    assert Explainer(pipeline[-1], terms).shap_values(terms).shape[:2] == terms.shape


@pytest.mark.parametrize(
    "kind", [TreeExplainer, Explainer, ExactExplainer, vecshap.KernelExplainer]
)
def test_lightgbms_cross_validation(kind):
    parameters = {"objective": "regression", "verbose": -1, "num_threads": 1}
    found = lightgbm.cv(
        parameters, lightgbm.Dataset(X, Y), 2, nfold=2, stratified=False, return_cvbooster=True
    )
    folds = found["cvbooster"]
    with pytest.raises(UnsupportedModelError, match="CVBooster is not a model: pass one of its"):
        kind(folds, X[:4])
    assert_close(total(kind(folds.boosters[0], X[:4])(X[:3])), folds.boosters[0].predict(X[:3]))


@pytest.mark.parametrize("kind", [Explainer, ExactExplainer])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: VotingRegressor([("a", make_pipeline(StandardScaler(), model))]),
    ],
)
def test_a_misread_model_is_an_error_and_a_subclass_is_called(kind, wrap, monkeypatch):
    predict = RandomForestRegressor.predict

    class Doubled(RandomForestRegressor):
        def predict(self, X):
            return 2 * predict(self, X)

    own = wrap(Doubled(2, max_depth=2)).fit(X, Y)
    assert_close(total(kind(own, X[:4])(X[:3])), own.predict(X[:3]))

    model = wrap(RandomForestRegressor(2, max_depth=2)).fit(X, Y)
    monkeypatch.setattr(RandomForestRegressor, "predict", Doubled.predict)
    with pytest.raises(UnsupportedModelError, match=r"differs from the sum.*PermutationExplainer"):
        kind(model, X[:4])
    assert_close(total(vecshap.PermutationExplainer(model, X[:4])(X[:3])), model.predict(X[:3]))


def test_ways_round_a_link():
    model, y = booster().fit(X, Y > 0), (Y[:3] > 0).astype(int)
    with pytest.raises(InputError, match=r'base_margin.*use model_output="raw"$'):
        TreeExplainer(model, X[:4], "probability")(X[:3], base_margin=np.ones(3))
    result = TreeExplainer(model, X[:4], "raw")(X[:3], base_margin=np.ones(3))
    assert_close(
        total(result), model.predict(X[:3], output_margin=True, base_margin=np.ones(3)), 1e-6
    )

    with pytest.raises(InputError, match="ExactExplainer"):
        TreeExplainer(model, X[:4], "log_loss").banzhaf_values(X[:3])
    exact = ExactExplainer(model, X[:4], model_output="log_loss")
    assert_close(exact.shap_interaction_values(X[:3], y).sum(2), exact.shap_values(X[:3], y))
    assert_close(exact.banzhaf_interaction_values(X[:3], y).sum(2), exact.banzhaf_values(X[:3], y))


@pytest.mark.parametrize(
    ("kind", "model"),
    [
        (ExactExplainer, tree()),
        (ExactExplainer, Ridge()),
        (vecshap.LinearExplainer, Ridge()),
        (vecshap.KernelExplainer, Ridge()),
        (vecshap.PermutationExplainer, Ridge()),
    ],
)
def test_labels_that_nothing_reads_are_refused(kind, model):
    explainer = kind(model.fit(X, Y), X[:4])
    with pytest.raises(InputError, match="`y` is only for"):
        explainer(X[:3], Y[:3])
    if kind not in (vecshap.KernelExplainer, vecshap.PermutationExplainer):
        with pytest.raises(InputError, match="`y` is only for"):
            explainer.shap_values(X[:3], Y[:3])


def test_the_tree_explainer_accepts_labels_as_shaps_does():
    explainer = TreeExplainer(tree().fit(X, Y))
    np.testing.assert_array_equal(explainer.shap_values(X, Y), explainer.shap_values(X))


def test_enumerating_trees_obeys_max_pairs_and_has_no_batches():
    model = tree().fit(X, Y)
    explainer = ExactExplainer(model, X[:4], max_pairs=12)
    assert explainer.shap_values(X[:3]).shape == (3, 4)
    with pytest.raises(vecshap.TooLargeError, match="16 pairs, and the limit is 12"):
        explainer.shap_values(X[:4])
    with pytest.raises(InputError, match="max_pairs counts pairs"):
        ExactExplainer(model, max_pairs=12)
    with pytest.raises(InputError, match="batch_size is for"):
        ExactExplainer(model, X[:4], batch_size=8)


@pytest.mark.parametrize("model", [tree().fit(X, Y), Ridge().fit(X, Y), lambda rows: rows[:, 0]])
def test_one_call_serves_whichever_explainer_is_picked(model):
    explainer = Explainer(model, X[:4], seed=1, max_pairs=99, batch_size=8, n_threads=1)
    assert explainer(X[:3], check_additivity=False).values.shape == (3, 4)

"""scikit-learn's trees, forests and boosters."""

import numpy as np
import pandas as pd
import pytest
import shap
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    RandomTreesEmbedding,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

import vecshap
from support.checks import assert_explains
from support.models.sklearn import (
    BOOSTED,
    FOREST,
    HISTOGRAM,
    TREE,
    around,
    assert_close,
    assert_predicts,
    classes,
    histogram_splits,
    numbers,
    total,
    tree_splits,
)

REGRESSORS = [
    DecisionTreeRegressor(**TREE),
    ExtraTreeRegressor(**TREE),
    RandomForestRegressor(**FOREST),
    ExtraTreesRegressor(**FOREST),
]
CLASSIFIERS = [
    DecisionTreeClassifier(**TREE),
    ExtraTreeClassifier(**TREE),
    RandomForestClassifier(class_weight="balanced", **FOREST),
    ExtraTreesClassifier(**FOREST),
]


def name(model):
    return type(model).__name__


@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize("model", REGRESSORS, ids=name)
def test_regression_trees(model, n_targets):
    X, y = numbers(missing=0.1)
    targets = y if n_targets == 1 else np.column_stack([y, y**2])
    model = clone(model).fit(X, targets, sample_weight=np.arange(len(X)) % 3)
    assert_explains(model, X[:8], model.predict(X[:8]), tolerance=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=name)
def test_classification_trees(model, n_classes):
    X, y = numbers(missing=0.1)
    model = clone(model).fit(X, classes(y, n_classes))
    assert_explains(model, X[:8], model.predict_proba(X[:8]), tolerance=1e-12)
    explanation = vecshap.TreeExplainer(model)(X[:8])
    assert explanation.values.shape == (8, 4, n_classes)
    assert list(explanation.output_names) == list(model.classes_)
    assert explanation.units == "probability"


def test_several_targets_lay_their_classes_side_by_side():
    X, y = numbers()
    model = RandomForestClassifier(**FOREST).fit(X, np.column_stack([classes(y, 2), classes(y, 3)]))
    assert_explains(model, X[:8], np.hstack(model.predict_proba(X[:8])), tolerance=1e-12)
    names = vecshap.TreeExplainer(model)(X[:1]).output_names
    assert list(names) == ["y0=low", "y0=mid", "y1=high", "y1=low", "y1=mid"]


@pytest.mark.parametrize("model", [*REGRESSORS, GradientBoostingRegressor(**BOOSTED)], ids=name)
def test_rows_around_thresholds(model):
    X, y = numbers()
    model = clone(model).fit(X, y)
    rows = around(X, tree_splits(getattr(model, "estimators_", [model])))
    assert_predicts(model, rows, model.predict(rows))
    assert_predicts(model, rows.astype(np.float32), model.predict(rows))


@pytest.mark.parametrize("missing_in_training", [0.0, 0.2])
@pytest.mark.parametrize(
    "model", [*REGRESSORS, HistGradientBoostingRegressor(**HISTOGRAM)], ids=name
)
def test_missing_values(model, missing_in_training):
    X, y = numbers(missing=missing_in_training)
    # Missingness itself predicts, which gives splits at infinity.
    model = clone(model).fit(X, y + 9 * np.isnan(X[:, 1]))
    rows, _ = numbers(missing=0.3, seed=1)
    assert_predicts(model, rows, model.predict(rows))


def test_histogram_boosting_around_thresholds_and_at_infinity():
    X, y = numbers(missing=0.1)
    model = HistGradientBoostingRegressor(**HISTOGRAM).fit(X, y + 9 * np.isnan(X[:, 1]))
    assert np.inf in [threshold for _, threshold in histogram_splits(model)]
    rows = around(X, histogram_splits(model))
    rows = np.concatenate([rows, np.where(X > 0.5, np.inf, X), np.where(X < 0, -np.inf, X)])
    assert_predicts(model, rows, model.predict(rows))


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (RandomForestRegressor(**FOREST), np.inf),
        (DecisionTreeRegressor(**TREE), -1e39),
        (GradientBoostingRegressor(**BOOSTED), np.nan),
        (AdaBoostClassifier(n_estimators=3), np.nan),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_values_that_the_library_refuses_are_refused(model, value):
    X, y = numbers()
    model.fit(X, y > 0)
    X[3, 2] = value
    with pytest.raises(ValueError, match="Input X contains"):
        model.predict(X)
    with pytest.raises(vecshap.InputError, match="column 2"):
        vecshap.TreeExplainer(model).shap_values(X)


def test_absent_sparse_entries_are_zero():
    X, y = numbers()
    X = sparse.csr_array(np.where(np.abs(X) > 0.7, X, 0))
    model = RandomForestRegressor(**FOREST).fit(X, y)
    assert_predicts(model, X, model.predict(X))
    dense_only = HistGradientBoostingRegressor(**HISTOGRAM).fit(X.toarray(), y)
    with pytest.raises(vecshap.InputTypeError, match="sparse"):
        vecshap.TreeExplainer(dense_only).shap_values(X)


def test_forest_150_deep_on_rare_binary_columns():
    rng = np.random.default_rng(0)
    X = (rng.random((1200, 300)) < 0.02).astype(float)
    model = RandomForestRegressor(2, random_state=0).fit(X, rng.normal(0, 2, len(X)))
    assert max(tree.get_depth() for tree in model.estimators_) >= 130
    assert_explains(model, X[:6], model.predict(X[:6]), tolerance=1e-10, background=X[6:16])


@pytest.mark.parametrize(
    "model", [RandomForestRegressor(**FOREST), HistGradientBoostingRegressor(**HISTOGRAM)], ids=name
)
def test_data_rounded_to_one_decimal(model):
    X, y = numbers()
    X = X.round(1)
    model.fit(X, y)
    rows = numbers(30, seed=1)[0].round(1)
    assert_explains(model, rows, model.predict(rows), tolerance=1e-12, background=X[:20])


@pytest.mark.parametrize(
    "model", [*REGRESSORS, HistGradientBoostingRegressor(max_iter=2)], ids=name
)
def test_trees_without_a_split(model):
    X, _ = numbers()
    model = clone(model).fit(X, np.full(len(X), 2.5))
    assert_explains(model, X[:3], np.full(3, 2.5), tolerance=1e-12)
    assert vecshap.TreeExplainer(model).shap_values(X[:0]).shape == (0, 4)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_error", "subsample": 0.6},
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "quantile", "alpha": 0.2},
        {"init": "zero"},
        {"init": DummyRegressor(strategy="constant", constant=7.0)},
        {"n_estimators": 200, "n_iter_no_change": 1, "tol": 0.3},
    ],
    ids=str,
)
def test_gradient_boosting_regression(options):
    X, y = numbers()
    model = GradientBoostingRegressor(**BOOSTED | options).fit(X, y + 10)
    assert_explains(model, X[:8], model.predict(X[:8]), tolerance=1e-12)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (GradientBoostingClassifier(**BOOSTED), 2),
        (GradientBoostingClassifier(**BOOSTED), 3),
        (GradientBoostingClassifier(loss="exponential", **BOOSTED), 2),
        (GradientBoostingClassifier(init="zero", **BOOSTED), 3),
        (GradientBoostingClassifier(init=DummyClassifier(strategy="uniform"), **BOOSTED), 3),
        (HistGradientBoostingClassifier(**HISTOGRAM), 2),
        (HistGradientBoostingClassifier(**HISTOGRAM), 4),
    ],
)
def test_boosted_classifiers(model, n_classes):
    X, y = numbers()
    model.fit(X, classes(y, n_classes), sample_weight=1 + 3 * (y > 0))
    assert_explains(model, X[:8], model.decision_function(X[:8]), tolerance=1e-12)
    expected = model.predict_proba(X[:8])
    explanation = vecshap.TreeExplainer(model, X[20:40], model_output="predict_proba")(X[:8])
    assert_close(total(explanation), expected, 1e-10)
    assert list(explanation.output_names) == list(model.classes_)
    explanation = vecshap.TreeExplainer(model, X[20:40], model_output="probability")(X[:8])
    assert_close(total(explanation), expected[:, 1] if n_classes == 2 else expected, 1e-10)


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "quantile", "poisson", "gamma"]
)
def test_histogram_boosting_regression(loss):
    X, y = numbers(missing=0.1)
    model = HistGradientBoostingRegressor(loss=loss, quantile=0.3, **HISTOGRAM)
    expected = model.fit(X, np.exp(y / 3)).predict(X[:8])
    margin = np.log(expected) if loss in ("poisson", "gamma") else expected
    assert_explains(model, X[:8], margin, tolerance=1e-12)
    explanation = vecshap.TreeExplainer(model, X[20:40], model_output="response")(X[:8])
    assert_close(total(explanation), expected, 1e-10)


def test_forest_probabilities_need_no_link():
    X, y = numbers()
    model = RandomForestClassifier(**FOREST).fit(X, classes(y, 3))
    explanation = vecshap.TreeExplainer(model, X[20:40], model_output="predict_proba")(X[:8])
    assert_close(total(explanation), model.predict_proba(X[:8]))


def test_tree_limit_counts_rounds():
    X, y = numbers()
    for model in (
        GradientBoostingClassifier(**BOOSTED),
        HistGradientBoostingClassifier(**HISTOGRAM),
    ):
        stages = list(model.fit(X, classes(y, 3)).staged_decision_function(X))
        assert_close(total(vecshap.TreeExplainer(model, tree_limit=2)(X)), stages[1])
    for model in (RandomForestRegressor(**FOREST), BaggingRegressor(random_state=0)):
        first_two = np.mean([tree.predict(X) for tree in model.fit(X, y).estimators_[:2]], axis=0)
        assert_close(total(vecshap.TreeExplainer(model, tree_limit=2)(X)), first_two)


@pytest.mark.parametrize("max_features", [1.0, 2])
def test_isolation_forest_explains_the_mean_path_length(max_features):
    X, _ = numbers(missing=0.05)
    model = IsolationForest(
        n_estimators=4, max_samples=32, max_features=max_features, random_state=0
    )
    model.fit(X)
    rows = np.concatenate([X[:8], [[np.inf, -np.inf, np.nan, 0]]])
    usual_length = 2 * (np.log(31) + np.euler_gamma) - 2 * 31 / 32
    lengths = -np.log2(-model.score_samples(rows)) * usual_length
    assert_explains(model, rows, lengths, tolerance=1e-12)
    assert vecshap.TreeExplainer(model)(rows).units == "mean path length"


def test_columns_align_by_name():
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcd"))
    explainer = vecshap.TreeExplainer(RandomForestRegressor(**FOREST).fit(frame, y))
    values = explainer.shap_values(frame)
    np.testing.assert_array_equal(explainer.shap_values(frame[list("dcba")]), values[:, ::-1])
    with pytest.raises(vecshap.InputError, match="'c'"):
        explainer.shap_values(frame[list("abd")])
    unnamed = vecshap.TreeExplainer(RandomForestRegressor(**FOREST).fit(X, y))
    np.testing.assert_array_equal(unnamed.shap_values(frame), values)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(**FOREST),
        ExtraTreesClassifier(**FOREST),
        GradientBoostingClassifier(**BOOSTED),
        HistGradientBoostingRegressor(**HISTOGRAM),
        IsolationForest(n_estimators=4, max_features=3, random_state=0),
    ],
    ids=name,
)
def test_agrees_with_shap(model):
    X, y = numbers()
    model.fit(X, (y > 0).astype(int))
    rows, _ = numbers(30, seed=1)
    ours, theirs = vecshap.TreeExplainer(model), shap.TreeExplainer(model)
    assert_close(ours.shap_values(rows), theirs.shap_values(rows), 1e-10)
    assert_close(np.ravel(ours.expected_value), np.ravel(theirs.expected_value), 1e-10)


def test_wrappers_are_explained_by_the_model_they_hold():
    X, y = numbers()
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}, cv=2)
    best = search.fit(X, y > 0).best_estimator_
    expected = vecshap.TreeExplainer(best).shap_values(X)
    threshold = FixedThresholdClassifier(clone(best), threshold=0.2).fit(X, y > 0)
    for wrapper in (search, FrozenEstimator(best), FrozenEstimator(search), threshold):
        np.testing.assert_array_equal(vecshap.TreeExplainer(wrapper).shap_values(X), expected)
    with pytest.raises(vecshap.ModelError, match="refit=False"):
        vecshap.TreeExplainer(clone(search).set_params(refit=False).fit(X, y > 0))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        RandomForestRegressor(),
        IsolationForest(),
        GradientBoostingRegressor(),
        HistGradientBoostingClassifier(),
        BaggingRegressor(),
        AdaBoostClassifier(),
        VotingRegressor([("tree", DecisionTreeRegressor())]),
        GridSearchCV(DecisionTreeRegressor(), {}),
    ],
    ids=name,
)
def test_unfitted_models_are_named(model):
    with pytest.raises(vecshap.ModelError, match=f"{name(model)} is not fitted"):
        vecshap.TreeExplainer(model)


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostRegressor(n_estimators=2),
        CalibratedClassifierCV(DecisionTreeClassifier(), cv=2),
        StackingRegressor([("tree", DecisionTreeRegressor())], cv=2),
        LinearRegression(),
        LogisticRegression(),
        KNeighborsRegressor(),
        RandomTreesEmbedding(n_estimators=2),
        GradientBoostingRegressor(init=LinearRegression(), **BOOSTED),
        GradientBoostingClassifier(init=DummyClassifier(strategy="stratified"), **BOOSTED),
    ],
    ids=name,
)
def test_what_is_no_sum_of_trees_is_refused(model):
    X, y = numbers()
    model.fit(X, (y > 0).astype(int))
    message = rf"{name(model)}.* is not a sum of trees.*vecshap\.Explainer"
    with pytest.raises(vecshap.UnsupportedModelError, match=message):
        vecshap.TreeExplainer(model)


@pytest.mark.parametrize(
    "parent", [RandomForestRegressor, HistGradientBoostingRegressor, BaggingRegressor, GridSearchCV]
)
def test_a_subclass_with_its_own_prediction_is_not_misread(parent):
    class Doubled(parent):
        def predict(self, X):
            return 2 * super().predict(X)

    class Plain(parent):
        pass

    X, y = numbers(60)
    arguments = (DecisionTreeRegressor(), {}) if parent is GridSearchCV else ()
    with pytest.raises(vecshap.UnsupportedModelError, match=r"own prediction|overrides predict"):
        vecshap.TreeExplainer(Doubled(*arguments).fit(X, y))
    plain = Plain(*arguments).fit(X, y)
    assert_predicts(plain, X, plain.predict(X))


def test_a_booster_with_its_own_probabilities_has_only_its_margin_explained():
    class Tempered(GradientBoostingClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X) / 2 + 0.25

    X, y = numbers()
    model = Tempered(**BOOSTED).fit(X, y > 0)
    assert_predicts(model, X, model.decision_function(X))
    with pytest.raises(vecshap.VecshapError):
        vecshap.TreeExplainer(model, X[:5], model_output="probability")


@pytest.mark.filterwarnings("error")
def test_construction_is_silent(capsys):
    frame = pd.DataFrame(numbers()[0], columns=list("abcd"))
    model = RandomForestRegressor(**FOREST).fit(frame, frame["a"]).set_params(verbose=9, n_jobs=2)
    vecshap.TreeExplainer(model)
    assert capsys.readouterr() == ("", "")
    assert (model.verbose, model.n_jobs) == (9, 2)


def test_a_release_whose_forests_do_not_average_their_trees_is_refused(monkeypatch):
    def median(forest, rows):
        return np.median([tree.predict(rows) for tree in forest.estimators_], axis=0)

    model = RandomForestRegressor(50, max_depth=4, random_state=0).fit(*numbers())
    monkeypatch.setattr(RandomForestRegressor, "predict", median)
    with pytest.raises(vecshap.UnsupportedModelError, match="differs from the sum of its trees"):
        vecshap.TreeExplainer(model)

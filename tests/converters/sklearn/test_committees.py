"""Bagging, AdaBoost, Voting and the one-model-per-target wrappers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import vecshap
from support.checks import assert_explains
from support.models.sklearn import (
    around,
    assert_close,
    assert_predicts,
    classes,
    histogram_splits,
    mixed_frame,
    needs_categorical_trees,
    numbers,
    total,
    tree_splits,
)
from vecshap._converters.sklearn.merge import last_left

SMALL = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
XGBOOST = {"n_jobs": 1, **SMALL}
LIGHTGBM = {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5, **XGBOOST}


def histogram(**options):
    return HistGradientBoostingRegressor(max_iter=3, max_depth=3, **options)


def voting(*members, kind=VotingRegressor, **options):
    return kind([(f"member{index}", member) for index, member in enumerate(members)], **options)


@pytest.mark.parametrize(
    "options", [{}, {"max_features": 2}, {"bootstrap_features": True}], ids=str
)
@pytest.mark.parametrize(
    "member",
    [DecisionTreeRegressor(max_depth=4), histogram(), XGBRegressor(**XGBOOST)],
    ids=["tree", "histogram", "xgboost"],
)
def test_bagging_regression(member, options):
    X, y = numbers(missing=0.1)
    model = BaggingRegressor(member, n_estimators=4, random_state=0, **options).fit(X, y)
    tolerance = 1e-6 if isinstance(member, XGBRegressor) else 1e-12
    assert_explains(model, X[:8], model.predict(X[:8]), tolerance=tolerance)


def test_a_committee_has_a_squared_loss_only_if_every_member_has():
    X, y = numbers()
    model = voting(histogram(), histogram(loss="absolute_error")).fit(X, y)
    with pytest.raises(vecshap.InputError, match="the loss is defined for"):
        vecshap.TreeExplainer(model, X, "log_loss")


def test_bagging_places_members_that_saw_fewer_classes():
    X, y = numbers()
    # A Pipeline takes no sample weights, so each member sees its drawn rows alone.
    member = make_pipeline(DecisionTreeClassifier(max_depth=3))
    model = BaggingClassifier(member, n_estimators=8, max_samples=4, max_features=3, random_state=0)
    model.fit(X, classes(y, 4))
    assert len({len(each.classes_) for each in model.estimators_}) > 1
    assert_explains(model, X[:8], model.predict_proba(X[:8]), tolerance=1e-12)
    assert list(vecshap.TreeExplainer(model)(X[:1]).output_names) == list(model.classes_)


def test_bagging_classification():
    X, y = numbers(missing=0.1)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = BaggingClassifier(n_estimators=3, bootstrap_features=True, random_state=0)
    model.fit(frame, classes(y, 2))
    assert_explains(model, frame[:8], model.predict_proba(frame[:8]), tolerance=1e-12)
    assert_predicts(model, frame[list("cadb")], model.predict_proba(frame))


@pytest.mark.parametrize("max_features", [1.0, 2])
def test_bagging_whose_members_take_different_columns_for_categories(max_features):
    X, y = numbers()
    X = X.round()
    member = histogram(categorical_features=[0])
    model = BaggingRegressor(member, n_estimators=4, max_features=max_features, random_state=0)
    model.fit(X, y)
    rows = 2 * X[:8]
    assert_explains(model, rows, model.predict(rows), tolerance=1e-12)


@pytest.mark.parametrize(("n_classes", "depth"), [(2, 1), (2, 3), (3, 2), (4, 3), (3, None)])
def test_adaboost(n_classes, depth):
    X, y = numbers()
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), n_estimators=6)
    model.set_params(random_state=0, learning_rate=0.7).fit(X, classes(y, n_classes))
    assert_explains(model, X[:8], model.decision_function(X[:8]), tolerance=1e-12)
    rows = around(X, tree_splits(model.estimators_))
    assert_predicts(model, rows, model.decision_function(rows))
    explanation = vecshap.TreeExplainer(model, X[20:40], model_output="predict_proba")(X[:8])
    assert_close(total(explanation), model.predict_proba(X[:8]), 1e-10)


@needs_categorical_trees
def test_adaboost_of_categorical_trees():
    X, y = numbers()
    X[:, 0] = 3 * X[:, 0].round()
    member = DecisionTreeClassifier(max_depth=2, categorical_features=[0])
    model = AdaBoostClassifier(member, n_estimators=5, random_state=0).fit(X, y > 0)
    assert_predicts(model, X, model.decision_function(X))


def test_soft_voting_of_forests():
    X, y = numbers(missing=0.1)
    members = RandomForestClassifier(**SMALL), "drop", ExtraTreesClassifier(**SMALL)
    model = voting(*members, kind=VotingClassifier, voting="soft", weights=np.array([1, 9, 3]))
    model.fit(X, classes(y, 3))
    assert_explains(model, X[:8], model.predict_proba(X[:8]), tolerance=1e-12)
    assert list(vecshap.TreeExplainer(model)(X[:1]).output_names) == list(model.classes_)


def test_voting_of_members_that_compare_in_different_precisions(tmp_path):
    X, y = numbers()
    members = RandomForestRegressor(**SMALL), GradientBoostingRegressor(**SMALL), histogram()
    model = voting(*members, weights=[1, 2, 4]).fit(X, y)
    assert_explains(model, X[:8], model.predict(X[:8]), tolerance=1e-12)
    forest, boosted, binned = model.estimators_
    splits = tree_splits(forest.estimators_) + tree_splits(boosted.estimators_)
    rows = around(X, splits + histogram_splits(binned))
    vecshap.TreeEnsemble.from_model(model).save(tmp_path / "voting")
    assert_close(vecshap.TreeEnsemble.load(tmp_path / "voting").predict(rows), model.predict(rows))


@pytest.mark.parametrize("comparison", ["<=", "<"])
def test_a_float64_threshold_stands_in_for_a_float32_one(comparison):
    rng = np.random.default_rng(0)
    largest = float(np.finfo(np.float32).max)
    singles = np.float32([0, 1e-45, 1, 2, largest, *rng.normal(size=99)]).astype(float)
    thresholds = np.outer([1, -1], [*singles, *rng.normal(size=99), 1e-50, 1e39]).ravel()
    last = last_left(thresholds, "float32", comparison)
    goes_left = np.less_equal if comparison == "<=" else np.less
    with np.errstate(over="ignore"):
        assert goes_left(last.astype(np.float32), thresholds).all()
        assert not goes_left(np.nextafter(last, np.inf).astype(np.float32), thresholds).any()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_voting_across_libraries():
    X, y = numbers(missing=0.1)
    X[::7, 0] = -999
    model = voting(
        XGBRegressor(missing=-999, **XGBOOST),
        LGBMRegressor(**LIGHTGBM),
        RandomForestRegressor(**SMALL),
        CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False, **SMALL),
    ).fit(X, y)
    assert_explains(model, X[:8], model.predict(X[:8]), tolerance=1e-6)
    nodes = model.estimators_[0].get_booster().trees_to_dataframe().query("Feature != 'Leaf'")
    splits = list(zip(nodes["Feature"].str[1:].astype(int), nodes["Split"], strict=True))
    rows = around(X, [*splits, (0, -999.0)])
    assert_predicts(model, rows, model.predict(rows), 1e-6)
    # XGBoost takes an absent entry for missing, and the others for zero.
    rows = sparse.csr_matrix(np.where(np.abs(X) > 0.5, X, 0))
    assert_predicts(model, rows, model.predict(rows), 1e-6)


def test_voting_across_libraries_with_categories():
    frame, y = mixed_frame(missing=0.1)
    frame.columns = ["age in years", "city", "income", "shop"]
    members = LGBMRegressor(**LIGHTGBM), XGBRegressor(enable_categorical=True, **XGBOOST)
    model = voting(histogram(), *members).fit(frame, y)
    assert_explains(model, frame[:8], model.predict(frame[:8]), tolerance=1e-6)
    explainer = pickle.loads(pickle.dumps(vecshap.TreeExplainer(model)))
    assert_close(total(explainer(frame[frame.columns[::-1]])), model.predict(frame), 1e-6)
    by_member = [vecshap.TreeExplainer(each).shap_values(frame) for each in model.estimators_]
    assert_close(explainer.shap_values(frame), np.mean(by_member, axis=0))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_voting_keeps_each_members_rounding_of_codes():
    X, y = numbers()
    X[:, 0] = np.arange(len(X)) % 4
    members = (
        XGBRegressor(feature_types=list("cqqq"), enable_categorical=True, **XGBOOST),
        LGBMRegressor(cat_feature=[0], **LIGHTGBM),
    )
    model = voting(*members).fit(X, y + 20 * (X[:, 0] == 0))
    assert "cat_threshold" in model.estimators_[1].booster_.model_to_string()
    X[:, 0] -= 0.5
    assert_predicts(model, X, model.predict(X), 1e-6)


def test_voting_of_pipelines():
    frame, y = mixed_frame()
    frame = frame[["city", "shop"]]
    model = voting(
        make_pipeline(OneHotEncoder(), XGBRegressor(**XGBOOST)),
        make_pipeline(OrdinalEncoder(), RandomForestRegressor(**SMALL)),
    ).fit(frame, y)
    assert_explains(model, frame[:8], model.predict(frame[:8]), tolerance=1e-6)


def test_one_model_per_target():
    X, y = numbers()
    model = MultiOutputRegressor(histogram()).fit(X, np.column_stack([y, y**2, -y]))
    assert_explains(model, X[:8], model.predict(X[:8]), tolerance=1e-12)
    model = MultiOutputClassifier(RandomForestClassifier(**SMALL))
    model.fit(X, np.column_stack([classes(y, 3), classes(y, 2)]))
    assert_explains(model, X[:8], np.hstack(model.predict_proba(X[:8])), tolerance=1e-12)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (voting(RandomForestClassifier(**SMALL), kind=VotingClassifier), "voting='hard'"),
        (
            voting(GradientBoostingClassifier(**SMALL), kind=VotingClassifier, voting="soft"),
            "GradientBoostingClassifier lie behind a link",
        ),
        (voting(histogram(), histogram(loss="poisson")), "behind a link"),
        (voting(XGBRegressor(objective="reg:logistic", **XGBOOST)), "XGBRegressor lie behind"),
        (voting(histogram(), LinearRegression()), "in VotingRegressor, LinearRegression"),
        (BaggingClassifier(GradientBoostingClassifier(**SMALL), n_estimators=2), "behind a link"),
        (AdaBoostClassifier(RandomForestClassifier(**SMALL), n_estimators=2), "of RandomForest"),
        (
            voting(XGBRegressor(missing=-1, **XGBOOST), XGBRegressor(missing=-2, **XGBOOST)),
            "different numbers for missing",
        ),
    ],
)
def test_committees_that_are_no_sum_of_trees_are_refused(model, message):
    X, y = numbers()
    model.fit(X, (y > 0).astype(int))
    with pytest.raises(vecshap.UnsupportedModelError, match=rf"{message}.*vecshap\.Explainer"):
        vecshap.TreeExplainer(model)


def test_a_lightgbm_regressor_with_a_custom_objective_can_vote():
    def squared_error(target, prediction):
        return prediction - target, np.ones_like(target)

    X, y = numbers()
    custom = LGBMRegressor(objective=squared_error, n_estimators=3, verbose=-1, n_jobs=1)
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    model = VotingRegressor([("custom", custom), ("tree", tree)]).fit(X, y)
    assert_predicts(model, X, model.predict(X))

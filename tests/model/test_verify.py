"""Construction refuses a conversion that differs from the live model."""

from dataclasses import replace
from functools import cache, wraps
from itertools import product

import numpy as np
import pytest
import sklearn
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import (
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    _forest,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import vecshap
from vecshap._converters import convert
from vecshap._model.tree_arrays import CategorySets
from vecshap._model.verify import check_conversion

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 6, (400, 4)).astype(float)
Y = RANDOM.normal(size=6)[X.astype(int)].sum(axis=1)
SMALL = {"n_estimators": 6, "max_depth": 4, "random_state": 0}
MODELS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, Y),
    "forest": lambda: RandomForestClassifier(**SMALL).fit(X, Y.mean() < Y),
    "gradient": lambda: GradientBoostingRegressor(**SMALL).fit(X, Y),
    "xgboost": lambda: XGBRegressor(missing=2.0, n_jobs=1, **SMALL).fit(X, Y),
    "lightgbm": lambda: LGBMRegressor(zero_as_missing=True, verbose=-1, n_jobs=1, **SMALL).fit(
        X, Y, categorical_feature=[3]
    ),
    "catboost": lambda: CatBoostRegressor(
        verbose=0, thread_count=1, allow_writing_files=False, **SMALL
    ).fit(X, Y),
}


def nudged(trees, direction):
    threshold = np.asarray(trees.threshold, trees.precision)
    return np.nextafter(threshold, np.full_like(threshold, direction * np.inf))


FAULTS = {
    "comparison": lambda trees: {"comparison": "<" if trees.comparison == "<=" else "<="},
    "thresholds up": lambda trees: {"threshold": nudged(trees, 1)},
    "thresholds down": lambda trees: {"threshold": nudged(trees, -1)},
    "missing side": lambda trees: {"missing_left": np.logical_not(trees.missing_left)},
    "columns": lambda trees: {"column": 3 - np.asarray(trees.column)},
    "leaves": lambda trees: {"value": 1.001 * np.asarray(trees.value)},
    "base": lambda trees: {"base_value": np.add(trees.base_value, 0.001)},
}


@cache
def sound_conversion(name):
    conversion = convert(MODELS[name]())
    check_conversion(conversion)
    return conversion


def refused():
    return pytest.raises(vecshap.UnsupportedModelError, match="differs from the sum of its trees")


def assert_noticed(conversion, **changes):
    with refused():
        check_conversion(replace(conversion, arrays=replace(conversion.arrays, **changes)))


# scikit-learn's plain gradient boosting takes no missing values.
@pytest.mark.parametrize(
    ("name", "fault"), [p for p in product(MODELS, FAULTS) if p != ("gradient", "missing side")]
)
def test_a_planted_fault_is_noticed(name, fault):
    conversion = sound_conversion(name)
    assert_noticed(conversion, **FAULTS[fault](conversion.arrays))


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_a_forgotten_missing_range_is_noticed(name):
    assert_noticed(sound_conversion(name), range_is_missing=None)


def test_a_wrong_category_set_is_noticed():
    conversion = sound_conversion("lightgbm")
    own, wrong = conversion.arrays.sets, CategorySets()
    for words in np.split(own.words, own.offsets[1:-1]):
        wrong.add_bitset(words << 1)
    assert_noticed(conversion, sets=wrong)


@pytest.mark.parametrize("is_forest", [False, True])
@pytest.mark.parametrize("method", ["predict", "_validate_X_predict"])
def test_a_patch_to_the_class_of_trees_is_noticed(monkeypatch, method, is_forest):
    model = RandomForestRegressor(**SMALL).fit(X, Y) if is_forest else MODELS["tree"]()
    own = getattr(DecisionTreeRegressor, method)
    doubled = wraps(own)(lambda *arguments, **options: 2 * own(*arguments, **options))
    monkeypatch.setattr(DecisionTreeRegressor, method, doubled)
    with refused():
        vecshap.TreeExplainer(model)


@pytest.mark.parametrize("method", ["predict", "_raw_predict"])
def test_a_patch_to_the_class_of_boosters_is_noticed(monkeypatch, method):
    model = MODELS["gradient"]()
    own = getattr(GradientBoostingRegressor, method)
    monkeypatch.setattr(GradientBoostingRegressor, method, lambda *given: 2 * own(*given))
    with refused():
        vecshap.TreeExplainer(model)


def test_a_forest_of_altered_trees_is_noticed():
    model = RandomForestRegressor(**SMALL).fit(X, Y)
    for tree in model.estimators_:
        tree.predict = lambda rows, **_: np.zeros(len(rows))
    with refused():
        vecshap.TreeExplainer(model)


def test_an_untested_release_is_asked_through_its_own_predict(monkeypatch):
    model = RandomForestRegressor(**SMALL).fit(X, Y)
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    np.testing.assert_allclose(vecshap.TreeExplainer(model).model.predict(X), model.predict(X))
    monkeypatch.setattr(_forest, "_accumulate_prediction", lambda *_: None)
    with refused():
        vecshap.TreeExplainer(model)


def test_a_regression_forest_of_classifiers_is_refused():
    labels = 7.0 * (Y.mean() < Y)
    model = RandomForestRegressor(2).fit(X, labels)
    model.estimators_ = [DecisionTreeClassifier(max_depth=3).fit(X, labels)] * 2
    with pytest.raises(vecshap.UnsupportedModelError, match="own prediction"):
        vecshap.TreeExplainer(model)

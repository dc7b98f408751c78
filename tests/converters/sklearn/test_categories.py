"""Categories in scikit-learn's histogram boosters and trees."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.tree import (
    DecisionTreeRegressor,
    ExtraTreeRegressor,
)

import vecshap
from support.checks import assert_explains
from support.models.sklearn import (
    FOREST,
    HISTOGRAM,
    TREE,
    assert_close,
    assert_predicts,
    mixed_frame,
    needs_categorical_trees,
    numbers,
    total,
)

CATEGORICAL = [
    pytest.param(HistGradientBoostingRegressor, HISTOGRAM, id="histogram"),
    pytest.param(DecisionTreeRegressor, TREE, id="bitset tree", marks=needs_categorical_trees),
    pytest.param(ExtraTreeRegressor, TREE, id="hash tree", marks=needs_categorical_trees),
    pytest.param(RandomForestRegressor, FOREST, id="bitset forest", marks=needs_categorical_trees),
    pytest.param(ExtraTreesRegressor, FOREST, id="hash forest", marks=needs_categorical_trees),
]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # From a forest's fit.
@pytest.mark.parametrize("missing", [0.0, 0.1])
@pytest.mark.parametrize(("kind", "options"), CATEGORICAL)
def test_category_columns(kind, options, missing):
    frame, y = mixed_frame(missing=missing)
    model = kind(categorical_features="from_dtype", **options).fit(frame, y)
    assert_explains(model, frame[:8], model.predict(frame[:8]), tolerance=1e-12)

    rows, _ = mixed_frame(missing=0.2, seed=1)
    rows["city"] = rows["city"].cat.rename_categories({"Oslo": "Bern"})
    rows["city"] = rows["city"].cat.reorder_categories(rows["city"].cat.categories[::-1])
    rows["shop"] = rows["shop"].astype(float) + np.resize([0, 0, 0.5, -1000, 1], len(rows))
    assert_predicts(model, rows, model.predict(rows))
    assert_predicts(model, rows[rows.columns[::-1]], model.predict(rows))


@pytest.mark.parametrize(("kind", "options"), CATEGORICAL)
def test_numbers_in_an_array_are_labels_and_not_codes(kind, options):
    X, y = numbers()
    X[:, 2] = 10 * X[:, 2].round() + 0.5
    model = kind(categorical_features=[2], **options).fit(X, y + 4 * np.sin(X[:, 2]))
    X[::5, 2] = np.resize([0, 1, 2, np.nan], len(X[::5]))
    assert_predicts(model, X, model.predict(X))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(("kind", "options"), CATEGORICAL[:2])
def test_none_is_a_category_of_its_own(kind, options, library):
    X, y = numbers()
    kind_of_row = np.arange(len(X)) % 4
    text = np.array(["a", None, "b", "c"])[kind_of_row]

    def frame(text):
        column = pd.Series(text, dtype=object) if library is pd else list(text)
        return library.DataFrame({"number": X[:, 0], "text": column})

    model = kind(categorical_features=["text"], **options)
    model.fit(frame(text), y + 9 * (kind_of_row == 1))
    rows = frame(np.where(kind_of_row == 2, "unseen", text))
    explainer = pickle.loads(pickle.dumps(vecshap.TreeExplainer(model)))
    assert_close(total(explainer(rows)), model.predict(rows))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("trained_on_frame", [False, True])
def test_a_models_own_encoder_takes_frames_and_arrays_silently(trained_on_frame):
    X, y = numbers()
    text = np.array(["a", None, "b"])[np.arange(len(X)) % 3]
    frame = pd.DataFrame({"number": X[:, 0], "text": pd.Series(text, dtype=object)})
    training = frame if trained_on_frame else frame.to_numpy()
    model = HistGradientBoostingRegressor(categorical_features=[1], **HISTOGRAM)
    explainer = vecshap.TreeExplainer(model.fit(training, y + 9 * frame["text"].isna()))
    for rows in (frame, frame.to_numpy()):
        assert_close(total(explainer(rows)), model.predict(training))


@pytest.mark.parametrize(
    "labels",
    [
        pd.interval_range(0, 4),
        pd.date_range("2020-01-01", periods=4, unit="ns"),
        2**60 + np.arange(4),
        np.float32([0.1, 0.2, 0.3, 0.4]),
    ],
    ids=["intervals", "dates", "64-bit", "float32"],
)
def test_labels_of_other_types(labels):
    X, y = numbers()
    codes = np.arange(len(X)) % 4
    frame = pd.DataFrame({"number": X[:, 0], "label": pd.Categorical.from_codes(codes, labels)})
    model = HistGradientBoostingRegressor(**HISTOGRAM).fit(frame, y + 9 * (codes % 2))
    assert_predicts(model, frame, model.predict(frame))


@needs_categorical_trees
def test_hashed_splits_on_more_categories_than_a_bitset_holds():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=2000), rng.integers(0, 700, 2000)])
    model = ExtraTreesClassifier(categorical_features=[1], **FOREST).fit(X, X[:, 1] % 3)
    assert_predicts(model, X, model.predict_proba(X))


@needs_categorical_trees
@pytest.mark.parametrize("has_categories", [False, True])
def test_an_unknown_split_kind_is_refused(has_categories):
    model = DecisionTreeRegressor(**(TREE if has_categories else {})).fit(*numbers())
    model.tree_.split_kind[0] = 3
    with pytest.raises(vecshap.UnsupportedModelError, match="kind 3"):
        vecshap.TreeExplainer(model)


def test_polars_dates_reach_an_encoder_that_was_fitted_without_names():
    codes = np.arange(400) % 4
    frame = pd.DataFrame({0: 0.0 * codes, 1: pd.date_range("2020", periods=4, unit="ns")[codes]})
    model = HistGradientBoostingRegressor(categorical_features=[1], **HISTOGRAM).fit(frame, codes)
    rows = pl.from_pandas(frame[:4].set_axis(["number", "day"], axis=1))
    assert_close(total(vecshap.TreeExplainer(model)(rows)), model.predict(frame[:4]))

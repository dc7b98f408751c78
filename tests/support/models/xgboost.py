"""Data and comparisons that the XGBoost tests share."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

RELEASE = tuple(int(part) for part in xgb.__version__.split(".")[:2])
TOLERANCE = 1e-5  # XGBoost adds in float32.
IGNORE_DEPRECATION = pytest.mark.filterwarnings("ignore:.*is (now )?deprecated")
SMALL = {"n_estimators": 4, "max_depth": 3, "tree_method": "hist", "n_jobs": 1, "random_state": 0}


def numeric_data(n_rows=300):
    """Rows with NaN in all columns but the last, and a target that depends on where they are."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    X[:, :3][rng.random((n_rows, 3)) < 0.15] = np.nan
    a, b, c, d = np.nan_to_num(X, nan=1.5).T
    return X, 2 * a + b * c - d + rng.normal(size=n_rows) / 2


def category_data(labels=("red", "blue", "green", "amber", "teal", "pink"), n_rows=400):
    rng = np.random.default_rng(1)
    x = rng.normal(size=n_rows)
    colour, shop = rng.integers(-1, len(labels), n_rows), rng.integers(-1, 70, n_rows)
    frame = pd.DataFrame(
        {
            "x": x,
            "colour": pd.Categorical.from_codes(colour, list(labels)),
            "shop": pd.Categorical.from_codes(shop, 1000 - 3 * np.arange(70)),
        }
    )
    return frame, x + 3 * (colour % 2) + 2 * (shop % 3 == 0)


def as_codes(frame):
    columns = [frame["x"], frame["colour"].cat.codes, frame["shop"].cat.codes]
    return np.where(frame.isna(), np.nan, np.column_stack(columns))


def reverse_categories(frame, *columns):
    return frame.assign(
        **{c: frame[c].cat.reorder_categories(frame[c].cat.categories[::-1]) for c in columns}
    )


def train(X, y, n_rounds=4, **parameters):
    parameters = {"max_depth": 3, "tree_method": "hist", "nthread": 1, **parameters}
    return xgb.train(parameters, xgb.DMatrix(X, y, enable_categorical=True), n_rounds)


def margin(model, X, **options):
    if isinstance(model, xgb.Booster):
        return model.inplace_predict(X, predict_type="margin", validate_features=False, **options)
    return model.predict(X, output_margin=True, validate_features=False, **options)


def document_of(booster):
    return json.loads(booster.save_raw("json"))


def model_of(document):
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def boundary_rows(booster, X):
    """Rows of X with one column moved to a threshold, beside it in each precision, or far away."""
    rng = np.random.default_rng(2)
    blocks = []
    for tree in model_of(document_of(booster))["trees"]:
        for node in np.flatnonzero(np.array(tree["left_children"]) >= 0):
            single = np.float32(tree["split_conditions"][node])
            neighbours = np.nextafter(single, np.float32([-np.inf, np.inf])).astype(float)
            at = float(single)
            values = [at, *neighbours, *(neighbours + at) / 2, *np.nextafter(at, neighbours)]
            values = np.repeat([*values, np.nan, np.inf, -np.inf, 0.0, -0.0], 4)
            block = X[rng.integers(len(X), size=len(values))]
            block[:, tree["split_indices"][node]] = values
            blocks.append(block)
    return np.concatenate(blocks)


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE * np.abs(expected).max())


def total(explanation):
    return explanation.base_values + explanation.values.sum(axis=1)

"""Data and checks that the tests of scikit-learn's models and Pipelines share."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import vecshap
from support import checks

TREE = {"max_depth": 5, "random_state": 0}
FOREST = {"n_estimators": 4, **TREE}
BOOSTED = {"n_estimators": 4, "max_depth": 3, "learning_rate": 0.3, "random_state": 0}
HISTOGRAM = {"max_iter": 5, "max_leaf_nodes": 8, "min_samples_leaf": 5, "learning_rate": 0.3}

needs_categorical_trees = pytest.mark.skipif(
    "categorical_features" not in inspect.signature(DecisionTreeRegressor).parameters,
    reason="trees take categories from scikit-learn 1.10",
)


def numbers(n_rows=200, n_columns=4, *, missing=0.0, seed=0):
    """Rows, and a target in which the columns interact."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = 2 * X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, -1]) + rng.normal(0, 0.3, n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def classes(y, n_classes):
    """Labels of equal frequency, whose sorted order is not that of `y`."""
    edges = np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1])
    return np.array(["low", "mid", "high", "top"])[np.digitize(y, edges)]


def mixed_frame(n_rows=300, *, missing=0.0, seed=0):
    """Numbers with category columns between them, one of text and one of integers."""
    rng = np.random.default_rng(seed)
    city, shop = rng.integers(0, 5, n_rows), rng.integers(0, 40, n_rows)
    X, y = numbers(n_rows, 3, seed=seed)
    frame = pd.DataFrame(
        {
            "age": X[:, 0],
            "city": pd.Categorical(np.array(["Oslo", "Lima", "Pune", "Kyiv", "Łódź"])[city]),
            "income": X[:, 1],
            "shop": pd.Categorical(7 * shop - 20),
        }
    )
    y = y + np.array([3.0, -2, 1, -3, 0])[city] * (1 + (X[:, 1] > 0)) + 2 * np.sin(shop)
    return frame.mask(rng.random(frame.shape) < missing), y


def around(X, splits):
    """Rows of X moved to and beside each (column, threshold), in float32 and float64 steps."""
    rows = []
    for index, (column, threshold) in enumerate(splits):
        if not np.isfinite(threshold):
            continue
        single = np.float32(threshold)
        singles = np.float64([np.nextafter(single, np.float32(to)) for to in (-1e38, single, 1e38)])
        # Halfway between two float32, the rounding changes sides.
        centres = np.array([threshold, *singles, *(singles[1:] + singles[:-1]) / 2])
        values = np.concatenate([np.nextafter(centres, to) for to in (-np.inf, centres, np.inf)])
        moved = X[(index + np.arange(len(values))) % len(X)]
        moved[:, column] = values
        rows.append(moved)
    return np.concatenate(rows)


def tree_splits(trees):
    pairs = (zip(t.tree_.feature, t.tree_.threshold, strict=True) for t in np.ravel(trees))
    return [(column, threshold) for pair in pairs for column, threshold in pair if column >= 0]


def histogram_splits(model):
    nodes = np.concatenate([tree.nodes for one_round in model._predictors for tree in one_round])
    return nodes[nodes["is_leaf"] == 0][["feature_idx", "num_threshold"]].tolist()


def assert_close(actual, expected, tolerance=1e-12):
    checks.assert_close(actual, expected, np.abs(expected).max(), tolerance)


def assert_predicts(model, X, raw, tolerance=1e-12):
    assert_close(vecshap.TreeEnsemble.from_model(model).predict(X), raw, tolerance)


def total(explanation):
    return explanation.base_values + explanation.values.sum(axis=1)

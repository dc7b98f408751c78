"""However a call's rows and trees are cut, each row gets its own values."""

import tracemalloc

import numpy as np
import pytest

from support.checks import assert_close
from support.models.random_trees import NUMBERS, as_ensemble, random_rows, random_tree
from support.oracle import Leaf, Split
from vecshap import ExactExplainer, TreeExplainer

SETUPS = {
    "covers": lambda rows: {},
    "float32": lambda rows: {"dtype": "float32"},
    "small background": lambda rows: {"data": rows[:3]},
    "large background": lambda rows: {"data": rows[:700]},
    "link": lambda rows: {"data": rows[:5], "model_output": "predict_proba"},
}


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize(("n_columns", "depth", "width"), [(6, 5, 1), (300, 4, 3), (24, 11, 1)])
def test_blocks_cut_to_suit_the_threads_change_no_bit(setup, n_columns, depth, width):
    random = np.random.default_rng(n_columns)
    trees = [
        random_tree(random, n_columns, depth, width=width, stop=0.1) for _ in range(500 // depth**2)
    ]
    model = as_ensemble(trees, n_columns, link="logistic" if width == 1 else "softmax")
    rows = random_rows(random, 2049, n_columns)
    serial, *parallel = (
        TreeExplainer(model, n_threads=n, **SETUPS[setup](rows)) for n in (1, 2, 5, 48)
    )
    # These sizes leave a last block of one row.
    calls = [("shap_values", n) for n in (33, 65, 257, 2049)]
    if setup != "link" and n_columns < 100:
        calls += [("shap_interaction_values", n) for n in (33, 129)]
    for method, n_rows in calls:
        expected = getattr(serial, method)(rows[:n_rows])
        for explainer in parallel:
            np.testing.assert_array_equal(getattr(explainer, method)(rows[:n_rows]), expected)


def stump(random, threshold):
    leaves = [Leaf(random.normal(size=1), random.uniform(1, 2)) for _ in range(2)]
    members = frozenset([int(threshold) % 7]) if random.random() < 0.1 else None
    return Split(int(random.integers(2)), threshold, *leaves, random.random() < 0.5, members)


@pytest.mark.parametrize(
    ("n_thresholds", "n_rows", "n_background"),
    [(5, 70_000, 50), (5, 1000, 9000), (9000, 2100, 50), (3000, 30_000, 50)],
    ids=["several blocks", "several runs of background", "too many to list", "too long to keep"],
)
def test_repeated_conditions_route_each_row_afresh(n_thresholds, n_rows, n_background):
    random = np.random.default_rng(0)
    trees = [stump(random, float(random.integers(n_thresholds))) for _ in range(100 + n_thresholds)]
    model = as_ensemble(trees, 2)
    rows = random.integers(-1, n_thresholds, (n_rows + n_background, 2)).astype(float)
    rows[rows < 0] = np.nan
    explainer = TreeExplainer(model, rows[n_rows:], n_threads=1)
    totals = explainer.shap_values(rows[:n_rows]).sum(axis=1) + explainer.expected_value
    assert_close(totals, model.predict(rows[:n_rows]), len(trees) ** 0.5)


def symmetric_tree(random, n_columns, depth):
    levels = [(int(random.integers(n_columns)), random.choice(NUMBERS)) for _ in range(depth)]

    def grow(level):
        if level == depth:
            return Leaf(random.normal(size=2), random.uniform(0, 1) * (random.random() > 0.1))
        return Split(*levels[level], grow(level + 1), grow(level + 1), level % 2 == 0)

    return grow(0)


@pytest.mark.parametrize("depth", [3, 6, 7, 10])
def test_tables_filled_by_the_soft_tree_equal_enumeration(depth):
    random = np.random.default_rng(depth)
    model = as_ensemble([symmetric_tree(random, 9, depth) for _ in range(4)], 9)
    rows = random_rows(random, 4000, 9)
    fast, exact = TreeExplainer(model), ExactExplainer(model)
    assert_close(fast.shap_values(rows)[-20:], exact.shap_values(rows[-20:]), 10)
    matrices = exact.shap_interaction_values(rows[-20:])
    assert_close(fast.shap_interaction_values(rows)[-20:], matrices, 10)
    chosen = fast.shap_interaction_values(rows, pairs=[(7, 2), (1, 1)])
    assert_close(chosen[-20:], matrices[:, [7, 1], [2, 1]], 10)


@pytest.mark.parametrize("width", [1, 40])
def test_predicting_a_plain_array_takes_little_memory_beyond_its_result(width, monkeypatch):
    monkeypatch.setattr("vecshap._support.running._SLICE_CELLS", 2**12)
    random = np.random.default_rng(0)
    model = as_ensemble([random_tree(random, 3, 3, width=width, stop=0)], 3)
    rows = random_rows(random, 400_000 // width, 3)
    tracemalloc.start()
    result = model.predict(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.1 * result.nbytes

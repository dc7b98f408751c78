"""The fast explainer, the enumerator and the oracle agree on random trees."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vecshap
from support import oracle
from support.checks import assert_close
from support.models.random_trees import as_arrays, as_ensemble, cases, random_rows, random_tree

# One row goes level by level, some go through the soft tree or are matched with the background,
# and many go through tables.
MANY = 4000


def without_lone_output(array):
    return array[..., 0] if array.shape[-1] == 1 else array


def solve_rows(case, interventional, players, banzhaf=False):
    def game(row):
        if interventional:
            return oracle.interventional_game(case.trees, row, case.background, case.weights)
        return oracle.path_dependent_game(case.trees, row)

    solved = [oracle.solve(game(row), players, banzhaf) for row in case.rows]
    values, matrices = (without_lone_output(np.array(part)) for part in zip(*solved, strict=True))
    return values, matrices, without_lone_output(game(case.rows[0])(set()))


def options_for(case, interventional):
    return {"data": case.background, "weights": case.weights} if interventional else {}


def methods(explainer, banzhaf):
    if banzhaf:
        return explainer.banzhaf_values, explainer.banzhaf_interaction_values
    return explainer.shap_values, explainer.shap_interaction_values


@given(cases())
def test_predict(case):
    rows = random_rows(case.random, 70, case.n_columns)
    expected = without_lone_output(np.array([oracle.predict(case.trees, row) for row in rows]))
    for n_rows in (1, 5, 70, 600):
        picks = np.arange(n_rows) % 70
        assert_close(case.ensemble.predict(rows[picks]), expected[picks], case.scale)


@pytest.mark.parametrize("banzhaf", [False, True], ids=["shapley", "banzhaf"])
@pytest.mark.parametrize("interventional", [False, True], ids=["covers", "background"])
@given(case=cases())
def test_three_routes_agree(case, interventional, banzhaf):
    players = [[column] for column in range(case.n_columns)]
    values, matrices, mean = solve_rows(case, interventional, players, banzhaf)
    options = options_for(case, interventional)
    fast = vecshap.TreeExplainer(case.ensemble, **options)
    exact = vecshap.ExactExplainer(case.ensemble, **options)
    for explainer, n_rows in ((exact, 3), *((fast, n) for n in (1, 3, 7, 19, 45, MANY))):
        picks = np.arange(n_rows) % 3
        get_values, get_matrices = methods(explainer, banzhaf)
        assert_close(get_values(case.rows[picks]), values[picks], case.scale)
        assert_close(get_matrices(case.rows[picks]), matrices[picks], case.scale)
        assert_close(explainer.expected_value, mean, case.scale)


@given(cases(most_columns=6), st.booleans())
def test_groups_are_true_players(case, interventional):
    labels = case.random.integers(3, size=case.n_columns)
    players = [np.flatnonzero(labels == label).tolist() for label in dict.fromkeys(labels)]
    values, matrices, _ = solve_rows(case, interventional, players)
    groups = {f"group {i}": columns for i, columns in enumerate(players)}
    options = options_for(case, interventional)
    for kind, n_rows in (("Exact", 3), ("Tree", 3), ("Tree", MANY)):
        explainer = getattr(vecshap, f"{kind}Explainer")(case.ensemble, groups=groups, **options)
        picks = np.arange(n_rows) % 3
        assert_close(explainer.shap_values(case.rows[picks]), values[picks], case.scale)
        assert_close(
            explainer.shap_interaction_values(case.rows[picks]), matrices[picks], case.scale
        )


@given(cases(), st.booleans(), st.booleans(), st.sampled_from([3, MANY]))
def test_chosen_pairs_are_cells_of_the_matrix(case, interventional, banzhaf, n_rows):
    explainer = vecshap.TreeExplainer(case.ensemble, **options_for(case, interventional))
    _, get_matrices = methods(explainer, banzhaf)
    rows = random_rows(case.random, n_rows, case.n_columns)
    first, second = case.random.integers(case.n_columns, size=(2, 3))
    chosen = get_matrices(rows, pairs=zip(first, second, strict=True))
    assert_close(chosen, get_matrices(rows)[:, first, second], case.scale)


@pytest.mark.parametrize("n_background", [0, 1, 70, 300, 700])
@pytest.mark.parametrize(
    ("n_columns", "depth", "stop"), [(4, 11, 0.05), (12, 12, 0.2), (16, 40, 0.46)]
)
def test_large_trees_against_enumeration(n_columns, depth, stop, n_background):
    """These are cut into pieces, and their leaves are split between tables and matching."""
    random = np.random.default_rng(depth)
    grown = (random_tree(random, n_columns, depth, stop=stop) for _ in range(50))
    trees = [next(tree for tree in grown if 500 < count_leaves(tree) < 3000)]
    ensemble = as_ensemble(trees, n_columns)
    data = random_rows(random, n_background, n_columns) if n_background else None
    rows = random_rows(random, 2000, n_columns)
    fast, exact = vecshap.TreeExplainer(ensemble, data), vecshap.ExactExplainer(ensemble, data)
    for method in ("shap_values", "shap_interaction_values"):
        expected = getattr(exact, method)(rows[-2:])
        for n_rows in (1, 2, 300, 2000):
            assert_close(getattr(fast, method)(rows[-n_rows:])[-2:], expected[-n_rows:], 1)


@pytest.mark.parametrize("interventional", [False, True])
def test_two_probabilities_that_add_up_to_one(interventional):
    """Only the first is computed."""
    random = np.random.default_rng(0)
    arrays = as_arrays([random_tree(random, 4, 5, stop=0.1)], 4)
    first = random.random(len(arrays["value"]))
    arrays |= {"value": np.c_[first, 1 - first], "base_value": [0, 0], "link": "probabilities"}
    ensemble = vecshap.TreeEnsemble.from_arrays(**arrays)
    data, rows = random_rows(random, 3, 4) if interventional else None, random_rows(random, 50, 4)
    fast, exact = vecshap.TreeExplainer(ensemble, data), vecshap.ExactExplainer(ensemble, data)
    for some in (rows[:1], rows):
        assert_close(fast.shap_values(some), exact.shap_values(some), 1)


@pytest.mark.parametrize("n_background", [1, 63, 64, 65, 4097, 9000])
def test_equal_weights_are_counted_as_any_others(n_background):
    """They are counted in bits, and unequal ones in histograms."""
    random = np.random.default_rng(n_background)
    ensemble = as_ensemble([random_tree(random, 7, 8, stop=0.1) for _ in range(3)], 7)
    data, rows = random_rows(random, n_background + 1, 7), random_rows(random, 500, 7)
    weighed = vecshap.TreeExplainer(ensemble, data, weights=np.arange(len(data)) > 0)
    counted = vecshap.TreeExplainer(ensemble, data[1:])
    assert_close(counted.shap_values(rows), weighed.shap_values(rows), 3)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("n_rows", [33, 34, 35])
def test_a_last_block_of_few_rows(n_rows, dtype, tolerance):
    """So many outputs make blocks of 32 rows. A call with few rows would not go through tiles."""
    random = np.random.default_rng(0)
    ensemble = as_ensemble([random_tree(random, 4, 5, width=600, stop=0.1)], 4)
    rows = random_rows(random, n_rows, 4)
    values = vecshap.TreeExplainer(ensemble, dtype=dtype).shap_values(rows)
    assert_close(values, vecshap.ExactExplainer(ensemble).shap_values(rows), 1, tolerance)


def test_one_row_of_many_trees_agrees_with_a_batch():
    """These fill several stores, each of several rosters and bundles."""
    random = np.random.default_rng(0)
    trees = [random_tree(random, 9, 9, stop=0.15) for _ in range(40)] * 40
    arrays = as_arrays(trees, 9)
    arrays["threshold"] = arrays["threshold"] + random.normal(size=len(arrays["threshold"]))
    explainer = vecshap.TreeExplainer(vecshap.TreeEnsemble.from_arrays(**arrays))
    assert sum(map(count_leaves, trees)) > 2**17
    rows = random_rows(random, 20, 9)
    singly = [explainer.shap_values(row) for row in rows]
    assert_close(singly, explainer.shap_values(rows), len(trees))


@cache
def trees_of_every_depth(n_columns):
    random = np.random.default_rng(0)
    trees = [random_tree(random, n_columns, depth, stop=0.45) for depth in (7, 14, 35) * 20]
    return as_ensemble(trees, n_columns)


@pytest.mark.parametrize("n_background", [1, 32, 33, 64, 65, 128, 129, 256, 257, 600, 2100])
@pytest.mark.parametrize("n_columns", [5, 30])
def test_one_row_against_a_background_agrees_with_a_batch(n_columns, n_background):
    """Its kernel comes in several widths, and leaves paths of over 16 players to the batch's.
    Against the largest background, tables take some of the leaves."""
    random = np.random.default_rng(n_background)
    data, rows = random_rows(random, n_background, n_columns), random_rows(random, 5, n_columns)
    explainer = vecshap.TreeExplainer(
        trees_of_every_depth(n_columns), data, weights=random.random(n_background)
    )
    for method in (explainer.shap_values, explainer.banzhaf_values):
        assert_close([method(row) for row in rows], method(rows), 10)


def test_a_last_block_of_one_row():
    """So many outputs make short blocks. Chains that are mostly zero are worth tables even for one
    row, while stumps take the soft tree."""
    zero, one = oracle.Leaf(np.zeros(1), 2), oracle.Leaf(np.ones(1), 1)
    chain = one
    for depth in range(200):
        chain = oracle.Split(depth % 2, -5 - depth / 1000, zero, chain)
    trees = [chain] * 20 + [oracle.Split(column, 0, zero, one) for column in range(50)]
    outputs = {"base_value": np.zeros(1000), "tree_output": [0] * 20 + [*range(50)]}
    explainer = vecshap.TreeExplainer(as_ensemble(trees, 50, **outputs))
    rows = np.random.default_rng(0).normal(size=(129, 50))
    for n_rows in (33, 65, 97, 129):
        assert_close(
            explainer.shap_values(rows[:n_rows])[-1], explainer.shap_values(rows[n_rows - 1]), 20
        )


def count_leaves(node):
    return (
        1 if isinstance(node, oracle.Leaf) else count_leaves(node.left) + count_leaves(node.right)
    )

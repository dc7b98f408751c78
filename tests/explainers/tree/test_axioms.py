"""The four Shapley axioms on random trees, and accuracy where other tools lose it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vecshap
from support.checks import assert_close
from support.models.random_trees import as_ensemble, cases, random_rows, random_tree
from support.oracle import Leaf, Split

modes = st.tuples(st.booleans(), st.sampled_from([1, 20, 3000]))


def explain(trees, rows, background):
    return vecshap.TreeExplainer(as_ensemble(trees, rows.shape[1]), background)(rows)


def rebuilt(node, leaf=lambda leaf: leaf, column=lambda column: column):
    if isinstance(node, Leaf):
        return leaf(node)
    left, right = rebuilt(node.left, leaf, column), rebuilt(node.right, leaf, column)
    return replace(node, column=column(node.column), left=left, right=right)


def draw_rows(case, mode, n_columns):
    interventional, n_rows = mode
    background = random_rows(case.random, 9, n_columns) if interventional else None
    return random_rows(case.random, n_rows, n_columns), background


@given(cases(most_columns=12, most_depth=9), modes)
def test_efficiency(case, mode):
    rows, background = draw_rows(case, mode, case.n_columns)
    result = explain(case.trees, rows, background)
    total = result.base_values + result.values.sum(axis=1)
    assert_close(total, case.ensemble.predict(rows), case.scale)


@given(cases(), modes)
def test_a_column_that_changes_nothing_gets_nothing(case, mode):
    unread, read = case.n_columns, case.n_columns + 1
    trees = [Split(read, 0.5, tree, tree) for tree in case.trees]
    values = explain(trees, *draw_rows(case, mode, read + 1)).values
    assert not values[:, unread].any()
    assert_close(values[:, read], values[:, unread], case.scale)


@given(cases(), modes)
def test_symmetry(case, mode):
    twin = case.n_columns
    mirrored = [rebuilt(tree, column=lambda column: column or twin) for tree in case.trees]
    rows, background = draw_rows(case, mode, twin + 1)
    for table in (rows, background) if mode[0] else (rows,):
        table[:, twin] = table[:, 0]
    values = explain(case.trees + mirrored, rows, background).values
    assert_close(values[:, 0], values[:, twin], case.scale)


@given(cases(), modes)
def test_linearity(case, mode):
    inputs = draw_rows(case, mode, case.n_columns)
    scaled = rebuilt(case.trees[0], leaf=lambda leaf: replace(leaf, value=-3 * leaf.value))
    expected = explain(case.trees, *inputs).values - 3 * explain(case.trees[:1], *inputs).values
    assert_close(explain([*case.trees, scaled], *inputs).values, expected, 3 * case.scale)


@given(cases(), modes)
def test_a_large_offset_in_the_leaves_costs_no_digits(case, mode):
    inputs = draw_rows(case, mode, case.n_columns)

    def moved(trees, by):
        return [rebuilt(tree, lambda leaf: replace(leaf, value=leaf.value + by)) for tree in trees]

    raised = moved(case.trees, 1e9)
    expected = explain(moved(raised, -1e9), *inputs).values
    assert_close(explain(raised, *inputs).values, expected, case.scale)


def chain(columns, thresholds, side_values, last_value, share):
    """Each split sends rows above its threshold on, with this share of its cover."""
    n = len(columns)
    left, right = np.full((2, 2 * n + 1), -1)
    left[:-1:2], right[:-1:2] = np.arange(1, 2 * n, 2), np.arange(2, 2 * n + 1, 2)
    return vecshap.TreeEnsemble.from_arrays(
        n_columns=max(columns) + 1,
        base_value=[0],
        tree_offsets=[0, 2 * n + 1],
        left=left,
        right=right,
        column=np.append(np.repeat(columns, 2), 0),
        threshold=np.append(np.repeat(thresholds, 2), 0),
        cover=np.append(1, np.tile([1 - share, share], n)),
        value=np.append(np.repeat(side_values, 2), last_value),
    )


@pytest.mark.parametrize("n", [*range(1, 19), 76, 77, 150, 1000])
@pytest.mark.parametrize("share", [0, 1e-3, 0.5, 0.999])
def test_a_conjunction_of_many_players_has_its_closed_form(n, share):
    """A share near 0 makes the integrand t**(n - 1), which needs the most points. Each count of
    points up to 8 has kernels of its own."""
    ensemble = chain(np.arange(n), np.zeros(n), np.zeros(n), 1.0, share)
    explainer = vecshap.TreeExplainer(ensemble)
    for n_rows in (1, 2, 9):
        values = explainer.shap_values(np.ones((n_rows, n)))
        assert_close(values, np.full((n_rows, n), (1 - share**n) / n), 1)


@pytest.mark.parametrize(
    ("n_present", "n_absent"),
    [(1, 2), (2, 2), (5, 6), (6, 6), (6, 7), (1, 40), (20, 3), (70, 2), (150, 0)],
)
def test_a_long_path_against_a_background_row_has_its_closed_form(n_present, n_absent):
    """The kernel for one row changes after 8 players on a path, and ends at 16."""
    n = n_present + n_absent + 5
    ensemble = chain(np.arange(n), np.zeros(n), np.zeros(n), 1.0, 0.5)
    row, other = np.ones((2, n))
    other[:n_present] = row[n - n_absent :] = 0
    explainer = vecshap.TreeExplainer(ensemble, other[None])
    orders = math.comb(n_present + n_absent, n_absent)
    expected = np.zeros(n)
    expected[:n_present] = 1 / (n_present * orders)
    expected[n - n_absent :] = -1 / (max(n_absent, 1) * orders)
    assert_close(explainer.shap_values(row), expected, 1, tolerance=1e-15)
    assert_close(explainer.shap_values([other, row]), [0 * expected, expected], 1, tolerance=1e-15)
    assert_close(explainer.shap_interaction_values(row).sum(axis=1), expected, 1)


@pytest.mark.parametrize("interventional", [False, True])
def test_a_chain_of_100_000_splits(interventional):
    random, n = np.random.default_rng(0), 100_000
    ensemble = chain(np.arange(n) % 3, np.arange(n), random.normal(size=n), 1.0, 0.9999)
    rows = random.uniform(0, 1.2 * n, (5, 3))
    data = rows[::-1] * 0.9 if interventional else None
    expected = vecshap.ExactExplainer(ensemble, data).shap_values(rows)
    assert_close(vecshap.TreeExplainer(ensemble, data).shap_values(rows), expected, 4)


def test_rows_of_one_tile_get_the_values_that_they_get_among_many():
    """One tile has a loop of its own, which a compiler vectorises only for large trees."""
    random = np.random.default_rng(0)
    explainer = vecshap.TreeExplainer(as_ensemble([random_tree(random, 3, 8, stop=0)], 3))
    rows = random_rows(random, 64, 3)
    assert_close(explainer.shap_values(rows[:32]), explainer.shap_values(rows)[:32], 1)

"""Single precision gives the double-precision values, to about six digits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vecshap
from support.checks import assert_close
from support.models.random_trees import as_arrays, as_ensemble, cases, random_rows, random_tree
from support.oracle import Leaf, Split

TOLERANCE = 1e-5


def assert_same_in_single(model, rows, scale, **options):
    double = vecshap.TreeExplainer(model, **options)
    single = vecshap.TreeExplainer(model, dtype="float32", **options)
    for call in (
        lambda explainer: explainer.shap_values(rows),
        lambda explainer: explainer(rows).values,
        lambda explainer: explainer.banzhaf_values(rows),
        lambda explainer: explainer.shap_interaction_values(rows),
        lambda explainer: explainer.shap_interaction_values(
            rows, pairs=[(0, 0), (0, rows.shape[1] - 1)]
        ),
    ):
        values = call(single)
        assert values.dtype == np.float32
        assert_close(values, call(double), scale, TOLERANCE)


@given(cases(), st.booleans(), st.sampled_from([1, 9, 17, 45, 4000]))
def test_random_trees(case, interventional, n_rows):
    options = {"data": case.background, "weights": case.weights} if interventional else {}
    rows = random_rows(case.random, n_rows, case.n_columns)
    assert_same_in_single(case.ensemble, rows, case.scale, **options)


@pytest.mark.parametrize("n_rows", [50, 3000])
def test_deep_trees(n_rows):
    random = np.random.default_rng(1)
    trees = [random_tree(random, 24, 40, stop=0.46) for _ in range(10)]
    assert_same_in_single(as_ensemble(trees, 24), random_rows(random, n_rows, 24), 1)


@pytest.mark.parametrize("n_rows", [50, 4000])
def test_one_huge_leaf_spoils_no_other_row(n_rows):
    random = np.random.default_rng(4)
    rows = random.normal(size=(n_rows, 6))

    def grow(column, is_last):
        if column == 6:
            return Leaf(np.array([1e7 if is_last else random.normal()]), 1e-9 if is_last else 1)
        return Split(column, 5 * is_last, grow(column + 1, False), grow(column + 1, is_last))

    model = as_ensemble([grow(0, True)], 6)
    for data in (None, rows[:40]):
        single = vecshap.TreeExplainer(model, data, dtype="float32").shap_values(rows)
        assert_close(single, vecshap.TreeExplainer(model, data).shap_values(rows), 1, TOLERANCE)


def scaled_model(scale):
    arrays = as_arrays([random_tree(np.random.default_rng(2), 4, 5, stop=0)], 4)
    return vecshap.TreeEnsemble.from_arrays(**{**arrays, "value": arrays["value"] * scale})


@pytest.mark.parametrize("scale", [1e-30, 1e29, 1e37])
@pytest.mark.parametrize("n_rows", [50, 3000])
def test_leaves_near_the_ends_of_the_range(scale, n_rows):
    rows = random_rows(np.random.default_rng(3), n_rows, 4)
    assert_same_in_single(scaled_model(scale), rows, scale)


def stump(low, high, **fields):
    leaves = (Leaf(np.array([value]), 1) for value in (low, high))
    return as_ensemble([Split(0, 0.5, *leaves)], 1, **fields)


@pytest.mark.parametrize("n_rows", [50, 3000])
def test_values_in_the_range_from_leaves_whose_gap_is_past_it(n_rows):
    assert_same_in_single(stump(-2.5e38, 2.5e38), np.ones((n_rows, 1)), 2.5e38)


def test_a_link_that_takes_small_leaves_past_the_range_is_refused():
    explainer = vecshap.TreeExplainer(stump(0, 100, link="exp"), [[0]], "response", dtype="float32")
    with pytest.raises(vecshap.InputError, match="too large for float32"):
        explainer.shap_values([1], check_additivity=False)


def test_top_interactions_lose_no_digits_over_many_rows():
    explainer = vecshap.TreeExplainer(scaled_model(1), dtype="float32")
    one, many = (explainer.top_interactions(np.ones((n, 4)))[0][2] for n in (1, 100_000))
    assert_close(many, one, one, TOLERANCE)


def test_values_past_the_range_are_refused():
    explainer = vecshap.TreeExplainer(scaled_model(1e45), dtype=np.float32)
    with pytest.raises(vecshap.InputError, match="too large for float32"):
        explainer.shap_values(np.zeros(4), check_additivity=False)


@pytest.mark.parametrize("dtype", ["float16", int, "single precision", ">f4", 32])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(vecshap.InputError, match='"float64" or "float32"'):
        vecshap.TreeExplainer(scaled_model(1), dtype=dtype)

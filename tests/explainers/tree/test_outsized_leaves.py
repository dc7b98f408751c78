"""A huge leaf costs no digits in the rows to which it does not matter, in any batch."""

import numpy as np
import pytest

from support.checks import assert_close
from support.models.random_trees import as_arrays, as_ensemble, random_rows, random_tree
from support.models.written import chain, from_arrays
from support.oracle import Leaf, Split
from vecshap import ExactExplainer, TreeEnsemble, TreeExplainer

N_COLUMNS = 5
ALGORITHMS = ["", "soft", "soft_row", "levels", "tables", "matching"]


def tree_with_outliers(random, depth, huge, outlier_cover):
    """Rows under 4 reach no huge leaf, even when mixed. Those of 2 to 4 come close."""

    def leaf(scale=1.0, cover=None):
        cover = random.uniform(1, 2) if cover is None else cover
        return Leaf(scale * random.normal(size=1), cover)

    column = int(random.integers(N_COLUMNS))
    if depth == 0:
        far = [leaf(cover=outlier_cover), leaf(huge, outlier_cover)]
        return Split(column, 2.0, leaf(), Split(column, 5.0, *far, False, None), False, None)
    children = [tree_with_outliers(random, depth - 1, huge, outlier_cover) for _ in range(2)]
    return Split(column, random.choice([0.5, 1.0, 1.5]), *children, False, None)


def model_with_outliers(huge, outlier_cover, **fields):
    random = np.random.default_rng(0)
    trees = [tree_with_outliers(random, depth, huge, outlier_cover) for depth in (0, 1, 2, 3, 3)]
    return as_ensemble(trees, N_COLUMNS, **fields)


ROWS = np.random.default_rng(1).uniform(0, 4, (3000, N_COLUMNS))
# The outliers' cover, and the explainer's arguments.
SETUPS = {
    "covers": (0.0, {}),
    "recounted": (1.0, {"data": ROWS / 2, "feature_perturbation": "tree_path_dependent"}),
    "one background row": (1.0, {"data": ROWS[-1:]}),
    "background": (1.0, {"data": ROWS[-40:]}),
    "heaviest leaves": (100.0, {"data": ROWS[-40:]}),
    "no weight": (1.0, {"data": np.r_[ROWS[:1] + 9, ROWS[:9]], "weights": np.arange(10)}),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("huge", [1e6, 1e12, 1e200])
def test_leaves_that_do_not_matter_cost_no_digits(huge, setup, algorithm, monkeypatch):
    monkeypatch.setenv("VECSHAP_ALGORITHM", algorithm)
    cover, options = SETUPS[setup]
    explainer = TreeExplainer(model_with_outliers(huge, cover), **options)
    exact = ExactExplainer(model_with_outliers(0.0, cover), **options)
    for method in ("shap_values", "shap_interaction_values", "banzhaf_values"):
        expected = getattr(exact, method)(ROWS[:20])
        for n_rows in (1, 3, 20, 3000):
            values = getattr(explainer, method)(ROWS[:n_rows])[:20]
            np.testing.assert_allclose(values, expected[:n_rows], rtol=0, atol=1e-13)


def test_they_cost_no_digits_behind_a_link():
    huge, plain = (
        TreeExplainer(model_with_outliers(size, 100.0, link="logistic"), ROWS[:9], "probability")
        for size in (1e12, 0.0)
    )
    np.testing.assert_allclose(huge.shap_values(ROWS), plain.shap_values(ROWS), rtol=0, atol=1e-14)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("cover", "data"), [(0.0, None), (1e-12, None), (1e-5, None), (1.0, ROWS[-40:])]
)
def test_each_row_is_right_to_its_own_scale(cover, data, algorithm, monkeypatch):
    monkeypatch.setenv("VECSHAP_ALGORITHM", algorithm)
    model = model_with_outliers(1e12, cover)
    rows = ROWS * np.where(np.arange(len(ROWS)) % 2, 1, 2)[:, None]  # Half reach the outliers.
    for method in ("shap_values", "shap_interaction_values"):
        expected = getattr(ExactExplainer(model, data), method)(rows[:40]).reshape(40, -1)
        scale = np.abs(expected).max(axis=1, keepdims=True) + 1
        values = getattr(TreeExplainer(model, data), method)(rows)[:40].reshape(40, -1)
        np.testing.assert_allclose(values / scale, expected / scale, rtol=0, atol=1e-12)


def test_each_output_has_its_own_scale():
    random = np.random.default_rng(0)
    arrays = as_arrays([tree_with_outliers(random, 3, 1e12, 0.0)], N_COLUMNS)
    alone = TreeExplainer(TreeEnsemble.from_arrays(**arrays)).shap_values(ROWS[:20])
    arrays["value"] = np.c_[1e12 * random.normal(size=len(arrays["value"])), arrays["value"]]
    both = TreeExplainer(TreeEnsemble.from_arrays(**arrays | {"base_value": [0, 0]}))
    np.testing.assert_allclose(both.shap_values(ROWS)[:20, :, 1], alone, rtol=0, atol=1e-13)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("setup", ["covers", "background"])
def test_they_hide_no_value_as_rounding_noise(setup, dtype):
    cover, options = SETUPS[setup]
    huge, plain = (
        TreeExplainer(model_with_outliers(size, cover), dtype=dtype, **options)
        for size in (1e25, 0)
    )
    assert huge(ROWS).rounding_error.max() < 1000 * np.finfo(dtype).eps
    pairs = [[each[:2] for each in one.top_interactions(ROWS)] for one in (huge, plain)]
    assert pairs[0] == pairs[1] != []


def test_a_row_that_reaches_one_has_its_rounding_error():
    e = TreeExplainer(model_with_outliers(1e12, 1.0), ROWS[:40])(np.r_[ROWS[:1], ROWS[:1] + 9])
    assert e.rounding_error[0] < 1e-12
    assert e.rounding_error[1] > 1e-5


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(4))
def test_random_trees_with_huge_leaves_of_no_cover(seed, algorithm, monkeypatch):
    monkeypatch.setenv("VECSHAP_ALGORITHM", algorithm)
    random = np.random.default_rng(seed)
    arrays = as_arrays([random_tree(random, 7, 10, width=2, stop=0.1) for _ in range(2)], 7)
    arrays["value"][arrays["cover"] == 0] *= 1e12
    model, rows = TreeEnsemble.from_arrays(**arrays), random_rows(random, 100, 7)
    for method in ("shap_values", "shap_interaction_values"):
        expected = getattr(ExactExplainer(model), method)(rows).reshape(100, -1)
        scale = np.abs(expected).max(axis=1, keepdims=True) + 1
        values = getattr(TreeExplainer(model), method)(rows).reshape(100, -1)
        np.testing.assert_allclose(values / scale, expected / scale, rtol=0, atol=1e-12)


def test_a_long_chain_of_them_does_not_grow_as_its_square():
    nodes = chain(100_000)
    is_exit = np.asarray(nodes["left"]) < 0
    is_exit[-1] = False
    nodes |= {"value": np.where(is_exit, 1e12, 1.0), "cover": np.where(is_exit, 0.0, 1.0)}
    model, rows = from_arrays(nodes), np.array([[5.0, 50, 500], [1e6, 1e6, 1e6]])
    expected = ExactExplainer(model).shap_values(rows)
    assert_close(TreeExplainer(model).shap_values(rows), expected, scale=1e12)

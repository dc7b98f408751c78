"""Validating flat arrays, and routing rows through them."""

import numpy as np
import pytest
from scipy import sparse

import vecshap
from vecshap import ModelError, TreeEnsemble

STUMP = {
    "n_columns": 2,
    "base_value": [0.0],
    "tree_offsets": [0, 3],
    "left": [1, -1, -1],
    "right": [2, -1, -1],
    "column": [0, 0, 0],
    "threshold": [0.5, 0, 0],
    "cover": [4, 1, 3],
    "value": [0, 1, 0],
}


def stump(**changes):
    return TreeEnsemble.from_arrays(**{**STUMP, **changes})


def goes_left(ensemble, values):
    """By prediction, which must agree with what the explainer's values add up to."""
    rows = np.column_stack([values, np.zeros(len(values))])
    predicted = ensemble.predict(rows)
    explainer = vecshap.TreeExplainer(ensemble)
    totals = explainer.shap_values(rows, check_additivity=False).sum(axis=1)
    np.testing.assert_allclose(totals + explainer.expected_value, predicted, atol=1e-15)
    return (predicted == 1).tolist()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"right": [3, -1, -1]}, "tree 0, node 0: child 3, but the tree has 3 nodes"),
        ({"right": [-1, -1, -1]}, "node 0: child -1"),
        ({"left": [-2, -1, -1]}, "node 0: child -2"),
        ({"right": [1, -1, -1]}, "child 1 is reached twice"),
        ({"left": [1, 0, -1], "right": [2, 0, -1]}, "node 1: child 0 is reached twice"),
        ({"left": [2**32 + 1, -1, -1]}, r"left\[0\] is 4294967297"),
        ({"left": [1.5, -1, -1]}, r"left\[0\] is 1.5"),
        ({"left": ["a", "b", "c"]}, "left is not an array of numbers"),
        ({"column": [40, 0, 0]}, "node 0: column 40, but the model has 2"),
        ({"column": [-1, 0, 0]}, "column -1"),
        ({"threshold": [np.nan, 0, 0]}, "threshold is NaN"),
        ({"value": [0, np.inf, 0]}, "node 1: the leaf's value is inf"),
        ({"value": [0, 1e291, 0]}, r"value is 1e\+291, and the limit on its magnitude is 1e\+290"),
        ({"base_value": [-1e291]}, r"is -1e\+291, and the limit on its magnitude is 1e\+290"),
        ({"cover": [0, 1e291, 1]}, r"cover is 1e\+291, but must be from 0 to 1e\+290"),
        ({"value": [0, 0, np.nan]}, "node 2: the leaf's value is nan"),
        ({"value": np.zeros((3, 2))}, "leaves hold 2 values, but base_value has 1"),
        ({"cover": [0, -1, 1]}, "node 1: its cover is -1"),
        ({"cover": [0, 1, np.nan]}, "node 2: its cover is nan"),
        ({"cover": [1, 1]}, "cover has 2 entries, but should have 3"),
        ({"base_value": []}, "base_value is empty"),
        ({"base_value": [np.nan]}, "base_value 0 is nan"),
        ({"tree_offsets": [0, 2]}, "tree_offsets must run from 0 to 3"),
        ({"tree_offsets": [0, 0, 3]}, "tree_offsets goes from 0 to 0"),
        ({"tree_offsets": [0, 9, 3]}, "tree_offsets goes from 0 to 9"),
        ({"tree_output": [1]}, "tree 0 adds to output 1, but the model has 1"),
        ({"tree_round": [-1]}, "tree 0 is in round -1"),
        ({"category_set": [0, -1, -1]}, "category_set must be -1 or index the 0 sets"),
        ({"category_set": [0, -1, -1], "category_sets": [[-1]]}, "category code -1"),
        ({"n_columns": 2**30}, "n_columns is 1073741824"),
        ({"link": "probit"}, "link is 'probit'"),
        ({"precision": "float16"}, "precision is 'float16'"),
        ({"missing_range": (1, 0)}, "missing range runs from 1 to 0"),
        ({"n_columns": 2.7}, r"n_columns\[0\] is 2.7"),
        ({"n_columns": None}, "n_columns is None"),
        ({"value": [0, 1j, 0]}, "value is not an array of numbers"),
        ({"threshold": [np.ma.masked, 0, 0]}, "threshold .* holds np.ma.masked"),
        ({"value": [[0], [np.ma.masked], [1]]}, "value .* holds np.ma.masked"),
        ({"threshold": np.ma.masked_equal([0.5, 0, 0], 0.5)}, "threshold .* holds np.ma.masked"),
        ({"value": [[0], np.ma.masked_equal([1], 1), [1]]}, "value .* holds np.ma.masked"),
        ({"category_sets": [np.ma.masked_equal([1, 2], 2)]}, "set .* holds np.ma.masked"),
        ({"link_scale": np.ma.masked}, "link_scale .* holds np.ma.masked"),
        ({"category_sets": [[1.5]]}, r"a category set\[0\] is 1.5"),
        ({"category_sets": [1, 2]}, "category_sets must be a list of lists, but holds 1"),
        ({"missing_range": (1, 2, 3)}, "must be 2 numbers"),
        ({"feature_names": ["a"]}, "1 feature_names for 2 columns"),
    ],
)
def test_malformed_arrays_are_refused_by_name(changes, cause):
    with pytest.raises(ModelError, match=cause):
        stump(**changes)


def test_unreached_nodes_may_hold_anything():
    junk = {name: [*STUMP[name], 2**31 - 1] for name in ("left", "right", "column")}
    junk |= {name: [*STUMP[name], np.nan] for name in ("threshold", "cover", "value")}
    assert goes_left(stump(tree_offsets=[0, 4], **junk), [0, 1]) == [True, False]


def test_no_trees_leave_the_base_value():
    empty = {name: [] for name in ("left", "right", "column", "threshold", "cover", "value")}
    result = vecshap.TreeExplainer(stump(tree_offsets=[0], base_value=[2.5], **empty))([[1, 2]])
    assert (result.values.tolist(), result.base_values.tolist()) == ([[0, 0]], [2.5])


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("comparison", ["<=", "<"])
@pytest.mark.parametrize("missing_left", [False, True])
def test_numbers_are_compared_exactly(precision, comparison, missing_left):
    special = [0.0, -0.0, 0.1, -0.1, 0.5, 1e-46, -1e-46, 5e-324, 1e-40, 3.4028235e38, 1e39, -1e39]
    thresholds = np.array([*special, np.inf, -np.inf])
    with np.errstate(over="ignore"):
        near = [thresholds, thresholds.astype("f4")]
        values = np.concatenate(
            [*near, *(np.nextafter(x, x.dtype.type(to)) for x in near for to in (-np.inf, np.inf))]
        )
        cast = values.astype(precision).astype(float)
    for threshold in thresholds:
        ensemble = stump(
            threshold=[threshold, 0, 0],
            precision=precision,
            comparison=comparison,
            missing_left=[missing_left] * 3,
        )
        expected = cast < threshold if comparison == "<" else cast <= threshold
        assert goes_left(ensemble, [*values, np.nan]) == [*expected, missing_left]


def test_a_range_is_missing_only_where_a_split_says_so():
    values = [-1.5, -1, 0, 0.25, 0.3, np.nan]
    flagged = stump(missing_range=(-1, 0.25), range_is_missing=[1, 0, 0])
    assert goes_left(flagged, values) == [True, False, False, False, True, False]
    assert goes_left(stump(missing_range=(-1, 0.25)), values) == [True] * 5 + [False]


@pytest.mark.parametrize("rounding", ["down", "toward_zero"])
@pytest.mark.parametrize("members", [[], [0, 31, 32], [0, 511], [0, 512, 70_000]])
@pytest.mark.parametrize("missing_left", [False, True])
def test_category_sets(rounding, members, missing_left):
    ensemble = stump(
        category_set=[0, -1, -1],
        category_sets=[members],
        category_rounding=rounding,
        missing_left=[missing_left] * 3,
    )
    codes = [0, 0.9, 1, 31, 32, 33, 511, 512, 70_000, 70_001]
    expected = [int(code) in members for code in codes]
    expected += [rounding == "toward_zero" and 0 in members, *[False] * 5, missing_left]
    assert (
        goes_left(ensemble, [*codes, -0.5, -1, 2**31, 2**32, np.inf, -np.inf, np.nan]) == expected
    )


def test_every_layout_gives_the_same_values():
    rows = np.random.default_rng(0).integers(0, 2, (70, 2)).astype(float)
    explainer = vecshap.TreeExplainer(stump())
    expected = np.column_stack([np.where(rows[:, 0], -0.25, 0.75), np.zeros(70)])
    reversed_twice = rows[::-1, ::-1].copy()[::-1, ::-1]
    for same in (rows, np.asfortranarray(rows, "f4"), reversed_twice, sparse.csr_array(rows)):
        np.testing.assert_array_equal(explainer.shap_values(same), expected)


def test_a_model_without_covers_needs_data():
    ensemble = stump(cover=None)
    with pytest.raises(ModelError, match="stores no covers"):
        vecshap.TreeExplainer(ensemble)
    for mode in ("interventional", "tree_path_dependent"):
        explainer = vecshap.TreeExplainer(ensemble, [[0, 0], [1, 0]], feature_perturbation=mode)
        assert explainer.shap_values([0, 0]).tolist() == [0.5, 0]


def test_a_masked_array_is_read_once_it_is_filled():
    masked = np.ma.masked_equal([0.5, 0, 0], 0.5)
    assert goes_left(stump(threshold=masked.filled(2)), [1, 3]) == [True, False]
    assert goes_left(stump(threshold=np.ma.array([2, 0, 0])), [1, 3]) == [True, False]


@pytest.mark.parametrize(("codes", "count"), [([], 1), ([0], 1), ([3, 31], 32), ([600, 2], 601)])
def test_code_counts_cover_the_sets_that_splits_use(codes, count):
    ensemble = stump(category_set=[0, -1, -1], category_sets=[codes, [9000]])
    assert ensemble._trees.code_counts().tolist() == [count, 0]
    assert stump()._trees.code_counts().tolist() == [0, 0]

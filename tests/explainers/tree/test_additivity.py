"""The additivity check passes rounding, and stops anything more."""

import numpy as np
import pytest

from support.checks import assert_close
from support.models.random_trees import as_arrays, as_ensemble, random_rows, random_tree
from support.oracle import Leaf, Split
from vecshap import AdditivityError, ExactExplainer, TreeEnsemble, TreeExplainer

RANDOM = np.random.default_rng(4)
TREES = [random_tree(RANDOM, 3, 4, width=2, stop=0) for _ in range(3)]
ROWS = random_rows(RANDOM, 5, 3)
LARGE_OUTPUTS = as_ensemble(TREES, 3, base_value=[1e4, 1e4])
CANCELLING_LEAVES = as_ensemble([Leaf(np.full(2, value), 1) for value in (5e5, -5e5)], 3)

CALLS = {
    "array": lambda explainer, **options: explainer.shap_values(ROWS, **options),
    "list": lambda explainer, **options: explainer.shap_values(ROWS.tolist(), **options),
    "interactions": lambda explainer, **options: explainer(ROWS, None, True, **options).values,
}


def skewed(explainer, by):
    """Only the last output is wrong."""
    explainer._solver._expected[-1] += by
    return explainer


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("model", "dtype", "allowed"),
    [
        (LARGE_OUTPUTS, "float64", 1e-5),
        (LARGE_OUTPUTS, "float32", 10),
        (CANCELLING_LEAVES, "float64", 1e-7),
        (CANCELLING_LEAVES, "float32", 1),
    ],
)
def test_a_miss_is_measured_against_the_outputs_and_the_leaves(model, dtype, allowed, call):
    values = call(skewed(TreeExplainer(model, dtype=dtype), allowed / 2))
    explainer = skewed(TreeExplainer(model, dtype=dtype), allowed * 2)
    with pytest.raises(AdditivityError, match="row 0 miss the model's output"):
        call(explainer)
    np.testing.assert_array_equal(call(explainer, check_additivity=False), values)


@pytest.mark.parametrize(("dtype", "scale"), [("float64", 1e-320), ("float32", 1e-43)])
def test_values_that_underflow_are_no_miss(dtype, scale):
    arrays = as_arrays(TREES, 3)
    tiny = TreeEnsemble.from_arrays(**{**arrays, "value": arrays["value"] * scale})
    expected = TreeExplainer(as_ensemble(TREES, 3)).shap_values(ROWS) * scale
    assert_close(TreeExplainer(tiny, dtype=dtype).shap_values(ROWS), expected, scale, 0.5)


@pytest.mark.parametrize("kind", [TreeExplainer, ExactExplainer])
def test_an_output_that_overflows_is_named_by_its_row(kind, monkeypatch):
    monkeypatch.setattr("vecshap._support.running._SLICE_CELLS", 1)
    stump = Split(0, 0.5, Leaf(np.zeros(1), 1), Leaf(np.full(1, 1000.0), 1))
    explainer = kind(as_ensemble([stump], 1, link="exp"), [[0.0]], model_output="response")
    rows = np.zeros((96, 1))
    rows[70] = 1
    with pytest.raises(AdditivityError, match="row 70 miss the model's output, inf"):
        explainer.shap_values(rows)

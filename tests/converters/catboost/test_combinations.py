import pickle
from dataclasses import replace

import catboost
import numpy as np
import pytest
from scipy import sparse

import vecshap
from support.checks import assert_explains
from support.models.catboost import (
    CLASSES,
    MANY_ROWS,
    ROWS,
    TRAIN,
    assert_close,
    fit,
    fit_combinations,
    own_shap_values,
    raw,
    rows_at_borders,
)
from vecshap import TreeEnsemble, TreeExplainer
from vecshap._converters.catboost.booster import convert


@pytest.fixture(scope="module")
def model():
    return fit_combinations()


def assert_matches_catboost(model, rows):
    with pytest.raises(vecshap.UnsupportedModelError, match="combinations"):
        TreeExplainer(model)
    explainer = TreeExplainer(model, combinations="share")
    values, base = own_shap_values(model, rows)
    assert_close(explainer.shap_values(rows), values)
    np.testing.assert_allclose(explainer.expected_value, base, rtol=0, atol=1e-12)


def test_refusal_names_the_columns_and_the_ways_out(model):
    with pytest.raises(vecshap.UnsupportedModelError, match=r"such as '\w+' with '\w+'") as error:
        TreeExplainer(model)
    for way_out in ('combinations="share"', "max_ctr_complexity=1", "vecshap.Explainer"):
        assert way_out in str(error.value)


@pytest.mark.parametrize(
    "options",
    [
        {"nan_mode": "Min"},
        {"nan_mode": "Max"},
        {"combinations_ctr": ["Buckets", "BinarizedTargetMeanValue", "Counter"]},
        {"target": CLASSES, "kind": catboost.CatBoostClassifier},
    ],
    ids=["nan_min", "nan_max", "other_ctrs", "classes"],
)
def test_shared_values_are_catboosts_own(options):
    model = fit_combinations(**options)
    assert_matches_catboost(model, rows_at_borders(model))


def test_trees_that_are_not_symmetric(model):
    # Only a GPU trains these with combinations.
    model = model.copy()
    model._convert_to_asymmetric_representation()
    assert_matches_catboost(model, MANY_ROWS[:200])


def test_sparse_rows():
    rows = np.c_[TRAIN[["flag", "shop"]], TRAIN["city"].factorize()[0], (TRAIN["size"] * 3).round()]
    rows = rows.astype(int)
    assert_matches_catboost(
        fit_combinations(rows=rows, cat_features=[0, 1, 2]), sparse.csr_matrix(rows)
    )


def test_every_mode(model):
    assert (1, 4) in convert(model, combinations="share").schema.derivation.sources
    assert_explains(
        model, ROWS, raw(model, ROWS), tolerance=1e-12, background=TRAIN[:15], combinations="share"
    )


def test_a_group_takes_a_share_for_each_of_its_columns():
    """Every split is moved to one combination of three columns, which so earns everything."""
    rows = np.random.default_rng(0).integers(3, size=(600, 3))
    model = fit_combinations(rows.sum(axis=1) % 3, rows=rows, cat_features=[0, 1, 2])
    conversion = convert(model, combinations="share")
    column = conversion.schema.derivation.sources.index((0, 1, 2))
    arrays = replace(conversion.arrays, column=np.full_like(conversion.arrays.column, column))
    ensemble = TreeEnsemble._of(replace(conversion, arrays=arrays, probe=None))
    pair, alone = TreeExplainer(ensemble, groups={"pair": [0, 2]}).shap_values(rows[:9]).T
    assert alone.all()
    assert_close(pair, 2 * alone)


def test_zero_rows(model):
    assert TreeExplainer(model, combinations="share").shap_values(ROWS[:0]).shape == (0, 5)


def test_explainer_pickles(model):
    explainer = TreeExplainer(model, combinations="share")
    copy = pickle.loads(pickle.dumps(explainer))
    np.testing.assert_array_equal(copy.shap_values(ROWS), explainer.shap_values(ROWS))


@pytest.mark.parametrize("file_format", ["json", "cbm"])
def test_files(model, file_format, tmp_path):
    model.save_model(tmp_path / "model", format=file_format)
    ensemble = TreeEnsemble.from_model(tmp_path / "model", combinations="share")
    assert_close(ensemble.predict(MANY_ROWS), raw(model, MANY_ROWS))


def test_sharing_changes_nothing_without_combinations():
    model = fit()
    np.testing.assert_array_equal(
        TreeExplainer(model, combinations="share").shap_interaction_values(ROWS),
        TreeExplainer(model).shap_interaction_values(ROWS),
    )


def test_unknown_convention(model):
    with pytest.raises(vecshap.InputError, match="split"):
        TreeExplainer(model, combinations="split")

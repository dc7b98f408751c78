import pickle

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import vecshap
from support.checks import assert_explains
from support.models.catboost import (
    CATEGORICAL,
    CLASSES,
    MANY_ROWS,
    ROWS,
    TARGET,
    TRAIN,
    assert_close,
    fit,
    fit_classifier,
    own_shap_values,
    raw,
    rows_at_borders,
)
from vecshap import TreeEnsemble, TreeExplainer

POLICIES = ["SymmetricTree", "Depthwise", "Lossguide"]
NUMERIC = ["age", "size"]
BACKGROUND = TRAIN[:15]


def assert_right_in_every_mode(model, rows=ROWS):
    background = BACKGROUND[list(rows.columns)]
    assert_explains(model, rows, raw(model, rows), tolerance=1e-12, background=background)


def assert_predicts(model, rows):
    assert_close(TreeEnsemble.from_model(model).predict(rows), raw(model, rows))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("fitter", [fit, fit_classifier])
def test_categorical_features(policy, fitter):
    assert_right_in_every_mode(fitter(grow_policy=policy, min_data_in_leaf=40))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("fitter", [fit, fit_classifier])
def test_values_are_catboosts_own(policy, fitter):
    model = fitter(grow_policy=policy, depth=6 if policy == "SymmetricTree" else 2, iterations=6)
    # Where a leaf's sibling is a split, CatBoost's own values do not add up to its prediction.
    assert policy == "SymmetricTree" or (model.get_tree_leaf_counts() == 4).all()
    explainer = TreeExplainer(model)
    values, base = own_shap_values(model, MANY_ROWS[:200])
    assert_close(explainer.shap_values(MANY_ROWS[:200]), values)
    np.testing.assert_allclose(explainer.expected_value, base, rtol=0, atol=1e-12)


def test_target_with_a_large_mean():
    model = fit(TARGET + 10)
    assert model.get_scale_and_bias()[1] > 10
    assert_right_in_every_mode(model)


@pytest.mark.parametrize(("fitter", "bias"), [(fit, [3.0]), (fit_classifier, [1.0, -2.0, 0.5])])
def test_scale_and_bias(fitter, bias):
    model = fitter()
    model.set_scale_and_bias(-2.5, bias)
    assert_right_in_every_mode(model)


def test_nan_above_every_border():
    model = fit(rows=TRAIN[NUMERIC], nan_mode="Max")
    assert ROWS["age"].isna().any()
    assert_right_in_every_mode(model, ROWS[NUMERIC])


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("nan_mode", ["Min", "Max", "Forbidden"])
def test_rows_at_borders(policy, nan_mode):
    rows = TRAIN.fillna(0) if nan_mode == "Forbidden" else TRAIN
    model = fit(rows=rows, grow_policy=policy, nan_mode=nan_mode, iterations=30)
    assert_predicts(model, rows_at_borders(model))


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_infinities_in_training(nan_mode):
    rows = TRAIN.assign(age=TRAIN["age"].mask(TARGET > 3, np.inf).mask(TARGET < -1, -np.inf))
    model = fit(rows=rows, nan_mode=nan_mode, iterations=30)
    assert_predicts(model, rows_at_borders(model))


@pytest.mark.parametrize(
    "ctrs",
    [
        ["Borders:TargetBorderCount=3:Prior=-1:Prior=2.5"],
        ["Buckets:TargetBorderCount=2"],
        ["BinarizedTargetMeanValue:TargetBorderCount=6"],
        ["Counter:CtrBorderCount=50"],
        ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4"],
    ],
    ids=str,
)
def test_ctr_types(ctrs):
    model = fit(simple_ctr=ctrs, iterations=30)
    assert model.get_feature_importance(type="PredictionValuesChange")[4] > 0
    assert_predicts(model, MANY_ROWS)


def test_one_hot_splits_on_every_column():
    model = fit(one_hot_max_size=255, iterations=30)
    assert_predicts(model, MANY_ROWS)
    assert_right_in_every_mode(model)


def test_several_targets():
    model = fit(np.c_[TARGET, TRAIN["shop"] % 2], loss_function="MultiRMSE", iterations=20)
    assert_predicts(model, MANY_ROWS)
    assert_right_in_every_mode(model)


@pytest.mark.parametrize(
    "options", [{"depth": 0}, {"grow_policy": "Lossguide", "min_data_in_leaf": 1000}], ids=str
)
def test_trees_without_a_split(options):
    assert_right_in_every_mode(fit(**options))


def test_weights_and_empty_leaves():
    weights = np.random.default_rng(0).exponential(size=len(TRAIN))
    model = fit_classifier(
        CLASSES > 0, depth=8, class_weights=[1, 3], fitting={"sample_weight": weights}
    )
    assert (model.get_leaf_weights() == 0).any()
    assert_close(TreeExplainer(model).shap_values(ROWS), own_shap_values(model, ROWS)[0])
    assert_right_in_every_mode(model)


@pytest.mark.parametrize("use_best_model", [True, False])
def test_early_stopping(use_best_model):
    fitting = {"eval_set": (MANY_ROWS[:50], TARGET[:50]), "early_stopping_rounds": 3}
    model = fit(iterations=50, use_best_model=use_best_model, fitting=fitting)
    assert model.tree_count_ < 50
    assert_predicts(model, MANY_ROWS)


def test_tree_limit_counts_iterations():
    model = fit_classifier()
    explanation = TreeExplainer(model, tree_limit=5)(ROWS)
    expected = model.predict(ROWS, "RawFormulaVal", ntree_end=5)
    assert_close(explanation.base_values + explanation.values.sum(axis=1), expected)


def test_sum_of_models():
    model = catboost.sum_models([fit(), fit(TARGET**2, depth=2)], weights=[0.5, 2])
    assert_predicts(model, MANY_ROWS)


def test_dropped_features_are_not_asked_for():
    model = fit(ignored_features=["age", "flag"])
    expected = raw(model, MANY_ROWS)
    model.drop_unused_features()
    ensemble = TreeEnsemble.from_model(model)
    assert_close(ensemble.predict(MANY_ROWS), expected)
    assert_close(ensemble.predict(MANY_ROWS[["shop", "size", "city"]]), expected)


def test_dropped_features_keep_their_place_in_an_array():
    model = fit(rows=TRAIN[NUMERIC].to_numpy(), ignored_features=[0])
    model.drop_unused_features()
    assert_predicts(model, ROWS[NUMERIC].to_numpy())


@pytest.mark.parametrize(
    "recast",
    [
        lambda rows: rows[rows.columns[::-1]],
        lambda rows: rows.astype(dict.fromkeys(CATEGORICAL, "category")),
        lambda rows: rows.astype({"shop": str, "flag": "Int8"}),
        lambda rows: rows.to_numpy(),
        lambda rows: rows.to_numpy().tolist(),
        lambda rows: pl.DataFrame(rows.to_dict("list")),
    ],
    ids=["reordered", "category", "text", "objects", "lists", "polars"],
)
def test_kinds_of_rows(recast):
    model = fit()
    assert_close(TreeEnsemble.from_model(model).predict(recast(MANY_ROWS)), raw(model, MANY_ROWS))


def test_an_absent_entry_is_zero():
    rows = TRAIN[["flag", "shop"]].to_numpy()
    assert_predicts(fit(rows=rows, cat_features=[1]), sparse.csr_matrix(rows))


@pytest.mark.parametrize("label", [np.nan, 1.5])
def test_labels_that_catboost_rejects(label):
    rows = ROWS.astype({"shop": object})
    rows.loc[3, "shop"] = label
    with pytest.raises(vecshap.InputError, match="shop"):
        TreeExplainer(fit())(rows)


def test_explainer_pickles():
    explainer = TreeExplainer(fit())
    copy = pickle.loads(pickle.dumps(explainer))
    np.testing.assert_array_equal(copy.shap_values(ROWS), explainer.shap_values(ROWS))


def test_unfitted_model():
    with pytest.raises(vecshap.ModelError, match="CatBoostRegressor is not fitted"):
        TreeExplainer(catboost.CatBoostRegressor())


def test_pool_is_not_a_model():
    with pytest.raises(vecshap.UnsupportedModelError, match="Pool"):
        TreeExplainer(catboost.Pool([[1.0]]))


@pytest.mark.parametrize("kind", ["text", "embedding"])
def test_text_and_embedding_features_are_refused(kind):
    column = {
        "text": [f"grade {grade} word{grade} seen" for grade in CLASSES],
        "embedding": list(np.c_[TARGET, TRAIN["size"]]),
    }
    rows = pd.DataFrame({"size": TRAIN["size"], "extra": column[kind]})
    model = fit_classifier(rows=rows, iterations=2, **{f"{kind}_features": ["extra"]})
    with pytest.raises(
        vecshap.UnsupportedModelError, match=rf"{kind} features.*vecshap\.Explainer"
    ):
        TreeExplainer(model)


def test_a_frame_with_columns_0_to_3_is_matched_by_name(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)))
    model = fit(rows @ [1, 2, 4, 8], rows=rows)
    model.save_model(tmp_path / "model.json", format="json")
    for source in (model, tmp_path / "model.json"):
        explainer = TreeExplainer(source)
        values = explainer.shap_values(rows.to_numpy())
        assert_close(explainer.shap_values(rows.iloc[:, ::-1]), values[:, ::-1])
        assert_close(explainer.shap_values(rows.add_prefix("x")), values)

"""Live XGBoost models, against XGBoost's own output."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb

import vecshap
from support.checks import assert_explains
from support.models.xgboost import (
    IGNORE_DEPRECATION,
    RELEASE,
    SMALL,
    TOLERANCE,
    as_codes,
    assert_close,
    boundary_rows,
    category_data,
    document_of,
    margin,
    model_of,
    numeric_data,
    reverse_categories,
    total,
    train,
)
from vecshap import TreeEnsemble, TreeExplainer

pytestmark = IGNORE_DEPRECATION

X, y = numeric_data()
ROWS = X[:12]
BINARY, THREE_CLASSES = (y > 1).astype(int), np.digitize(y, [-1, 2])
TARGETS = np.column_stack([y, X[:, 3] + 10])
DART = {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}
VECTOR = {"multi_strategy": "multi_output_tree"}

MODELS = {
    "regression": (xgb.XGBRegressor, {}, y),
    "exact": (xgb.XGBRegressor, {"tree_method": "exact"}, y),
    "approx": (xgb.XGBRegressor, {"tree_method": "approx"}, y),
    "lossguide": (
        xgb.XGBRegressor,
        {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 9},
        y,
    ),
    "no split": (xgb.XGBRegressor, {"gamma": 1e9, "base_score": 3.0}, y),
    "binary": (xgb.XGBClassifier, {}, BINARY),
    "multi-class": (xgb.XGBClassifier, {}, THREE_CLASSES),
    "multi-label": (xgb.XGBClassifier, {}, np.column_stack([BINARY, X[:, 3] > 0])),
    "multi-output": (xgb.XGBRegressor, {}, TARGETS),
    "dart": (xgb.XGBRegressor, DART, y),
    "dart classes": (xgb.XGBClassifier, DART, THREE_CLASSES),
    "forest": (xgb.XGBRFRegressor, {}, y),
    "forest classes": (xgb.XGBRFClassifier, {}, THREE_CLASSES),
    "boosted forest": (
        xgb.XGBClassifier,
        {"num_parallel_tree": 2, "subsample": 0.6},
        THREE_CLASSES,
    ),
    "vector leaves": (xgb.XGBRegressor, VECTOR, TARGETS),
    "vector classes": (xgb.XGBClassifier, VECTOR, THREE_CLASSES),
}


def fit(kind):
    wrapper, parameters, target = MODELS[kind]
    return wrapper(**SMALL | parameters).fit(X, target)


def assert_explains_margin(model, rows, **options):
    assert_explains(model, rows, margin(model, rows), tolerance=TOLERANCE, **options)


@pytest.mark.parametrize("kind", MODELS)
def test_every_mode(kind):
    assert_explains_margin(fit(kind), ROWS, background=X[20:30])


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind != "no split"])
def test_routing_at_thresholds_nan_and_infinity(kind):
    model = fit(kind)
    rows = boundary_rows(model.get_booster(), X)
    assert_close(TreeEnsemble.from_model(model).predict(rows), margin(model, rows))


@pytest.mark.parametrize(
    "kind", ["regression", "binary", "multi-class", "forest", "boosted forest"]
)
def test_agrees_with_xgboosts_contributions_and_interactions(kind):
    booster = fit(kind).get_booster()
    explainer, matrix = TreeExplainer(booster), xgb.DMatrix(ROWS)
    values = booster.predict(matrix, pred_contribs=True)
    pairs = booster.predict(matrix, pred_interactions=True)
    if values.ndim == 3:
        values, pairs = np.moveaxis(values, 1, -1), np.moveaxis(pairs, 1, -1)
    assert_close(explainer.shap_interaction_values(ROWS), pairs[:, :-1, :-1])
    explanation = explainer(ROWS)
    assert_close(np.hstack([explanation.values, explanation.base_values[:, None]]), values)


@pytest.mark.parametrize("kind", ["dart", "vector leaves"])
def test_agrees_with_xgboosts_contributions_for_weighted_and_vector_trees(kind):
    if kind == "vector leaves" and RELEASE < (3, 4):
        pytest.skip("XGBoost has no contributions for vector leaves yet")
    booster = fit(kind).get_booster()
    values = booster.predict(xgb.DMatrix(ROWS), pred_contribs=True)
    assert_close(TreeExplainer(booster).shap_values(ROWS), np.moveaxis(values, -1, 1)[:, :-1])


def test_missing_must_be_a_number():
    with pytest.raises(vecshap.InputTypeError, match="missing must be a number, not 'NA'"):
        TreeEnsemble.from_model(fit("regression"), missing="NA")


def test_ranker():
    model = xgb.XGBRanker(**SMALL).fit(X, THREE_CLASSES, qid=np.arange(len(X)) // 30)
    assert_explains(model, ROWS, model.predict(ROWS), tolerance=TOLERANCE)


def test_no_rounds():
    booster = train(X, y, n_rounds=0, base_score=2.0)
    assert_explains(booster, ROWS, np.full(len(ROWS), 2.0), tolerance=TOLERANCE)


def test_zero_rows():
    assert TreeExplainer(fit("multi-class")).shap_values(X[:0]).shape == (0, 4, 3)


def test_pruned_nodes_are_ignored():
    booster = train(X, y, tree_method="exact", max_depth=6, gamma=30)
    trees = model_of(document_of(booster))["trees"]
    assert any(int(tree["tree_param"]["num_deleted"]) for tree in trees)
    assert_explains_margin(booster, ROWS)


@pytest.mark.filterwarnings("ignore:.*updater")
def test_zero_cover_after_a_refresh():
    update = {"process_type": "update", "updater": "refresh", "refresh_leaf": False}
    booster = xgb.train(update, xgb.DMatrix(X[:3], y[:3]), 4, xgb_model=train(X, y))
    assert 0 in model_of(document_of(booster))["trees"][0]["sum_hessian"][:7]
    assert_explains_margin(booster, ROWS)


@pytest.mark.parametrize("sentinel", [-999, 0.0, 0.1])
def test_missing_sentinel(sentinel):
    coded = np.nan_to_num(X, nan=sentinel)
    model = xgb.XGBRegressor(**SMALL, missing=sentinel).fit(coded, y)
    # NaN stays missing, and so is whatever rounds to the sentinel in float32.
    rows = np.concatenate([coded[:8], X[:8], np.nan_to_num(X[:8], nan=sentinel * (1 + 1e-9))])
    assert_explains_margin(model, rows, background=coded[20:30])
    booster = model.get_booster()
    assert_close(
        TreeEnsemble.from_model(booster, missing=sentinel).predict(rows), model.predict(rows)
    )
    assert_close(TreeEnsemble.from_model(booster).predict(rows), margin(booster, rows))
    assert_close(
        TreeEnsemble.from_model(model, missing=np.nan).predict(rows), margin(booster, rows)
    )
    assert not np.allclose(margin(booster, rows), model.predict(rows))


@pytest.mark.parametrize("missing", [np.nan, 0.0])
@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_absent_sparse_entries_are_missing_and_stored_zeros_are_not(layout, missing):
    sparse = scipy.sparse.csr_matrix(np.nan_to_num(X))
    sparse.data[::5] = 0
    model = xgb.XGBRegressor(**SMALL, missing=missing).fit(sparse, y)
    expected = model.predict(sparse[:20])
    assert np.allclose(expected, model.predict(sparse[:20].toarray())) == (missing == 0)
    assert_explains(model, layout(sparse[:20]), expected, tolerance=TOLERANCE)


@pytest.mark.parametrize("kind", ["binary", "boosted forest", "dart"])
def test_after_early_stopping_each_object_and_file_follows_its_own_predict(kind, tmp_path):
    wrapper, parameters, target = MODELS[kind]
    stopping = {"n_estimators": 60, "learning_rate": 1.0, "early_stopping_rounds": 3}
    model = wrapper(**SMALL | parameters | stopping)
    model.fit(X[:150], target[:150], eval_set=[(X[150:], target[150:])], verbose=False)
    booster = model.get_booster()
    assert not np.allclose(margin(model, ROWS), margin(booster, ROWS))
    for owner in (model, booster):
        assert_explains_margin(owner, ROWS)
    model.save_model(tmp_path / "model.ubj")
    assert_close(total(TreeExplainer(tmp_path / "model.ubj")(ROWS)), margin(model, ROWS))


@pytest.mark.parametrize("kind", ["regression", "boosted forest", "vector leaves", "dart"])
def test_tree_limit_counts_rounds(kind):
    model = fit(kind)
    explanation = TreeExplainer(model, tree_limit=2)(ROWS)
    assert_close(total(explanation), margin(model, ROWS, iteration_range=(0, 2)))


@pytest.mark.parametrize(("kind", "shape"), [("binary", ()), ("multi-class", (3,))])
@pytest.mark.parametrize("background", [None, X[20:30]])
def test_base_margin_replaces_the_base_score(kind, shape, background):
    wrapper, _, target = MODELS[kind]
    offsets = np.random.default_rng(0).normal(size=(len(X), *shape))
    model = wrapper(**SMALL, base_score=0.3).fit(X, target, base_margin=offsets)
    explainer = TreeExplainer(model, background)
    explanation = explainer(ROWS, base_margin=offsets[:12])
    assert_close(total(explanation), margin(model, ROWS, base_margin=offsets[:12]))
    np.testing.assert_array_equal(explanation.values, explainer(ROWS).values)


def test_trained_on_an_array_and_given_a_frame():
    model = fit("regression")
    frame = pd.DataFrame(ROWS, columns=list("dcba"))
    assert_explains(model, frame, model.predict(ROWS), tolerance=TOLERANCE)


def test_columns_align_by_name():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(b=X[:, 1] > 0, c=np.arange(len(X)) % 7)
    model = xgb.XGBRegressor(**SMALL).fit(frame, y)
    assert_explains(model, frame[list("dbac")][:12], model.predict(frame[:12]), tolerance=TOLERANCE)
    with pytest.raises(vecshap.InputError, match="'c'"):
        TreeExplainer(model)(frame.drop(columns="c"))


@pytest.mark.parametrize("parameters", [{"max_cat_to_onehot": 1}, {"max_cat_to_onehot": 99}, DART])
def test_categories(parameters):
    frame, target = category_data()
    booster = train(frame, target, **parameters)
    assert_explains_margin(booster, frame[:12], background=frame[20:30])
    assert_close(TreeEnsemble.from_model(booster).predict(frame), margin(booster, frame))


def test_categories_agree_with_xgboosts_contributions():
    frame, target = category_data()
    booster = train(frame, target)
    values = booster.predict(xgb.DMatrix(frame, enable_categorical=True), pred_contribs=True)
    assert_close(TreeExplainer(booster).shap_values(frame), values[:, :-1])


@pytest.mark.skipif(RELEASE < (3, 4), reason="vector leaves have no categorical splits yet")
def test_categories_with_vector_leaves():
    frame, target = category_data()
    booster = train(frame, np.column_stack([target, -2 * target]), **VECTOR)
    assert_explains_margin(booster, frame[:12])


def test_categories_listed_in_another_order():
    frame, target = category_data()
    booster = train(frame, target)
    reordered = reverse_categories(frame, "colour", "shop")
    expected = margin(booster, frame[:12])
    assert_explains(booster, reordered[:12], expected, tolerance=TOLERANCE, background=frame[20:30])


def test_an_unknown_label_is_refused():
    frame, target = category_data()
    renamed = frame.assign(colour=frame["colour"].cat.rename_categories({"red": "ruby"}))
    with pytest.raises(vecshap.InputError, match="ruby"):
        TreeExplainer(train(frame, target))(renamed)


@pytest.mark.parametrize("column", [1, 2])
def test_unseen_negative_fractional_and_huge_codes(column):
    frame, target = category_data()
    booster = train(frame, target)
    odd = [-1, -0.5, -1e-30, -0.0, 0.999, 1 - 1e-12, 1.5, 31, 32, 69, 70, 96, 2**24, 2**32 + 1]
    odd += [np.nan, np.inf, -np.inf]
    rows = np.repeat(as_codes(frame)[:20], len(odd), axis=0)
    rows[:, column] = np.tile(odd, 20)
    assert_close(TreeEnsemble.from_model(booster, codes=True).predict(rows), margin(booster, rows))


def test_categories_trained_from_codes_use_the_frames_own_codes():
    frame, target = category_data()
    model = xgb.XGBRegressor(**SMALL, enable_categorical=True, feature_types=["q", "c", "c"])
    model.fit(as_codes(frame), target)
    assert_explains(model, frame[:12], model.predict(as_codes(frame)[:12]), tolerance=TOLERANCE)


@pytest.mark.parametrize("labels", [("Köln", "東京", "Bern", "é"), ("é1", "a", "b")])
def test_names_outside_ascii_are_never_misread(labels):
    frame, target = category_data(labels)
    booster = train(frame, target)
    ensemble, expected = TreeEnsemble.from_model(booster), margin(booster, as_codes(frame))
    assert_close(ensemble.predict(frame), expected)
    reordered = reverse_categories(frame, "colour")
    if RELEASE >= (3, 4):
        assert_close(ensemble.predict(reordered), expected)
    else:
        with pytest.raises(vecshap.InputError, match=r"colour.*cut short"):
            ensemble.predict(reordered)


@pytest.mark.skipif(RELEASE < (3, 4), reason="XGBoost cannot save these yet")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32"])
def test_unsigned_labels_keep_their_sign(dtype):
    frame, target = category_data()
    labels = np.iinfo(dtype).max - np.arange(70, dtype=dtype)
    frame["shop"] = pd.Categorical.from_codes(frame["shop"].cat.codes, labels)
    booster = train(frame, target)
    assert_close(TreeEnsemble.from_model(booster).predict(frame), margin(booster, frame))


@pytest.mark.filterwarnings("ignore:.*gblinear")
def test_a_linear_booster_is_sent_to_explainer():
    model = xgb.XGBRegressor(booster="gblinear", n_estimators=2).fit(X, y)
    for linear in (model, model.get_booster()):
        with pytest.raises(vecshap.UnsupportedModelError, match=r"gblinear.*vecshap\.Explainer"):
            TreeExplainer(linear)


@pytest.mark.parametrize("unfitted", [xgb.XGBClassifier, xgb.XGBRFRegressor, xgb.Booster])
def test_unfitted_models(unfitted):
    with pytest.raises(vecshap.ModelError, match=f"{unfitted.__name__} is not fitted"):
        TreeExplainer(unfitted())


def test_other_xgboost_objects_are_refused():
    with pytest.raises(vecshap.UnsupportedModelError, match="DMatrix is neither"):
        TreeExplainer(xgb.DMatrix(X))

"""`Explainer` picks a method, and serves what `TreeExplainer` refuses."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import vecshap
from support.checks import assert_close
from support.functions import network, normal, true_values

pytestmark = pytest.mark.filterwarnings("ignore:.*gblinear")

X = normal(200, 4)
AMOUNT = network(4)(X)
BINARY = (AMOUNT > 0).astype(int)
CLASSES = np.array(list("abc"))[np.digitize(AMOUNT, [-1, 1])]
FRAME = pd.DataFrame(X, columns=["a b", "c", "d", "e"])
LINEAR_LEAVES = {"linear_tree": True, "verbose": -1, "n_jobs": 1}


def tree():
    return DecisionTreeClassifier(max_depth=3, random_state=0)


def margin(model, X):
    return model.predict(X, output_margin=True)


def raw_score(model, X):
    return model.predict(X, raw_score=True)


REFUSED_AS_TREES = {
    "linear leaves": (
        lambda: lightgbm.LGBMClassifier(n_estimators=4, **LINEAR_LEAVES).fit(X, CLASSES),
        raw_score,
    ),
    "linear leaves, Booster": (
        lambda: lightgbm.train(
            {"objective": "binary", **LINEAR_LEAVES}, lightgbm.Dataset(X, BINARY), 4
        ),
        raw_score,
    ),
    "gblinear": (
        lambda: xgboost.XGBClassifier(booster="gblinear", n_jobs=1).fit(X, BINARY),
        margin,
    ),
    "gblinear, Booster": (
        lambda: xgboost.train({"booster": "gblinear", "nthread": 1}, xgboost.DMatrix(X, AMOUNT)),
        lambda model, X: margin(model, xgboost.DMatrix(X)),
    ),
    "AdaBoost regressor": (
        lambda: ensemble.AdaBoostRegressor(n_estimators=4, random_state=0).fit(X, AMOUNT),
        lambda model, X: model.predict(X),
    ),
    "calibrated": (
        lambda: CalibratedClassifierCV(tree(), cv=2).fit(X, CLASSES),
        lambda model, X: model.predict_proba(X),
    ),
    "PCA": (
        lambda: make_pipeline(PCA(3), tree()).fit(X, CLASSES),
        lambda model, X: model.predict_proba(X),
    ),
    "PCA, searched booster": (
        lambda: GridSearchCV(
            make_pipeline(PCA(), xgboost.XGBClassifier(n_estimators=3, n_jobs=1)),
            {"pca__n_components": [3]},
            cv=2,
        ).fit(X, BINARY),
        lambda model, X: margin(model.best_estimator_, X),
    ),
    "hard voting": (
        lambda: ensemble.VotingClassifier([("a", tree()), ("b", svm.SVC())]).fit(X, CLASSES),
        lambda model, X: model.predict(X)[:, None] == np.array(list("abc")),
    ),
}


@pytest.mark.parametrize("name", REFUSED_AS_TREES)
def test_what_is_refused_as_trees_is_served(name):
    fit, raw = REFUSED_AS_TREES[name]
    model = fit()
    with pytest.raises(vecshap.UnsupportedModelError, match="Explainer"):
        vecshap.TreeExplainer(model)
    with pytest.raises(vecshap.UnsupportedModelError, match="without background `data`"):
        vecshap.Explainer(model)
    result = vecshap.Explainer(model, X[:5])(X[5:7])
    assert result.method.startswith("exact enumeration of ")
    truth = true_values(lambda rows: raw(model, rows).astype(float), X[5:7], X[:5])
    assert_close(result.values, truth, 1)
    assert result.output_names == (list("abc") if truth.ndim == 3 else None)


def test_catboost_with_combinations_gets_true_shapley_values():
    codes = np.random.default_rng(0).integers(5, size=(400, 2))
    frame = pd.DataFrame({"a": codes[:, 0].astype(str), "b": pd.Categorical(codes[:, 1])})
    frame["x"] = normal(400, 1)
    model = catboost.CatBoostClassifier(
        20, depth=4, cat_features=["a", "b"], max_ctr_complexity=2, thread_count=1
    )
    model.set_params(verbose=0, allow_writing_files=False)
    model.fit(frame, codes.sum(axis=1) % 2)
    with pytest.raises(vecshap.UnsupportedModelError, match="combinations"):
        vecshap.TreeExplainer(model)
    result = vecshap.Explainer(model, frame[:6][["x", "b", "a"]])(frame[6:9])
    rows = frame.to_numpy()
    truth = true_values(lambda X: model.predict(X, "RawFormulaVal"), rows[6:9], rows[:6])
    assert_close(result.values, truth, 1)


def test_a_pipeline_reads_raw_text_columns():
    frame = FRAME.assign(kind=CLASSES)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=PCA(2))
    model = make_pipeline(encoder, LogisticRegression()).fit(frame, BINARY)
    result = vecshap.Explainer(model, frame[:20], model_output="probability")(frame[20:24])
    assert (result.units, result.feature_names) == ("probability", list(frame.columns))
    total = result.base_values + result.values.sum(axis=1)
    assert_close(total, model.predict_proba(frame[20:24])[:, 1], 1)


def test_a_model_trained_on_sparse_rows_gets_them():
    rows = sparse.csr_array(np.maximum(X, 0))
    model = ensemble.AdaBoostRegressor(n_estimators=3, random_state=0).fit(rows, AMOUNT)
    truth = true_values(model.predict, rows[5:8].toarray(), rows[:5].toarray())
    assert_close(vecshap.Explainer(model, rows[:5]).shap_values(rows[5:8]), truth, 1)


@pytest.mark.parametrize("form", [lambda m: m, lambda m: m.booster_, lambda m: m.predict])
def test_reordered_frames_reach_the_model_in_its_own_order(form):
    model = lightgbm.LGBMRegressor(n_estimators=4, **LINEAR_LEAVES).fit(FRAME, AMOUNT)
    result = vecshap.Explainer(form(model), FRAME.iloc[:5, ::-1].assign(id=0))(FRAME[5:7])
    truth = true_values(model.booster_.predict, X[5:7], X[:5])
    assert_close(result.values, truth, 1)
    values = vecshap.Explainer(form(model), X[:5]).shap_values(FRAME.iloc[5:7, ::-1])
    assert_close(values[:, ::-1], truth, 1)


@pytest.mark.parametrize(
    ("model", "options", "method"),
    [
        (DecisionTreeRegressor(max_depth=2), {"data": None}, "tree_path_dependent"),
        (DecisionTreeRegressor(max_depth=2), {}, "interventional"),
        (Ridge(), {}, "linear, interventional"),
        (KNeighborsRegressor(), {}, "kernel sampling of KNeighborsRegressor.predict"),
        (
            KNeighborsRegressor(),
            {"groups": {"most": iter(range(18))}},
            "exact enumeration of KNeighborsRegressor.predict",
        ),
        (
            PoissonRegressor(),
            {"model_output": "response"},
            "kernel sampling of PoissonRegressor.predict",
        ),
    ],
)
def test_method_says_what_was_picked(model, options, method):
    wide = normal(30, 20)
    model.fit(wide, wide[:, 0] ** 2)
    result = vecshap.Explainer(model, **{"data": wide[:2], **options})(wide[2:4])
    assert result.method == method
    assert (result.error_std is not None) == ("sampling" in method)
    assert_close(result.base_values + result.values.sum(axis=1), model.predict(wide[2:4]), 10)


def test_functions_and_coefficients_are_models():
    assert isinstance(vecshap.Explainer(network(4), X), vecshap.ExactExplainer)
    assert isinstance(vecshap.Explainer(network(129), np.ones(129)), vecshap.PermutationExplainer)
    assert isinstance(vecshap.Explainer(([1, 2, 3, 4], 0), X), vecshap.LinearExplainer)


def test_predict_proba_names_both_classes():
    model = LogisticRegression().fit(X, np.where(BINARY, "yes", "no"))
    for explainer in (
        vecshap.Explainer(model.predict_proba, X[:5]),
        vecshap.Explainer(model, X[:5], model_output="predict_proba"),
    ):
        result = explainer(X[:3])
        assert (result.output_names, result.units) == (["no", "yes"], "probability")
        assert_close(result.values, true_values(model.predict_proba, X[:3], X[:5]), 1)


@pytest.mark.parametrize(
    "model",
    [
        tree(),
        Ridge(),
        svm.SVC(),
        CalibratedClassifierCV(),
        ensemble.AdaBoostRegressor(),
        ensemble.StackingClassifier([("a", tree())]),
        make_pipeline(PCA(), tree()),
        make_pipeline(PCA(), Ridge()),
        xgboost.XGBRegressor(booster="gblinear"),
        lightgbm.LGBMRegressor(),
        catboost.CatBoostRegressor(),
        Ridge,
    ],
)
def test_an_unfitted_model_is_an_error(model):
    with pytest.raises(vecshap.ModelError, match="fitted"):
        vecshap.Explainer(model, X)


def test_a_file_is_read_as_trees_or_refused(tmp_path):
    path = tmp_path / "model.json"
    xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(X, AMOUNT).save_model(path)
    assert isinstance(vecshap.Explainer(path, X), vecshap.TreeExplainer)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(vecshap.ModelError, match=r"model\.json: the model is truncated"):
        vecshap.Explainer(path, X)
    REFUSED_AS_TREES["gblinear"][0]().save_model(path)
    with pytest.raises(vecshap.UnsupportedModelError, match=r"model\.json: .*gblinear"):
        vecshap.Explainer(path, X)


def test_corrupt_trees_are_an_error():
    model = tree().fit(X, BINARY)
    model.tree_.value[:] = np.nan
    with pytest.raises(vecshap.ModelError, match="nan"):
        vecshap.Explainer(model, X)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (tree().fit(X, BINARY), {"data": X[:, :3]}, "3 columns, but the model has 4"),
        (tree().fit(X, BINARY), {"model_output": "odds"}, "model_output is 'odds'"),
        (Ridge().fit(X, BINARY), {"data": X[:, :3]}, "3 columns, but the model has 4"),
        (Ridge().fit(X, BINARY), {"model_output": "probability"}, "needs predict_proba"),
        (svm.SVC().fit(X, BINARY), {"data": X[:, :3]}, "SVC.decision_function raised ValueError"),
        (svm.SVC().fit(X, BINARY), {"model_output": "log_loss"}, "model_output is 'log_loss'"),
        (svm.SVC().fit(FRAME, BINARY), {"data": FRAME[["c", "d", "e"]]}, "lack column 'a b'"),
        (network(4), {"data": None}, "needs background rows"),
        (None, {}, "NoneType is not callable"),
        (None, {"data": None}, "NoneType"),
        (PCA().fit(X), {}, "PCA is not callable"),
    ],
)
def test_bad_input_is_an_error(model, options, message):
    with pytest.raises(vecshap.VecshapError, match=message):
        vecshap.Explainer(model, **{"data": X, **options})


@pytest.mark.parametrize("n_features", [3, 30, 130])
def test_max_evals_suits_whichever_explainer_a_function_gets(n_features):
    explainer = vecshap.Explainer(lambda rows: rows.sum(axis=1), np.zeros((1, n_features)))
    np.testing.assert_allclose(explainer(np.ones((1, n_features)), max_evals=600).values, 1)


def test_a_booster_with_its_own_predict_is_explained_as_it_predicts():
    class Clipped(xgboost.XGBRegressor):
        def predict(self, rows):
            return super().predict(rows).clip(0)

    model = Clipped(n_estimators=5).fit(X, AMOUNT)
    result = vecshap.Explainer(model, X[:10])(X[:20])
    assert_close(result.base_values + result.values.sum(axis=1), model.predict(X[:20]), 1)
    assert result.method == "exact enumeration of Clipped.predict"


@pytest.mark.parametrize("n_features", [12, 13, 15, 20, 130])
def test_a_smaller_background_never_costs_much_more(n_features):
    rows, costs = normal(130, n_features), []

    def counted(batch):
        costs[-1] += len(batch)
        return batch[:, 0]

    for size in (1, 2, 25, 26, 30, 40, 128, 129):
        costs.append(0)
        vecshap.Explainer(counted, rows[:size]).shap_values(rows[-1])
    assert (np.maximum.accumulate(costs) <= 1.5 * np.array(costs)).all()

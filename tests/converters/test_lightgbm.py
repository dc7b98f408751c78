import re
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import vecshap
from support.checks import assert_explains
from vecshap._converters.lightgbm.booster import convert
from vecshap._errors import InputError, InputTypeError, ModelError, UnsupportedModelError

QUIET = {"verbose": -1, "num_threads": 1, "seed": 0, "num_leaves": 8, "min_data_in_leaf": 5}
FOREST = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}
SMALL_CATEGORIES = {"min_data_per_group": 1, "cat_smooth": 0, "cat_l2": 0}
ZERO_BAND = float(np.float32(1e-35))
TOLERANCE = 1e-12


def train(X, y, rounds=6, categorical="auto", group=None, **parameters):
    rows = lightgbm.Dataset(X, y, categorical_feature=categorical, group=group)
    return lightgbm.train(QUIET | parameters, rows, rounds)


def numeric_data(n_rows=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    X[rng.random(X.shape) < 0.2] = 0
    y = X[:, 0] * X[:, 1] + np.sign(X[:, 2]) + 2 * (X[:, 3] == 0) + rng.normal(size=n_rows) / 4
    return X, y


def frame_data(n_rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "net income": rng.normal(size=n_rows),
            "city": pd.Categorical(rng.choice(["Århus", "Bonn", "Cork", "a b", None], n_rows)),
            "shop": pd.Categorical(rng.choice(np.arange(40) * 10, n_rows)),
            "grade": pd.Categorical(rng.choice(list("CAB"), n_rows), list("CAB")),
        }
    )
    y = frame["net income"] + 2 * frame.city.isin(["Århus", "Cork"]) + frame.grade.cat.codes
    return frame, y + frame.shop.cat.codes % 3


def assert_predicts(model, X, expected):
    predicted = vecshap.TreeEnsemble.from_model(model).predict(X)
    assert_allclose(predicted, expected, rtol=TOLERANCE, atol=TOLERANCE)


def assert_explained(model, X, **options):
    assert_explains(model, X, model.predict(X, raw_score=True), tolerance=TOLERANCE, **options)


def with_each_value(X, values):
    """A few rows of X, with each column in turn set to each value."""
    rows = np.tile(X[:6], (X.shape[1], len(values), 1, 1))
    for column in range(X.shape[1]):
        rows[column, :, :, column] = np.array(values)[:, None]
    return rows.reshape(-1, X.shape[1])


def saved(tmp_path, text):
    path = tmp_path / "model.txt"
    path.write_bytes(text.encode())
    return path


def edited(booster, pattern, replacement):
    """The model's text after an edit, without the sizes that would give the edit away."""
    text = re.sub(r"tree_sizes=.*\n", "", booster.model_to_string())
    text, n_edits = re.subn(pattern, replacement, text, count=1)
    assert n_edits == 1
    return text


@pytest.fixture(scope="module")
def regression():
    return train(*numeric_data())


@pytest.fixture(scope="module")
def with_categories():
    return train(*frame_data(), **SMALL_CATEGORIES)


@pytest.mark.parametrize("has_nan", [False, True])
@pytest.mark.parametrize("parameters", [{}, {"zero_as_missing": True}, {"use_missing": False}])
def test_routing_at_thresholds_and_of_missing_values(parameters, has_nan):
    X, y = numeric_data()
    if has_nan:
        X[y > 2, 0] = X[y < -1, 1] = np.nan
    booster = train(X, y, **parameters)
    lines = re.findall(r"\nthreshold=(.*)", booster.model_to_string())
    edges = np.unique([*map(float, " ".join(lines).split()), 0, ZERO_BAND, -ZERO_BAND])
    beside = [*np.nextafter(edges, np.inf), *np.nextafter(edges, -np.inf)]
    rows = with_each_value(X, [*edges, *beside, np.nan, np.inf, -np.inf, -0.0, 1e-36, -1e-36])
    with np.errstate(over="ignore"):
        narrow = rows.astype(np.float32)
    for each in rows, narrow:
        assert_predicts(booster, each, booster.predict(each))
    assert_explained(booster, with_each_value(X[:1], [np.nan, 0, -ZERO_BAND]), background=X[:20])


def test_routing_of_category_codes():
    rng = np.random.default_rng(0)
    X = rng.integers(0, [70, 3], size=(1000, 2)).astype(float)
    X[:50, 0] = np.nan
    y = np.nan_to_num(X[:, 0] % 3 == 0) + 2.0 * (X[:, 1] == 0) + np.isnan(X[:, 0])
    booster = train(X, y, categorical=[0, 1], **SMALL_CATEGORIES)
    odd = [-0.5, -1, -1.5, 0.9, 3.5, 500, 2.0**31, 2.0**32, 1e300, np.inf, -np.inf, np.nan]
    rows = with_each_value(X[50:], [*range(72), *odd])
    assert_predicts(booster, rows, booster.predict(rows))
    assert_explained(booster, with_each_value(X[50:51], odd))
    # With no labels stored, LightGBM takes a frame's own codes.
    frame = pd.DataFrame(X).astype({0: "category"})
    assert_predicts(booster, frame, booster.predict(frame))
    with pytest.raises(vecshap.InputError, match="lists only 31 of the 70 or more categories"):
        vecshap.TreeExplainer(booster)(pd.DataFrame(X[50:90]).astype({0: "category"}))


def test_epoch_seconds_round_as_in_lightgbm():
    rng = np.random.default_rng(0)
    X = 1_700_000_000 + rng.integers(0, 2000, size=(300, 2))
    booster = train(X.astype(float), np.sin(X[:, 0] / 100) + X[:, 1] % 500 / 300)
    assert np.abs(booster.predict(X) - booster.predict(X.astype(float))).max() > 0.1
    frame = pd.DataFrame(X, columns=["a", "b"])
    for rows in X, X.astype(np.int32), frame, pl.from_pandas(frame), pa.table(frame):
        assert_predicts(booster, rows, booster.predict(rows))
    # A list has no dtype. LightGBM's own rounding of one depends on its other rows.
    assert_predicts(booster, X.tolist(), booster.predict(frame))
    assert_explained(booster, X[:8].astype(float), background=X[8:40].astype(float))


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_sparse_rows(zero_as_missing):
    X, y = numeric_data()
    booster = train(X, y, zero_as_missing=zero_as_missing)
    X[0, 0] = np.nan
    assert_predicts(booster, sparse.csc_array(X), booster.predict(sparse.csc_matrix(X)))
    explainer = vecshap.TreeExplainer(booster)
    assert_allclose(explainer.shap_values(sparse.csr_array(X)), explainer.shap_values(X))


def test_a_leafwise_model_100_deep():
    rng = np.random.default_rng(0)
    X = (rng.random((1200, 300)) < 0.02).astype(float)
    booster = train(X, rng.normal(size=1200), 2, num_leaves=500, min_data_in_leaf=1)
    assert booster.trees_to_dataframe().node_depth.max() > 90
    assert_explains(booster, X[:4], booster.predict(X[:4]), tolerance=1e-10, background=X[4:12])


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
        {"data_sample_strategy": "goss", "learning_rate": 0.5},
        {"objective": "binary"},
        {"objective": "multiclass", "num_class": 3},
        {"min_data_in_leaf": 1000},
    ],
    ids=str,
)
def test_agreement_with_pred_contrib(parameters):
    X, y = numeric_data()
    if "objective" in parameters:
        y = np.digitize(y, [0, 1][: parameters.get("num_class", 1)])
    booster = train(X, y, **parameters)
    theirs = booster.predict(X, pred_contrib=True).reshape(len(X), -1, 5).transpose(0, 2, 1)
    explainer = vecshap.TreeExplainer(booster)
    assert_allclose(explainer.shap_values(X), theirs[:, :4].squeeze(), atol=TOLERANCE)
    assert_allclose(explainer.expected_value, theirs[0, 4], atol=TOLERANCE)
    assert_explained(booster, X[:6])


def test_a_forest_sums_to_predict():
    X, y = numeric_data()
    booster = train(X, y, 20, **FOREST)
    assert_explains(booster, X[:6], booster.predict(X[:6]), tolerance=TOLERANCE)


@pytest.mark.parametrize("parameters", [{}, FOREST, {"objective": "multiclass", "num_class": 3}])
def test_tree_limit_counts_rounds(parameters):
    X, y = numeric_data()
    booster = train(X, np.digitize(y, [0, 1]), **parameters)
    result = vecshap.TreeExplainer(booster, tree_limit=2)(X)
    expected = booster.predict(X, num_iteration=2, raw_score="objective" in parameters)
    assert_allclose(result.base_values + result.values.sum(1), expected, atol=TOLERANCE)


def test_early_stopping(tmp_path):
    X, y = numeric_data()
    booster = lightgbm.train(
        QUIET | {"learning_rate": 0.9},
        lightgbm.Dataset(X[:100], y[:100]),
        valid_sets=[lightgbm.Dataset(X[100:], y[100:])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert 0 < booster.best_iteration < booster.num_trees()
    assert_explained(booster, X[:6])
    booster.save_model(tmp_path / "model.txt")
    assert_predicts(tmp_path / "model.txt", X, booster.predict(X))


REGRESSIONS = "regression regression_l1 huber fair quantile mape poisson gamma tweedie".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("parameters", "model_output"),
    [
        *(({"objective": name}, "response") for name in REGRESSIONS),
        ({"objective": "regression", "reg_sqrt": True}, "response"),
        ({"objective": "quantile", "reg_sqrt": True}, "response"),
        ({"objective": "poisson", **FOREST}, "response"),
        ({"objective": "lambdarank"}, "raw"),
        ({"objective": "rank_xendcg"}, "raw"),
        ({"objective": "cross_entropy_lambda"}, "response"),
        ({"objective": "cross_entropy"}, "probability"),
        ({"objective": "binary"}, "probability"),
        ({"objective": "binary", "sigmoid": 2}, "probability"),
        ({"objective": "binary", **FOREST}, "probability"),
        ({"objective": "multiclass", "num_class": 3}, "probability"),
        ({"objective": "multiclass", "num_class": 3, **FOREST}, "probability"),
        ({"objective": "multiclassova", "num_class": 3, "sigmoid": 0.5}, "probability"),
    ],
    ids=str,
)
def test_each_link_sums_to_predict(parameters, model_output):
    X, y = numeric_data()
    name = parameters["objective"]
    if name in REGRESSIONS:
        y = y if "reg_sqrt" in parameters else np.exp(y / 3)
    else:
        y = np.digitize(y, [0, 1] if "num_class" in parameters else [0])
    booster = train(X, y, group=[len(X)] if "rank" in name else None, **parameters)
    result = vecshap.TreeExplainer(booster, X[:20], model_output=model_output)(X[20:40])
    assert_allclose(
        result.base_values + result.values.sum(1), booster.predict(X[20:40]), atol=1e-10
    )


@pytest.mark.parametrize("labels", [("no", "yes"), ("high", "low", "mid")])
def test_classifiers(labels):
    X, y = numeric_data()
    y = np.array(labels)[np.digitize(y, [0, 1][: len(labels) - 1])]
    model = lightgbm.LGBMClassifier(n_estimators=5, sigmoid=2, verbose=-1, n_jobs=1).fit(X, y)
    conversion = convert(model)
    assert conversion.classes == labels
    assert conversion.output_names == (labels if len(labels) > 2 else None)
    assert_explained(model, X[:6])
    result = vecshap.TreeExplainer(model, X[:20], model_output="predict_proba")(X[20:40])
    assert_allclose(result.base_values + result.values.sum(1), model.predict_proba(X[20:40]))


def test_a_custom_objective_has_only_a_raw_output():
    X, y = numeric_data()
    booster = train(X, y, objective=lambda raw, _: (raw - y, np.ones(len(y))))
    assert_explained(booster, X[:6])
    with pytest.raises(vecshap.VecshapError, match="raw"):
        vecshap.TreeExplainer(booster, X, model_output="response")


def test_categories_are_coded_by_value(with_categories):
    frame = frame_data()[0][:40]
    assert_explained(with_categories, frame[:8], background=frame[8:])
    theirs = with_categories.predict(frame, pred_contrib=True)[:, :-1]
    explainer = vecshap.TreeExplainer(with_categories)
    assert_allclose(explainer.shap_values(frame), theirs, atol=TOLERANCE)

    relisted = frame.assign(
        city=frame.city.cat.set_categories(["new", "a b", "Cork", "Bonn", "Århus"]),
        shop=frame.shop.cat.remove_unused_categories(),
    )
    assert_explained(with_categories, relisted[:8], background=relisted[8:])
    text = frame.astype({"city": object, "grade": object})
    for rows in relisted, text, pa.table(frame), frame.to_numpy():
        assert_allclose(explainer.shap_values(rows), theirs, atol=TOLERANCE)
    assert_allclose(explainer.shap_values(frame.iloc[3]), theirs[3], atol=TOLERANCE)

    relisted.loc[:9, "city"] = "new"
    assert_predicts(with_categories, relisted, with_categories.predict(relisted))


def test_integer_labels_are_never_taken_for_codes(with_categories):
    frame = frame_data()[0]
    with pytest.raises(InputTypeError, match=r"'shop' holds 0 .* plain numbers"):
        vecshap.TreeExplainer(with_categories).shap_values(frame.astype({"shop": int}))


@pytest.mark.parametrize("categorical", ["auto", ["city"], ["count", "city", "shop", "constant"]])
def test_category_columns_that_are_not_the_categorical_features(categorical, tmp_path):
    frame, y = frame_data()
    frame.insert(0, "count", np.arange(len(frame)) % 2)
    frame.insert(1, "constant", pd.Categorical(["same"] * len(frame)))
    frame["grade"] = frame.grade.cat.as_ordered()
    booster = train(frame, y + frame["count"], categorical=categorical, **SMALL_CATEGORIES)
    rows = frame.assign(grade=frame.grade.cat.set_categories(list("ABC")).fillna("A"))
    rows.loc[:20, "grade"] = None
    vecshap.TreeEnsemble.from_model(booster).save(tmp_path / "model")
    loaded = vecshap.TreeEnsemble.load(tmp_path / "model")
    assert_allclose(loaded.predict(rows.iloc[:, ::-1]), booster.predict(rows), atol=TOLERANCE)
    with pytest.raises(InputTypeError):
        loaded.predict(rows.astype({"shop": int}))


def test_columns_are_aligned_by_name(with_categories):
    frame = frame_data()[0][:8]
    explainer = vecshap.TreeExplainer(with_categories)
    shuffled = frame.iloc[:, ::-1].assign(day=pd.Timestamp(0))
    result = explainer(shuffled)
    assert list(result.feature_names) == list(shuffled.columns)
    assert_allclose(result.values, np.c_[explainer.shap_values(frame)[:, ::-1], np.zeros(8)])
    raw = with_categories.predict(frame)
    assert_explains(with_categories, frame.iloc[:, ::-1], raw, tolerance=TOLERANCE)
    assert explainer.shap_values(frame[:0]).shape == (0, 4)
    with pytest.raises(InputError, match="'city'"):
        explainer(frame.drop(columns="city"))


def test_a_model_of_an_array_matches_a_frame_by_position(regression):
    assert_explained(regression, pd.DataFrame(numeric_data()[0][:6], columns=list("dcba")))


def test_a_file_with_crlf_is_read_without_lightgbm(with_categories, tmp_path):
    path = saved(tmp_path, with_categories.model_to_string().replace("\n", "\r\n"))
    program = (
        "import sys, vecshap; sys.modules['lightgbm'] = None;"
        "print(vecshap.TreeEnsemble.from_model(sys.argv[1]).predict([[0.5, 'Cork', 30, 'A']])[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert float(printed) == pytest.approx(with_categories.predict([[0.5, 1, 3, 1]])[0], rel=1e-12)


def test_a_file_from_the_command_line_has_no_labels(regression, tmp_path):
    X = numeric_data()[0]
    path = saved(tmp_path, edited(regression, "pandas_categorical:null\n", ""))
    assert_predicts(path, X, regression.predict(X))


def test_format_3_with_no_count_for_a_lone_leaf(tmp_path):
    X, y = numeric_data()
    booster = train(X, y, min_data_in_leaf=1000)
    text = edited(booster, r"leaf_count=\d+", "leaf_count=").replace("version=v4", "version=v3")
    path = saved(tmp_path, text.replace("is_linear=0\n", ""))
    assert_explains(path, X[:2], booster.predict(X[:2]), tolerance=TOLERANCE)


def test_what_is_not_a_sum_of_trees_is_refused():
    X, y = numeric_data()
    stopping = lightgbm.LGBMClassifier(n_estimators=2, pred_early_stop=True, verbose=-1, n_jobs=1)
    for model in train(X, y, linear_tree=True), stopping.fit(X, y > 0):
        with pytest.raises(UnsupportedModelError, match=r"not a sum of trees.*vecshap\.Explainer"):
            vecshap.TreeExplainer(model)


def test_what_is_not_a_fitted_model_is_refused():
    with pytest.raises(ModelError, match="LGBMRegressor is not fitted"):
        vecshap.TreeExplainer(lightgbm.LGBMRegressor())
    with pytest.raises(UnsupportedModelError, match="boosters"):
        vecshap.TreeExplainer(lightgbm.CVBooster())


@pytest.mark.parametrize(
    ("pattern", "replacement", "error", "message"),
    [
        ("version=v4", "version=v5", UnsupportedModelError, "'v5'"),
        ("objective=regression", "objective=focal", UnsupportedModelError, "'focal'"),
        ("objective=regression", "objective=regression log", UnsupportedModelError, "log"),
        (r"decision_type=\d+", "decision_type=16", UnsupportedModelError, "decision_type 16"),
        (r"max_feature_idx=.*\n", "", ModelError, "max_feature_idx"),
        ("feature_names=", "feature_names=extra ", ModelError, "5 feature_names"),
        ("per_iteration=1", "per_iteration=4", ModelError, "rounds of 4"),
        (r"leaf_value=\S+ ", "leaf_value=", ModelError, "tree 0 has 7 values of leaf_value"),
        (r"leaf_value=\S+", "leaf_value=1.2x", ModelError, "leaf_value.*1.2x"),
        (r"leaf_value=\S+", "leaf_value=nan", ModelError, "tree 0"),
        (r"num_leaves=8", "num_leaves=0", ModelError, "tree 0"),
        (r"left_child=\S+", "left_child=7", ModelError, "tree 0 has left_child 7"),
        (r"left_child=\S+", "left_child=0", ModelError, "tree 0"),
        (r"split_feature=\d", "split_feature=9", ModelError, "tree 0"),
        (r"num_cat=\d", "num_cat=0", ModelError, "tree 0 .* category set"),
        ("cat_boundaries=0", "cat_boundaries=99", ModelError, "tree 0 .* out of order"),
    ],
)
def test_altered_files(with_categories, tmp_path, pattern, replacement, error, message):
    path = saved(tmp_path, edited(with_categories, pattern, replacement))
    with pytest.raises(error, match=f"model.txt.*{message}"):
        vecshap.TreeEnsemble.from_model(path)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"Tree=3.*", "stops after 3 trees"),
        (r"leaf_count.*", "stops after 1 trees"),
        (r"feature_names.*", "stops after 0 trees"),
        (r"feature_importances.*", "stops after the trees"),
        (r'"Cork.*', "pandas_categorical"),
        (r"Tree=3.*(?=Tree=4)", "5 trees, but its header lists 6"),
        (r"(?<=leaf_value=\d\.)\d", "tree 0 is .* bytes long"),
    ],
)
def test_files_with_a_part_missing(with_categories, tmp_path, pattern, message):
    text = re.sub(pattern, "", with_categories.model_to_string(), count=1, flags=re.DOTALL)
    with pytest.raises(ModelError, match=f"model.txt.*{message}"):
        vecshap.TreeEnsemble.from_model(saved(tmp_path, text))


def test_integer_labels_are_not_looked_up_in_a_column_declared_by_hand():
    rng = np.random.default_rng(0)
    shop, size, town = rng.integers(4, size=(3, 300))
    sizes, towns = pd.Categorical(10 * size + 10), pd.Categorical(np.array(list("abcd"))[town])
    frame = pd.DataFrame({"shop": shop, "size": sizes, "town": towns})
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(frame, shop % 2 + size + town % 2, categorical_feature=["shop", "town"])
    assert_predicts(model, frame, model.predict(frame))
    with pytest.raises(vecshap.InputTypeError, match="give a category dtype"):
        vecshap.TreeExplainer(model).shap_values(frame.iloc[0])

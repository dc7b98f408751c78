"""scikit-learn Pipelines, explained by their raw columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import vecshap
from support.checks import assert_explains
from support.models import catboost as catboost_models
from support.models.sklearn import (
    assert_close,
    assert_predicts,
    classes,
    mixed_frame,
    numbers,
    total,
)
from vecshap._converters import convert

SMALL = {"n_estimators": 4, "max_depth": 4, "random_state": 0}
CATEGORIES = ["city", "shop"]


def forest():
    return RandomForestRegressor(**SMALL)


def catboost(**options):
    return CatBoostRegressor(
        verbose=0, thread_count=1, allow_writing_files=False, **SMALL, **options
    )


def one_hot(**options):
    encoder = OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer((encoder, CATEGORIES), remainder="passthrough", **options)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, float)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (XGBRegressor(n_jobs=1, **SMALL), 1e-6),
        (LGBMRegressor(n_jobs=1, verbose=-1, **SMALL), 1e-12),
        (catboost(), 1e-12),
        (forest(), 1e-12),
    ],
    ids=["xgboost", "lightgbm", "catboost", "forest"],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_sparse_one_hot_encoding(model, tolerance):
    frame, y = mixed_frame()
    pipeline = make_pipeline(one_hot(), model).fit(frame, y)
    assert sparse.issparse(pipeline[0].transform(frame))
    assert_explains(pipeline, frame[:8], pipeline.predict(frame[:8]), tolerance=tolerance)
    frame["city"] = frame["city"].cat.rename_categories({"Oslo": "Bern"})
    assert_predicts(pipeline, frame, pipeline.predict(frame), tolerance)


def test_absent_stays_missing_for_xgboost():
    frame, y = mixed_frame()
    pipeline = make_pipeline(one_hot(), XGBClassifier(n_jobs=1, **SMALL)).fit(frame, y > 0)
    densified = pipeline[-1].predict(pipeline[0].transform(frame).toarray())
    assert (densified != pipeline.predict(frame)).mean() > 0.1
    explanation = vecshap.TreeExplainer(pipeline)(frame)
    assert_close(total(explanation), pipeline.predict(frame, output_margin=True), 1e-6)
    assert list(explanation.feature_names) == list(frame.columns)
    assert list(explanation.data[:, 1]) == list(frame["city"])


def test_dummies_are_one_true_player():
    frame, y = mixed_frame()
    pipeline = make_pipeline(one_hot(), forest()).fit(frame, y)
    rows, background = frame[:5], frame[10:20]
    values = vecshap.TreeExplainer(pipeline, background).shap_values(rows)

    # The definition, on nothing but the Pipeline's own `predict`.
    known = (np.arange(16)[:, None] >> np.arange(4) & 1).astype(bool)
    mixed = np.where(known[:, None, None], rows.to_numpy()[:, None], background.to_numpy())
    mixed = pd.DataFrame(mixed.reshape(-1, 4), columns=frame.columns).infer_objects()
    payoffs = pipeline.predict(mixed).reshape(16, 5, 10).mean(axis=2)
    weights = np.array([1 / 4, 1 / 12, 1 / 12, 1 / 4])
    for player in range(4):
        without = np.flatnonzero(~known[:, player])
        gains = payoffs[without + 2**player] - payoffs[without]
        assert_close(values[:, player], weights[known[without].sum(axis=1)] @ gains)

    encoded = pipeline[0].transform(rows)
    groups = {"city": list(range(5)), "shop": list(range(5, 45))}
    grouped = vecshap.TreeExplainer(pipeline[-1], groups=groups).shap_values(encoded)
    assert_close(vecshap.TreeExplainer(pipeline).shap_values(rows), grouped[:, [2, 0, 3, 1]])


class Doubler(TransformerMixin, BaseEstimator):
    """Tells nothing about its output."""

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return np.hstack([X, 2 * X])


class RowCentred(StandardScaler):
    def transform(self, X):
        return X - X.mean(axis=1, keepdims=True)


def shares(X):
    return X / X.sum(axis=1, keepdims=True)


STEPS = {
    "scalers": make_pipeline(StandardScaler(), RobustScaler(), MinMaxScaler(), MaxAbsScaler()),
    "reshapers": make_pipeline(PowerTransformer(), QuantileTransformer(n_quantiles=9), Binarizer()),
    "one-hot": OneHotEncoder(),
    "one-hot dropping": OneHotEncoder(drop="first"),
    "one-hot binary": OneHotEncoder(drop="if_binary", sparse_output=False),
    "one-hot infrequent": OneHotEncoder(drop="first", max_categories=4),
    "ordinal": OrdinalEncoder(),
    "target": TargetEncoder(),
    "bins": KBinsDiscretizer(n_bins=[2, 3, 4, 5], strategy="uniform"),
    "ordinal bins": KBinsDiscretizer(encode="ordinal", strategy="uniform"),
    "splines": SplineTransformer(include_bias=False),
    "periodic splines": SplineTransformer(extrapolation="periodic"),
    "chi-squared": AdditiveChi2Sampler(),
    "degree one": PolynomialFeatures(1),
    "functions": make_pipeline(FunctionTransformer(np.log1p), FunctionTransformer()),
    "selectors": make_pipeline(VarianceThreshold(0.3), SelectKBest(f_regression, k=2)),
    "union": FeatureUnion(
        [("a", "passthrough"), ("b", "drop"), ("c", OneHotEncoder())], transformer_weights={"c": 2}
    ),
    "columns": ColumnTransformer(
        [
            ("mask", OneHotEncoder(), [False, False, False, True]),
            ("nothing", StandardScaler(), []),
            ("slice", make_union(StandardScaler(), SplineTransformer()), slice(2, 4)),
            ("dropped", "drop", [1]),
            ("negative", "passthrough", [-2]),
        ],
        remainder=MinMaxScaler(),
    ),
    "anything on one column": make_column_transformer(
        (PolynomialFeatures(3), [2]),
        (make_pipeline(OneHotEncoder(), TruncatedSVD(2, random_state=0)), [3]),
        (make_pipeline(Doubler(), StandardScaler()), [0]),
        (Doubler(), [1]),
    ),
    "nested": make_pipeline(
        "passthrough",
        make_column_transformer((OneHotEncoder(sparse_output=False), [3, 0])),
        make_column_transformer(("passthrough", [8, 1, 0])),
    ),
}


def assert_traced(pipeline, X):
    """Shuffling a raw column must move only the columns that are credited to it."""
    sources = np.ravel(convert(pipeline).schema.derivation.sources)
    before = dense(pipeline[:-1].transform(X))
    moved = np.zeros(len(sources), bool)
    for column in range(X.shape[1]):
        shuffled = X.copy()
        shuffled[:, column] = np.roll(X[:, column], 1)
        changed = (dense(pipeline[:-1].transform(shuffled)) != before).any(axis=0)
        assert set(sources[changed]) <= {column}
        moved |= changed
    assert moved.sum() > len(moved) / 2


@pytest.mark.parametrize("name", STEPS)
def test_lineage(name):
    X = np.random.default_rng(0).integers(0, [3, 2, 5, 7], (120, 4)).astype(float)
    y = X @ [1.1, 2.3, -1.2, 0.7] + np.sin(X[:, 0] * X[:, 3])
    pipeline = make_pipeline(clone(STEPS[name]), forest()).fit(X, y)
    assert_traced(pipeline, X)
    assert_close(total(vecshap.TreeExplainer(pipeline)(X)), pipeline.predict(X))


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(),
        SimpleImputer(add_indicator=True),
        SimpleImputer(strategy="constant", add_indicator=True, keep_empty_features=True),
        make_union(MissingIndicator(), SimpleImputer(strategy="most_frequent")),
    ],
    ids=str,
)
def test_lineage_through_imputers(step):
    X, y = numbers(n_columns=5)
    X[::3, 3] = X[::4, 2] = X[:, 1] = np.nan
    pipeline = make_pipeline(step, forest()).fit(X, y + 5 * np.isnan(X[:, 3]))
    assert_traced(pipeline, X)
    assert_explains(pipeline, X[:8], pipeline.predict(X[:8]), tolerance=1e-12)


def test_target_encoding_of_several_classes_behind_a_link():
    frame, y = mixed_frame()
    X = frame[CATEGORIES].apply(lambda column: column.cat.codes).to_numpy()
    pipeline = make_pipeline(TargetEncoder(), GradientBoostingClassifier(**SMALL))
    pipeline.fit(X, classes(y, 3))
    assert_traced(pipeline, X)
    explanation = vecshap.TreeExplainer(pipeline, X[20:40], model_output="probability")(X[:8])
    assert_close(total(explanation), pipeline.predict_proba(X[:8]), 1e-10)
    assert list(explanation.output_names) == list(pipeline.classes_)


def usual_pipeline():
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    numeric = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    prepare = make_column_transformer(
        (text, ["city"]), (numeric, make_column_selector("age|income")), (TfidfVectorizer(), "note")
    )
    frame, y = mixed_frame(missing=0.1)
    frame["city"] = frame["city"].astype(object)
    frame["note"] = np.where(y > 1, "very good deal", np.where(y < -2, "very bad", "no deal"))
    return make_pipeline(prepare, forest()).fit(frame, y + frame["age"].fillna(9)), frame


def test_text_and_dropped_columns():
    pipeline, frame = usual_pipeline()
    assert_explains(pipeline, frame[:8], pipeline.predict(frame[:8]), tolerance=1e-12)
    values = pd.DataFrame(vecshap.TreeExplainer(pipeline).shap_values(frame), columns=frame.columns)
    assert not values["shop"].any()
    assert values["note"].any()


@pytest.mark.filterwarnings("error")
def test_rows_in_every_form():
    pipeline, frame = usual_pipeline()
    explainer = pickle.loads(pickle.dumps(vecshap.TreeExplainer(pipeline)))
    frame = frame.dropna()
    values = explainer.shap_values(frame)
    shuffled = frame[frame.columns[::-1]].assign(extra=1)
    assert_close(explainer.shap_values(shuffled), np.pad(values[:, ::-1], ((0, 0), (0, 1))))
    assert_close(explainer.shap_values(frame.to_numpy()), values)
    assert_close(explainer.shap_values(pa.Table.from_pandas(frame, preserve_index=False)), values)
    assert_close(explainer.shap_values(frame.iloc[3]), values[3])
    assert_close(explainer.shap_values(frame.iloc[3].tolist()), values[3])
    assert explainer.shap_values(frame[:0]).shape == (0, 5)
    with pytest.raises(vecshap.InputError, match="'income'"):
        explainer.shap_values(frame.drop(columns="income"))


def test_a_branch_cannot_write_to_the_rows():
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcd"))
    step = make_column_transformer((StandardScaler(copy=False), list("abcd")))
    vecshap.TreeExplainer(make_pipeline(step, forest()).fit(frame.copy(), y))(frame)
    np.testing.assert_array_equal(frame, numbers()[0])


def test_polars_frames():
    frame, y = mixed_frame()
    frame = pl.DataFrame({name: frame[name].tolist() for name in frame})
    pipeline = make_pipeline(one_hot(), forest()).fit(frame, y)
    assert_predicts(pipeline, frame[:, ::-1], pipeline.predict(frame))


@pytest.mark.filterwarnings("error")
def test_a_pipeline_fitted_on_an_array_takes_a_frame_or_sparse_rows():
    X, y = numbers()
    X[np.abs(X) < 0.5] = 0
    pipeline = make_pipeline(MaxAbsScaler(), XGBRegressor(n_jobs=1, **SMALL)).fit(X, y)
    assert_predicts(pipeline, pd.DataFrame(X, columns=list("abcd")), pipeline.predict(X), 1e-6)
    rows = sparse.csr_array(X)
    assert_predicts(pipeline, rows, pipeline.predict(rows), 1e-6)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (HistGradientBoostingRegressor(max_iter=4), 1e-12),
        (XGBRegressor(enable_categorical=True, n_jobs=1, **SMALL), 1e-6),
        (LGBMRegressor(n_jobs=1, verbose=-1, min_data_per_group=5, **SMALL), 1e-12),
        (
            catboost(cat_features=("remainder__city", "remainder__shop"), max_ctr_complexity=1),
            1e-12,
        ),
    ],
    ids=["histogram", "xgboost", "lightgbm", "catboost"],
)
def test_categories_passed_through_to_the_last_step(model, tolerance):
    frame, y = mixed_frame()
    scale = make_column_transformer((StandardScaler(), ["income"]), remainder="passthrough")
    pipeline = make_pipeline(scale.set_output(transform="pandas"), model).fit(frame, y)
    assert_explains(pipeline, frame[:8], pipeline.predict(frame[:8]), tolerance=tolerance)
    by_step = vecshap.TreeExplainer(model).shap_values(scale.transform(frame))
    assert_close(vecshap.TreeExplainer(pipeline).shap_values(frame), by_step[:, [1, 2, 0, 3]])


def test_catboost_combinations_are_shared_only_on_request():
    frame, model = catboost_models.TRAIN, catboost_models.fit_combinations()
    reverse = make_column_transformer(
        ("passthrough", list(frame.columns)), verbose_feature_names_out=False
    )
    rows = frame[frame.columns[::-1]]
    pipeline = make_pipeline(reverse.set_output(transform="pandas").fit(rows), model)
    with pytest.raises(vecshap.UnsupportedModelError, match="combinations"):
        vecshap.TreeExplainer(pipeline)
    values = vecshap.TreeExplainer(pipeline, combinations="share").shap_values(frame[:20])
    assert_close(values, catboost_models.own_shap_values(model, frame[:20])[0])


def test_searches_frozen_steps_and_pipelines_nest():
    frame, y = mixed_frame()
    inner = make_pipeline(MaxAbsScaler(), DecisionTreeRegressor(random_state=0))
    pipeline = Pipeline([("encode", FrozenEstimator(one_hot().fit(frame))), ("inner", inner)])
    search = GridSearchCV(pipeline, {"inner__decisiontreeregressor__max_depth": [3, 4]}, cv=2)
    search.fit(frame, y)
    assert_explains(search, frame[:8], search.predict(frame[:8]), tolerance=1e-12)


def test_neither_the_rows_nor_a_later_fit_interfere():
    X, y = numbers()
    pipeline = make_pipeline(StandardScaler(copy=False), forest()).fit(5 * X + 3, y)
    explainer = vecshap.TreeExplainer(pipeline)
    expected = pipeline.predict(X.copy())
    pipeline.fit(X.copy(), y)
    assert_close(total(explainer(X)), expected)
    np.testing.assert_array_equal(X, numbers()[0])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (PCA(2), r"'prepare' \(PCA\) mixes columns"),
        (PolynomialFeatures(2), r"\(PolynomialFeatures\) mixes columns"),
        (Normalizer(), r"\(Normalizer\) mixes columns"),
        (KNNImputer(), r"\(KNNImputer\) mixes columns"),
        (make_column_transformer((make_pipeline(PCA()), [0, 1])), "'prepare__pipeline__pca'"),
        (make_union(StandardScaler(), PCA()), "'prepare__pca'"),
        (FunctionTransformer(shares, feature_names_out="one-to-one"), "may mix columns"),
        (Doubler(), r"\(Doubler\) may mix columns"),
        (RowCentred(), r"\(RowCentred\) may mix columns"),
        (make_column_transformer((make_union(Doubler()), [0])), "how many columns it puts out"),
    ],
)
def test_steps_that_may_mix_columns_are_refused(step, message):
    pipeline = Pipeline([("prepare", step), ("model", forest())]).fit(*numbers())
    advice = r".*transformed data.*vecshap\.Explainer"
    with pytest.raises(vecshap.UnsupportedModelError, match=message + advice):
        vecshap.TreeExplainer(pipeline)


def test_other_refusals():
    X, y = numbers()
    with pytest.raises(vecshap.UnsupportedModelError, match="LinearRegression is not a sum"):
        vecshap.TreeExplainer(make_pipeline(StandardScaler(), LinearRegression()).fit(X, y))
    with pytest.raises(vecshap.ModelError, match="RandomForestRegressor is not fitted"):
        vecshap.TreeExplainer(make_pipeline(StandardScaler(), forest()))
    with pytest.raises(vecshap.ModelError, match="StandardScaler is not fitted"):
        vecshap.TreeExplainer(make_pipeline(StandardScaler(), forest().fit(X, y)))
    with pytest.raises(vecshap.ModelError, match="puts out 3 columns"):
        vecshap.TreeExplainer(make_pipeline(StandardScaler().fit(X[:, :3]), forest().fit(X, y)))


def test_subclasses_with_their_own_prediction_are_not_misread():
    class Shifted(Pipeline):
        def predict(self, X):
            return super().predict(X) + 1

    class Doubled(DecisionTreeRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y = numbers()
    with pytest.raises(vecshap.UnsupportedModelError, match="Shifted overrides predict"):
        vecshap.TreeExplainer(Shifted([("scale", StandardScaler()), ("trees", forest())]).fit(X, y))
    with pytest.raises(vecshap.ModelError):
        vecshap.TreeExplainer(make_pipeline(StandardScaler(), Doubled()).fit(X, y))


def test_rows_that_a_step_refuses_name_the_step():
    frame, y = mixed_frame()
    pipeline = make_pipeline(OneHotEncoder(), forest()).fit(frame[["city"]], y)
    with pytest.raises(vecshap.InputError, match=r"'onehotencoder'.*Bern"):
        vecshap.TreeExplainer(pipeline).shap_values(pd.DataFrame({"city": ["Bern"]}))


@pytest.mark.parametrize("gap", [np.nan, None])
def test_a_missing_label_is_read_alike_alone_and_among_other_rows(gap):
    frame, y = mixed_frame()
    frame = frame.astype({"city": object, "shop": str})
    frame.loc[frame.index[::3], "city"] = gap
    pipeline = make_pipeline(one_hot(), forest()).fit(frame, y + 9 * frame["city"].isna())
    for rows in frame.to_numpy(), frame.to_numpy().tolist():
        assert_predicts(pipeline, rows, pipeline.predict(frame))
        assert_predicts(pipeline, rows[:1], pipeline.predict(frame[:1]))
    explainer = vecshap.TreeExplainer(pipeline)
    assert_close(explainer.shap_values(frame.iloc[0]), explainer.shap_values(frame)[0])


def test_arrow_tables_keep_their_nulls_and_categories():
    frame, y = mixed_frame()
    frame.loc[frame.index[::3], "city"] = np.nan
    encode_city = make_column_transformer((OrdinalEncoder(), ["city"]), remainder="passthrough")
    trees = LGBMRegressor(n_jobs=1, verbose=-1, min_data_per_group=5, **SMALL)
    pipeline = make_pipeline(encode_city.set_output(transform="pandas"), trees).fit(frame, y)
    for rows in frame, frame[:1]:
        table = pa.Table.from_pandas(rows, preserve_index=False)
        assert_predicts(pipeline, table, pipeline.predict(rows))


def test_an_empty_pipeline_is_named():
    with pytest.raises(vecshap.ModelError, match="no steps"):
        vecshap.TreeExplainer(Pipeline([]))


@pytest.mark.parametrize("sparse_threshold", [0, 1])
@pytest.mark.parametrize(
    ("function", "looks_across_rows"),
    [
        (lambda column: column - 1, False),
        (lambda column: column - column.mean(), True),
        (lambda column: column.cumsum(axis=0), True),
        (lambda column: pd.DataFrame(column).where(column > -1).ffill().fillna(0), True),
    ],
)
def test_a_step_that_looks_across_rows_is_never_given_them_in_slices(
    function, looks_across_rows, sparse_threshold, monkeypatch
):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    steps = make_column_transformer(
        (FunctionTransformer(function), [0]),
        (KBinsDiscretizer(strategy="uniform"), [1]),
        sparse_threshold=sparse_threshold,
    )
    model = make_pipeline(steps, RandomForestRegressor(2, random_state=0)).fit(rows, rows[:, 0])
    ensemble = vecshap.TreeEnsemble.from_model(model)
    np.testing.assert_allclose(ensemble.predict(rows), model.predict(rows), rtol=0, atol=1e-12)
    monkeypatch.setattr("vecshap._support.running._SLICE_CELLS", 100)
    if looks_across_rows:
        with pytest.raises(vecshap.UnsupportedModelError, match="depends on the other rows"):
            ensemble.predict(rows)
    else:
        np.testing.assert_allclose(ensemble.predict(rows), model.predict(rows), rtol=0, atol=1e-12)

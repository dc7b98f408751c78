"""What Spark and Dask must both do. Each one's tests supply a `cluster` fixture, which has
`explain`, `spread` (an Arrow table as a lazy frame) and `gather` (a lazy frame as pandas)."""

import os
import threading
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import vecshap
from support.checks import assert_close
from vecshap import InputError, InputTypeError, LinearExplainer, TreeExplainer

N_ROWS = 120
NUMBERS = ["unit price", "a.b", "odd`name"]
MIXED = [*NUMBERS, "visits", "member", "city"]


def make_rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(N_ROWS, 3)), columns=NUMBERS)
    rows.insert(0, "id", 2**62 + np.arange(N_ROWS))
    rows["visits"] = pd.array(random.integers(5, size=N_ROWS), "Int64")
    rows["member"] = pd.array(random.random(N_ROWS) < 0.5, "boolean")
    rows["city"] = random.choice(["Oslo", "Bern", "Riga"], N_ROWS)
    rows["zip"] = random.choice([2, 1, 900], N_ROWS)
    rows["coded"] = np.where(random.random(N_ROWS) < 0.3, -999, random.normal(size=N_ROWS))
    rows["target"] = rows[[*NUMBERS, "visits", "member"]].astype(float).sum(axis=1)
    rows["target"] += 3 * (rows["city"] == "Oslo") + 3 * (rows["zip"] == 1) - (rows["coded"] < 0)
    rows["label"] = np.where(rows["target"] > rows["target"].median(), "yes", "no")
    # Some partitions have no gap, and some have nothing else.
    rows.loc[:50, "city"] = None
    rows.loc[:50:3, ["visits", "member"]] = None
    return rows


ROWS = make_rows()
TRAINING = ROWS.astype({"visits": float, "member": float, "city": "category", "zip": "category"})
X, TARGET = ROWS[NUMBERS], ROWS["target"]


@cache
def forest():
    return RandomForestRegressor(5, max_depth=4, random_state=0).fit(X, TARGET)


@cache
def booster():
    return xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(
        TRAINING[MIXED], TARGET
    )


def classifier():
    return RandomForestClassifier(5, random_state=0).fit(X, TRAINING["zip"])


def light(kind, names, target):
    return kind(n_estimators=9, min_child_samples=3, verbose=-1).fit(TRAINING[names], target)


def pipeline():
    steps = make_column_transformer(
        (OneHotEncoder(), ["city"]),
        (SimpleImputer(), ["visits", "member"]),
        remainder="passthrough",
    )
    model = make_pipeline(steps, RandomForestRegressor(5, random_state=0))
    return model.fit(TRAINING[MIXED].astype({"city": ROWS["city"].dtype}), TARGET)


def encoding_last_column(rows, target):
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((encoder, [-1]), remainder="passthrough")
    return make_pipeline(steps, RandomForestRegressor(2, random_state=0)).fit(rows, target)


def cat_model():
    model = catboost.CatBoostRegressor(9, verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit(ROWS[["label", "zip", "a.b"]], TARGET, cat_features=["label", "zip"])


def wide_function():
    """It has too many players for the samplers' budget below to cover."""
    background = TRAINING[[*NUMBERS, "zip", "coded", "target"]].astype(float)[:4]
    return (lambda rows: np.sin(rows.to_numpy(float)).prod(axis=1)), background


EXPLAINERS = {
    "xgboost": lambda: TreeExplainer(booster()),
    "missing": lambda: TreeExplainer(
        xgboost.XGBRegressor(n_estimators=9, missing=-999).fit(ROWS[["coded", "a.b"]], TARGET)
    ),
    "lightgbm": lambda: TreeExplainer(light(lightgbm.LGBMRegressor, MIXED, TARGET)),
    "catboost": lambda: TreeExplainer(cat_model()),
    "pipeline": lambda: TreeExplainer(pipeline()),
    "classes": lambda: TreeExplainer(classifier()),
    "background": lambda: TreeExplainer(forest(), X[:9], groups={"both": NUMBERS[:2]}),
    "exact": lambda: vecshap.ExactExplainer(booster()),
    "linear": lambda: vecshap.LinearExplainer(Ridge().fit(X, TARGET), X),
    "function": lambda: vecshap.ExactExplainer(booster().predict, TRAINING[MIXED][60:63]),
}


def assert_same(result, expected):
    assert list(result.columns) == list(expected.columns)
    assert_close(result.to_numpy(float), expected.to_numpy(float), scale=10)


def explained(cluster, explainer, rows=ROWS, **options):
    """The results in the order of the rows, whose ids must have come through to the last digit."""
    frame = cluster.spread(pa.Table.from_pandas(rows))
    result = cluster.gather(cluster.explain(explainer, frame, keep=["id"], **options))
    result = result.sort_values("id", ignore_index=True)
    assert result.columns[0] == "id"
    assert result.pop("id").tolist() == rows["id"].tolist()
    return result


class SharedCases:
    @pytest.mark.parametrize("name", EXPLAINERS)
    def test_results_equal_those_of_one_process(self, cluster, name):
        explainer = EXPLAINERS[name]()
        assert_same(explained(cluster, explainer), explainer(ROWS).to_frame())

    @pytest.mark.parametrize("kind", [vecshap.KernelExplainer, vecshap.PermutationExplainer])
    def test_partitions_do_not_change_a_sample(self, cluster, kind):
        explainer = kind(*wide_function(), seed=5)
        expected = explainer(ROWS, max_evals=40)
        assert expected.error_std.max() > 1e-4
        assert_same(explained(cluster, explainer, max_evals=40), expected.to_frame())

    def test_a_class_goes_by_its_label(self, cluster):
        explainer = TreeExplainer(classifier())
        assert_same(explained(cluster, explainer, output=1), explainer(X)[..., 0].to_frame())

    def test_either_class_of_a_binary_model(self, cluster):
        y = np.resize(["bad", "good", "good"], len(X))
        trees = TreeExplainer(GradientBoostingClassifier(n_estimators=3).fit(X, y))
        assert_same(explained(cluster, trees, output="good"), trees(X).to_frame())
        assert_same(explained(cluster, trees, output="bad"), -trees(X).to_frame())
        linear = LinearExplainer(LogisticRegression().fit(X, y), X)
        assert_same(explained(cluster, linear, output="good"), linear(X).to_frame())
        with pytest.raises(InputError, match="only one, for 'good'"):
            explained(cluster, linear, output="bad")

    def test_float32_values_give_float64_columns(self, cluster):
        result = explained(cluster, TreeExplainer(forest(), dtype="float32"))
        assert set(result.dtypes) == {np.dtype(np.float64)}
        assert_close(result, TreeExplainer(forest())(X).to_frame(), scale=10, tolerance=1e-6)

    def test_interactions(self, cluster):
        explainer = TreeExplainer(forest())
        expected = explainer(X, interactions=True).to_frame()
        assert_same(explained(cluster, explainer, interactions=True), expected)

    def test_a_loss_reads_its_labels_and_fits_the_limit_of_a_call(self, cluster):
        model = light(lightgbm.LGBMClassifier, NUMBERS, ROWS["label"])
        expected = TreeExplainer(model, X[:9], "log_loss")(X, ROWS["label"]).to_frame()
        explainer = TreeExplainer(model, X[:9], "log_loss", max_pairs=50)
        assert_same(explained(cluster, explainer, y="label"), expected)

    def test_a_base_margin_is_a_column(self, cluster):
        explainer = TreeExplainer(booster())
        expected = explainer(ROWS, base_margin=ROWS["coded"]).to_frame()
        assert_same(explained(cluster, explainer, base_margin="coded"), expected)

    @pytest.mark.parametrize("names", [MIXED, MIXED[:-1]], ids=["text", "numbers"])
    def test_top_reasons(self, cluster, names):
        explainer = TreeExplainer(light(lightgbm.LGBMRegressor, names, TARGET))
        result = explained(cluster, explainer, top=3, direction="down")
        stems = [f"reason_{rank}{part}" for rank in (1, 2, 3) for part in ("", "_value", "_shap")]
        assert list(result.columns) == [*stems, "base_value"]
        rows = ROWS[names] if "city" in names else TRAINING[names]
        for rank, expected in explainer(rows).top_reasons(3, "down").groupby("rank"):
            found = result.dropna(subset=f"reason_{rank}")
            assert found.index.tolist() == expected["row"].tolist()
            assert found[f"reason_{rank}"].tolist() == expected["feature"].tolist()
            assert_close(found[f"reason_{rank}_shap"], expected["shap"], scale=10)
            pd.testing.assert_series_equal(
                found[f"reason_{rank}_value"],
                expected["value"],
                check_index=False,
                check_names=False,
            )

    def test_a_groups_reason_lists_its_members(self, cluster):
        explainer = TreeExplainer(forest(), groups={"all": NUMBERS})
        result = explained(cluster, explainer, top=1, direction="both")
        expected = explainer(X).top_reasons(1, "both")["value"]
        assert result["reason_1_value"].tolist() == expected.tolist()
        assert expected[0].startswith("unit price = 0.1257")

    @pytest.mark.parametrize("ordered", [False, True])
    def test_numbers_as_category_labels(self, cluster, ordered):
        rows = TRAINING[["a.b", "zip"]].astype({"zip": pd.CategoricalDtype([900, 2, 1], ordered)})
        model = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1).fit(rows, TARGET)
        explainer = TreeExplainer(model)
        assert_same(explained(cluster, explainer, categories="zip"), explainer(rows).to_frame())
        with pytest.raises(InputTypeError, match="categories="):
            cluster.explain(explainer, cluster.spread(pa.Table.from_pandas(ROWS)))

    def test_a_model_without_names_takes_the_columns_that_are_not_kept(self, cluster):
        explainer = TreeExplainer(xgboost.XGBRegressor(n_estimators=9).fit(X.to_numpy(), TARGET))
        assert_same(explained(cluster, explainer, ROWS[["id", *NUMBERS]]), explainer(X).to_frame())
        with pytest.raises(InputError, match="2 columns, but the model has 3"):
            explained(cluster, explainer, ROWS[["id", *NUMBERS[1:]]])

    def test_a_feature_can_be_kept_and_the_order_is_the_frames(self, cluster):
        explainer, rows = TreeExplainer(forest()), X[NUMBERS[::-1]]
        result = cluster.explain(explainer, cluster.spread(pa.table(rows)), keep="a.b")
        expected = explainer(rows).to_frame(keep="a.b")
        assert_same(cluster.gather(result).sort_values("a.b"), expected.sort_values("a.b"))

    @pytest.mark.parametrize("n_rows", [0, 1])
    def test_empty_partitions(self, cluster, n_rows):
        explainer = TreeExplainer(booster())
        result = explained(cluster, explainer, ROWS[:n_rows])
        assert_same(result, explainer(ROWS).to_frame()[:n_rows])

    def test_it_is_lazy_and_a_refused_value_is_named(self, cluster):
        rows = ROWS.assign(city=ROWS["city"].replace("Riga", "Rome"))
        result = cluster.explain(TreeExplainer(booster()), cluster.spread(pa.table(rows)))
        with pytest.raises(Exception, match="column 'city' holds 'Rome'"):
            cluster.gather(result)

    @pytest.mark.parametrize(("gap", "named"), [(None, True), (np.nan, True), (None, False)])
    def test_a_null_is_the_gap_that_a_pipeline_knows(self, cluster, gap, named):
        rows = X.assign(city=ROWS["city"].astype(object).where(ROWS["city"].notna(), gap))
        rows = rows if named else rows.to_numpy()
        model = encoding_last_column(rows, TARGET + 9 * ROWS["city"].isna())
        result = explained(cluster, TreeExplainer(model), ROWS[["id", *NUMBERS, "city"]])
        assert_close(result.sum(axis=1), model.predict(rows), scale=10)

    def test_a_null_is_the_category_none_where_a_booster_knows_that(self, cluster):
        rows = X.assign(city=ROWS["city"].astype(object).where(ROWS["city"].notna(), None))
        model = HistGradientBoostingRegressor(
            max_iter=5, min_samples_leaf=2, categorical_features=["city"]
        )
        model.fit(rows, TARGET + 9 * ROWS["city"].isna())
        result = explained(cluster, TreeExplainer(model), ROWS[["id", *NUMBERS, "city"]])
        assert_close(result.sum(axis=1), model.predict(rows), scale=10)

    @pytest.mark.parametrize("gap", [None, np.nan])
    def test_a_null_is_the_gap_that_a_functions_background_has(self, cluster, gap):
        background = pd.DataFrame({"city": ["Oslo", gap]}, dtype=object)
        explainer = vecshap.ExactExplainer(
            lambda rows: np.array([type(city) is type(gap) for city in rows["city"]]), background
        )
        assert_close(explained(cluster, explainer).sum(axis=1), ROWS["city"].isna(), scale=1)

    def test_text_is_refused_where_a_pipeline_knows_other_labels(self, cluster):
        rows = X.assign(member=ROWS["member"].to_numpy(object, na_value=np.nan))
        explainer = TreeExplainer(encoding_last_column(rows, TARGET))
        with pytest.raises(InputTypeError, match=r"'member' holds text, but .* of type bool"):
            explained(cluster, explainer, ROWS.astype({"member": str}))

    def test_a_step_of_ones_own_must_not_look_across_rows(self, cluster):
        def explainer_with(function):
            steps = make_column_transformer((FunctionTransformer(function), ["a.b"]))
            forest = RandomForestRegressor(2, random_state=0)
            return TreeExplainer(make_pipeline(steps, forest).fit(X, TARGET))

        explainer = explainer_with(lambda column: column * 2)
        assert_same(explained(cluster, explainer), explainer(X).to_frame())
        with pytest.raises(Exception, match="depends on the other rows"):
            explained(cluster, explainer_with(lambda column: column.cumsum()))

    def test_each_worker_rebuilds_once_and_keeps_to_its_cores(self, cluster, tmp_path):
        def note(word):
            with (tmp_path / str(os.getpid())).open("a") as log:
                print(word, file=log)

        class Watched(TreeExplainer):
            def __setstate__(self, state):
                vars(self).update(state)
                note("rebuilt")

            def __call__(self, rows):
                note(f"{self._solver.settings.n_threads},{self._solver.settings.progress}")
                return super().__call__(rows)

        explainer = Watched(forest(), n_threads=64, progress=True)
        explained(cluster, explainer)
        (tmp_path / str(os.getpid())).unlink()
        logs = [path.read_text().split() for path in tmp_path.iterdir()]
        assert max(map(len, logs)) > 2
        for first, *calls in logs:
            assert (first, set(calls)) == ("rebuilt", {f"{cluster.task_cores},False"})
        assert explainer._solver.settings.n_threads == 64

    @pytest.mark.parametrize(
        ("changes", "options", "error", "message"),
        [
            ({"a.b": None}, {}, InputError, "lack column 'a.b'"),
            ({"a.b": "text"}, {}, InputTypeError, "column 'a.b' is of type"),
            ({"a.b": pd.Timestamp(0, tz="UTC")}, {}, InputTypeError, "column 'a.b' is of type"),
            ({}, {"keep": ["key"]}, InputError, "`keep` names 'key'"),
            ({}, {"keep": ["id", "id"]}, InputError, "would have the name 'id'"),
            ({"base_value_2": 1}, {"keep": "base_value_2"}, InputError, "name 'base_value_2'"),
            ({}, {"output": "maybe"}, InputError, "no output named 'maybe'"),
            ({}, {"top": 0}, InputError, "top is 0"),
            ({}, {"top": 1, "direction": "left"}, InputError, "direction is 'left'"),
            ({}, {"direction": "down"}, InputError, "applies to `top`"),
            ({}, {"y": np.zeros(3)}, InputTypeError, "`y` takes column names"),
            ({}, {"categories": "zip"}, InputError, "not one of the model's features"),
        ],
    )
    def test_mistakes_are_raised_at_the_call(self, cluster, changes, options, error, message):
        rows = ROWS.assign(**changes).dropna(axis=1, how="all")
        frame = cluster.spread(pa.table(rows))
        with pytest.raises(error, match=message):
            cluster.explain(TreeExplainer(classifier()), frame, **options)

    def test_wrong_objects_are_named(self, cluster):
        frame = cluster.spread(pa.table(X))
        with pytest.raises(InputTypeError, match="the explainer is a RandomForestRegressor"):
            cluster.explain(forest(), frame)
        with pytest.raises(InputTypeError, match="the frame is a pandas"):
            cluster.explain(TreeExplainer(forest()), X)
        lock = threading.Lock()
        explainer = vecshap.ExactExplainer(lambda rows: rows.sum(axis=1) + lock.locked(), X[:2])
        with pytest.raises(InputTypeError, match="cannot be sent to the workers"):
            cluster.explain(explainer, frame)

    def test_codes_that_differ_by_partition_are_refused(self, cluster):
        codes = np.c_[ROWS["zip"] % 3, ROWS["a.b"]]
        rows = xgboost.DMatrix(codes, TARGET, feature_types=["c", "q"], enable_categorical=True)
        explainer = TreeExplainer(xgboost.train({}, rows, 3))
        with pytest.raises(InputTypeError, match="other category codes in each partition"):
            explained(cluster, explainer, ROWS[["id", "zip", "a.b"]], categories="zip")

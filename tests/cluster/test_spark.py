"""`vecshap.spark` on a local session. It is skipped without PySpark or Java."""

import datetime
import os
import shutil
import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import vecshap
from support.cluster_cases import NUMBERS, ROWS, SharedCases, X, assert_same, forest
from support.doc_examples import assumed_names, run_examples
from vecshap import InputError, InputTypeError, TreeExplainer

pyspark = pytest.importorskip("pyspark")
pytestmark = [
    pytest.mark.cluster,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.skipif(
        not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java"
    ),
]

NAMED_IDS = ["id as `unit price`", "id as `a.b`", "id as `odd``name`"]
SETTINGS = {
    "spark.master": "local[4]",
    "spark.task.cpus": 2,
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.sql.execution.arrow.maxRecordsPerBatch": 7,
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.sql.shuffle.partitions": 3,
}


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with pyspark.sql.SparkSession.builder.config(map=SETTINGS).getOrCreate() as session:
            yield session


@pytest.fixture
def cluster(spark):
    return SimpleNamespace(
        explain=vecshap.spark.explain,
        spread=lambda table: spark.createDataFrame(table),
        gather=lambda frame: frame.toArrow().to_pandas(),
        task_cores=2,
    )


class TestSpark(SharedCases):
    pass


def test_the_call_runs_no_job(spark):
    spark.sparkContext.setJobGroup("planning", "")
    result = vecshap.spark.explain(TreeExplainer(forest()), spark.range(9).selectExpr(*NAMED_IDS))
    assert not spark.sparkContext.statusTracker().getJobIdsForGroup("planning")
    assert len(result.collect()) == 9
    assert spark.sparkContext.statusTracker().getJobIdsForGroup("planning")


def test_kept_columns_come_through_unchanged(spark):
    from pyspark.ml.functions import array_to_vector

    kept = {
        "key": "if(id = 3, null, id + 9007199254740993)",
        "at": "timestamp'2024-03-31 02:30:00.000001'",
        "local": "timestamp_ntz'2024-03-31 02:30:00'",
        "day": "date'0001-01-01'",
        "price": "cast(id / 7 as decimal(38, 18))",
        "bytes": "x'00ff'",
        "nothing": "null",
        "nested": "named_struct('a', array(id, null), 'm', map('k', id), 't', current_date())",
    }
    frame = spark.range(40, numPartitions=2).selectExpr(
        *NAMED_IDS, *(f"{sql} as {name}" for name, sql in kept.items()), "array(id / 2) as vector"
    )
    frame, names = frame.withColumn("vector", array_to_vector("vector")), [*kept, "vector"]
    result = vecshap.spark.explain(TreeExplainer(forest()), frame, names).select(names)
    assert result.schema == frame.select(names).schema
    assert result.collect() == frame.select(names).collect()


def test_decimals_are_their_nearest_floats(spark):
    rows = X.map(lambda value: Decimal(f"{value:.17f}"))
    explainer = vecshap.LinearExplainer((np.ones(3), 0), np.zeros((1, 3)))
    result = vecshap.spark.explain(explainer, spark.createDataFrame(pa.table(rows)))
    np.testing.assert_array_equal(result.toArrow().to_pandas().iloc[:, :3], rows.astype(float))


def test_a_function_sees_times_as_to_pandas_gives_them(spark):
    times = [datetime.datetime(2024, 1, 1, hour, tzinfo=datetime.UTC) for hour in range(3)]
    frame = spark.createDataFrame(pa.table({"at": times}))
    rows = frame.toPandas()
    explainer = vecshap.ExactExplainer(lambda rows: rows["at"].dt.hour, rows)
    assert_same(vecshap.spark.explain(explainer, frame).toPandas(), explainer(rows).to_frame())


def test_batches_are_joined(spark, tmp_path):
    class Watched(TreeExplainer):
        def __call__(self, rows):
            with (tmp_path / "sizes").open("a") as log:
                print(rows.n_rows, file=log)
            return super().__call__(rows)

    frame = spark.range(100, numPartitions=1).selectExpr(*NAMED_IDS)
    vecshap.spark.explain(Watched(forest()), frame).collect()
    assert (tmp_path / "sizes").read_text().split() == ["0", "7", "93"]


def test_names_that_differ_only_in_case(spark):
    explainer = TreeExplainer(forest())
    frame = spark.range(3).selectExpr(*NAMED_IDS, "id as BASE_VALUE")
    with pytest.raises(InputError, match=r"\['BASE_VALUE', 'base_value'\]"):
        vecshap.spark.explain(explainer, frame, ["BASE_VALUE"])
    spark.conf.set("spark.sql.caseSensitive", True)
    try:
        result = vecshap.spark.explain(explainer, frame, ["BASE_VALUE"])
        assert [row.BASE_VALUE for row in result.collect()] == [0, 1, 2]
    finally:
        spark.conf.unset("spark.sql.caseSensitive")


def test_a_repeated_column_matters_only_if_it_is_used(spark):
    explainer = TreeExplainer(forest())
    frame = spark.range(3).selectExpr(*NAMED_IDS, "id", "id + 1 as id", "-id as `A.B`")
    assert vecshap.spark.explain(explainer, frame).count() == 3
    with pytest.raises(InputError, match="2 columns named 'id'"):
        vecshap.spark.explain(explainer, frame, ["id"])


def test_a_vector_of_features_is_refused_by_name(spark):
    from pyspark.ml.functions import array_to_vector

    frame = spark.createDataFrame(pa.table({"features": ROWS[NUMBERS].to_numpy().tolist()}))
    frame = frame.select(array_to_vector("features").alias("features"))
    with pytest.raises(InputTypeError, match=r"'features' is of type vector.*vector_to_array"):
        vecshap.spark.explain(TreeExplainer(forest()), frame)


def test_the_documented_examples_run(spark):
    names = assumed_names() | {"spark": spark}
    run_examples("docs/clusters.md", names)
    assert_same(names["values"].compute(), names["explainer"](names["X"]).to_frame())
    assert names["reasons"].count() == len(names["X"])


def test_spark_connect_is_refused_by_name(spark, monkeypatch):
    frame = spark.range(3).selectExpr(*NAMED_IDS)
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    with pytest.raises(InputTypeError, match="Spark Connect"):
        vecshap.spark.explain(TreeExplainer(forest()), frame)

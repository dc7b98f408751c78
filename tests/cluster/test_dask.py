"""`vecshap.dask` on a local cluster of two worker processes."""

from types import SimpleNamespace

import cloudpickle
import pandas as pd
import pyarrow as pa
import pytest
import xgboost

import vecshap
from support.cluster_cases import (
    MIXED,
    ROWS,
    TARGET,
    TRAINING,
    SharedCases,
    X,
    assert_same,
    booster,
    forest,
)
from vecshap import InputTypeError, TreeExplainer
from vecshap._cluster.parcel import Parcel

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("client")]


@pytest.fixture(scope="module")
def client():
    workers = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard, the scheduler serves its health on a port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with workers, distributed.Client(workers) as client:
        yield client


def spread(table):
    rows = table.to_pandas()
    # An empty partition, and then those of the rows.
    return dd.concat([dd.from_pandas(rows[:0], 1), dd.from_pandas(rows, 5)])


@pytest.fixture
def cluster():
    return SimpleNamespace(
        explain=vecshap.dask.explain,
        spread=spread,
        gather=lambda frame: frame.compute(),
        task_cores=1,
    )


class TestDask(SharedCases):
    pass


@pytest.mark.parametrize("scheduler", ["distributed", "threads"])
def test_the_index_and_kept_columns_come_through_unchanged(scheduler):
    rows = ROWS.assign(at=pd.Timestamp("2024-03-31 00:30:00.000000001", tz="Europe/Oslo"))
    rows["tags"] = pd.array([[1, None]] * len(rows), pd.ArrowDtype(pa.list_(pa.int64())))
    rows["kind"] = TRAINING["city"]
    rows.index = pd.date_range("2024", periods=len(rows) // 2, name="day").repeat(2)
    frame, keep = dd.from_pandas(rows, 4), ["tags", "at", "visits", "kind", "id"]
    explainer = TreeExplainer(forest())
    result = vecshap.dask.explain(explainer, frame, keep)
    assert result.known_divisions
    assert result.divisions == frame.divisions
    computed = result.compute(scheduler=scheduler)
    pd.testing.assert_frame_equal(computed[keep], rows[keep], check_freq=False)
    assert_same(computed.drop(columns=keep), explainer(rows).to_frame())


@pytest.mark.parametrize("options", [{}, {"top": 2}])
def test_each_partition_has_the_promised_types(options):
    frame = spread(pa.table(ROWS))
    result = vecshap.dask.explain(TreeExplainer(booster()), frame, ["id", "city"], **options)
    for partition in result.partitions:
        pd.testing.assert_series_equal(partition.compute().dtypes, result.dtypes)


def test_the_explainer_enters_the_graph_once():
    result = vecshap.dask.explain(TreeExplainer(forest()), dd.from_pandas(X, 20))
    tasks = result.optimize().dask.values()
    assert sum(Parcel.__module__.encode() in cloudpickle.dumps(task) for task in tasks) == 1


def test_two_explainers_in_one_graph_stay_apart():
    frame, explainers = dd.from_pandas(X, 2), [TreeExplainer(forest(), X[:n]) for n in (3, 4)]
    results = dd.compute(*(vecshap.dask.explain(each, frame) for each in explainers))
    for result, explainer in zip(results, explainers, strict=True):
        assert_same(result, explainer(X).to_frame())


def test_unknown_categories_go_by_their_labels():
    rows = ROWS.sort_values("city", ignore_index=True)
    frame = dd.from_pandas(rows, 6).astype({"city": "category"})
    assert not frame["city"].cat.known
    explainer = TreeExplainer(booster())
    assert_same(vecshap.dask.explain(explainer, frame).compute(), explainer(rows[MIXED]).to_frame())


def test_a_model_without_labels_needs_known_categories():
    codes = TRAINING[["zip"]].apply(lambda column: column.cat.codes).to_numpy()
    matrix = xgboost.DMatrix(codes, TARGET, feature_types=["c"], enable_categorical=True)
    explainer = TreeExplainer(xgboost.train({}, matrix, 3))
    frame = dd.from_pandas(ROWS[["zip"]], 3)
    with pytest.raises(InputTypeError, match="other category codes in each partition"):
        vecshap.dask.explain(explainer, frame.astype("category"))
    result = vecshap.dask.explain(explainer, frame.astype(TRAINING["zip"].dtype)).compute()
    assert_same(result, explainer(TRAINING[["zip"]]).to_frame())


def test_columns_labelled_by_numbers():
    rows = X.set_axis(range(3), axis=1).assign(id=7)
    explainer = TreeExplainer(xgboost.XGBRegressor(n_estimators=3).fit(X.to_numpy(), TARGET))
    result = vecshap.dask.explain(explainer, dd.from_pandas(rows, 2), keep="id").compute()
    assert_same(result.drop(columns="id"), explainer(rows.drop(columns="id")).to_frame())

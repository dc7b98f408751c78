"""vecshap's threads beside those of other libraries, each of which may bring its own OpenMP."""

import pytest
from threadpoolctl import threadpool_limits

import vecshap
from support.children import run_python

needs_openmp = pytest.mark.skipif(not vecshap.build_info()["openmp"], reason="built without OpenMP")

MODELS = {
    "xgboost": "xgboost.XGBRegressor(n_estimators=20)",
    "lightgbm": "lightgbm.LGBMRegressor(n_estimators=20, n_jobs=2, verbose=-1)",
    "sklearn.ensemble": "sklearn.ensemble.HistGradientBoostingRegressor(max_iter=20)",
}

# Waiting threads sleep, so that a busy machine does not slow these tests to a crawl.
TWO_THREADS = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}

TAKING_TURNS = """
import {first}
import {second}
import multiprocessing
import numpy as np
from threadpoolctl import threadpool_limits

X = np.random.default_rng(0).normal(size=(4000, 8))

def explain():
    return vecshap.TreeExplainer(ensemble).shap_values(X)

for _ in range(2):
    model = {model}.fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    ensemble = vecshap.TreeEnsemble.from_model(model)
    explanation = vecshap.TreeExplainer(ensemble, n_threads=2)(X)
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.predict(X), rtol=0, atol=1e-5)

with threadpool_limits(1):
    assert vecshap.build_info()["n_threads"] == 1
    assert np.array_equal(explain(), explanation.values)

with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.array_equal(pool.apply_async(explain).get(60), explanation.values)
assert np.array_equal(explain(), explanation.values)
"""


@pytest.mark.parametrize("order", [1, -1], ids=["vecshap first", "vecshap last"])
@pytest.mark.parametrize("library", MODELS)
def test_it_takes_turns_with_another_library(library, order):
    first, second = ["vecshap", library][::order]
    script = TAKING_TURNS.format(first=first, second=second, model=MODELS[library])
    result = run_python(script, **TWO_THREADS)
    assert result.returncode == 0, result.stderr


@needs_openmp
def test_the_default_thread_count_follows_openmp():
    script = "import vecshap; print(vecshap.build_info()['n_threads'])"
    assert run_python(script, OMP_NUM_THREADS="5").stdout == "5\n"
    with threadpool_limits(1):
        assert vecshap.build_info()["n_threads"] == 1


@needs_openmp
def test_threadpoolctl_decides_whether_a_second_thread_starts():
    script = """
import os
from threadpoolctl import threadpool_limits
from support.jobs import JOBS

before = len(os.listdir("/proc/self/task"))
for limit in (1, 2):
    with threadpool_limits(limit, "openmp"):
        JOBS["many rows"]()
    print(len(os.listdir("/proc/self/task")) - before)
"""
    result = run_python(script, **TWO_THREADS)
    assert result.stdout.split() == ["0", "1"], result.stderr


def test_it_leaves_the_settings_of_other_libraries_alone():
    script = """
import os, lightgbm, sklearn.ensemble, xgboost
from threadpoolctl import threadpool_info

environment = dict(os.environ)
from support.jobs import JOBS
JOBS["many rows"](n_threads=3)
assert os.environ == environment
print({each["num_threads"] for each in threadpool_info() if each["user_api"] == "openmp"})
"""
    result = run_python(script, **TWO_THREADS)
    assert result.stdout == "{2}\n", result.stderr


FORK = """
import os, signal, sys
import numpy as np

def explain():
    from support.jobs import JOBS
    return JOBS["many rows"](n_threads=2)

{before}
if os.fork() == 0:
    signal.alarm(60)
    assert np.array_equal(explain(), explain())
    print("finished", flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize(
    "before",
    [
        "explain()",
        "import lightgbm; lightgbm.LGBMRegressor(n_jobs=2, verbose=-1).fit(np.eye(50), range(50))",
    ],
    ids=["after vecshap's threads", "imported after another library's threads"],
)
def test_a_forked_child_does_not_hang(before):
    result = run_python(FORK.format(before=before))
    assert result.stdout == "finished\n", result.stderr

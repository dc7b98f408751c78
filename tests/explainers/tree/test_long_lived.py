"""An explainer inside a service: shared by threads, interrupted, short of memory, much used."""

import gc
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import vecshap
from support.caps import cap_memory
from support.children import assert_passes_in_a_child
from support.models.random_trees import as_ensemble, random_rows, random_tree
from support.models.written import chain, from_arrays
from vecshap import ExactExplainer, TooLargeError, TreeExplainer, VecshapError

N_THREADS = 8
RANDOM = np.random.default_rng(5)
MODEL = as_ensemble([random_tree(RANDOM, 6, 7, stop=0.1) for _ in range(20)], 6, link="logistic")
ROWS = random_rows(RANDOM, 800, 6)
FINITE = RANDOM.normal(size=(40, 6))


def smooth(rows):
    return np.tanh(rows[:, 0] * rows[:, 1]) + rows[:, 2:].max(axis=1)


@cache
def frame_case(kind):
    from lightgbm import LGBMRegressor
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeRegressor

    from support.models import catboost as catboost_models

    rows, target = catboost_models.TRAIN, catboost_models.TARGET
    if kind == "catboost":
        return catboost_models.fit_combinations(iterations=10), rows
    if kind == "lightgbm":
        rows = rows.astype({"city": "category"})
        return LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(rows, target), rows
    encoder = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    return make_pipeline(encoder, DecisionTreeRegressor(max_depth=5)).fit(rows, target), rows


def on_frames(kind, **options):
    model, rows = frame_case(kind)
    return TreeExplainer(model, **options), rows


# Each makes a fresh explainer, whose first calls build its plans and caches.
EXPLAINERS = {
    "paths": lambda: (TreeExplainer(MODEL), ROWS),
    "background": lambda: (TreeExplainer(MODEL, ROWS[:600], groups={"g": [1, 4]}), ROWS),
    "link": lambda: (TreeExplainer(MODEL, ROWS[:5], "predict_proba"), ROWS),
    "exact trees": lambda: (ExactExplainer(MODEL, ROWS[:5]), ROWS[:40]),
    "exact function": lambda: (ExactExplainer(smooth, FINITE[:5]), FINITE),
    "linear": lambda: (vecshap.LinearExplainer((np.arange(6.0), 1.0), FINITE), FINITE),
    "kernel": lambda: (vecshap.KernelExplainer(smooth, FINITE[:5]), FINITE),
    "permutation": lambda: (vecshap.PermutationExplainer(smooth, FINITE[:5]), FINITE),
    "categories": lambda: on_frames("lightgbm"),
    "combinations": lambda: on_frames("catboost", combinations="share"),
    "pipeline": lambda: on_frames("pipeline"),
}


def calls_of(kind, explainer, rows):
    """One for each thread. Their sizes and jobs differ, so that they take different routes."""
    jobs = [lambda rows: explainer(rows).values]
    if kind in ("paths", "background"):
        jobs += [explainer.shap_interaction_values, explainer.banzhaf_values]
    if kind in ("kernel", "permutation"):  # With less than all coalitions, they sample.
        budget = {"nsamples" if kind == "kernel" else "max_evals": 40}
        jobs.append(lambda rows: explainer.shap_values(rows, **budget))
    sizes = [1, len(rows), 2, len(rows) // 2, len(rows), 1, len(rows) // 3, 17]
    return [(jobs[i % len(jobs)], rows[-size:]) for i, size in enumerate(sizes)]


@pytest.fixture
def _frequent_switches():
    previous = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(previous)


@pytest.mark.usefixtures("_frequent_switches")
@pytest.mark.parametrize("kind", EXPLAINERS)
def test_eight_threads_get_the_serial_results_from_their_first_calls(kind):
    serial = [job(rows) for job, rows in calls_of(kind, *EXPLAINERS[kind]())]
    start = threading.Barrier(N_THREADS, timeout=120)

    def twice(call):
        job, rows = call
        start.wait()
        return job(rows), job(rows)

    with ThreadPoolExecutor(N_THREADS) as pool:
        for _ in range(3):
            shared = pool.map(twice, calls_of(kind, *EXPLAINERS[kind]()))
            for results, expected in zip(shared, serial, strict=True):
                np.testing.assert_array_equal(results, [expected, expected])


def interrupt_first_calls():
    # The timer counts processor time, so a busy machine does not move where it strikes.
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    for kind in ("paths", "background", "link", "exact trees", "exact function", "kernel"):
        print(kind, flush=True)
        explainer, rows = EXPLAINERS[kind]()
        expected, many = explainer.shap_values(rows), np.tile(rows, (200, 1))
        for delay in (0.0005, 0.005, 0.03):
            explainer, _ = EXPLAINERS[kind]()
            with suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_PROF, delay)
                while True:
                    explainer.shap_values(many)
            np.testing.assert_array_equal(explainer.shap_values(rows), expected)


def test_an_explainer_is_usable_after_ctrl_c():
    assert_passes_in_a_child(interrupt_first_calls)


def starve_first_calls():
    model, rows = from_arrays(chain(60_000, 9), 9), RANDOM.uniform(0, 60_000, (20, 9))
    for data in (None, rows):
        expected = TreeExplainer(model, data, n_threads=1).shap_interaction_values(rows)
        n_failures = 0
        for megabytes in (0, 1, 2, 4, 8, 16):
            explainer = TreeExplainer(model, data, n_threads=1)
            cap_memory(megabytes * 2**20)
            try:
                explainer.shap_interaction_values(rows)
            except TooLargeError:
                n_failures += 1
            cap_memory(None)
            np.testing.assert_array_equal(explainer.shap_interaction_values(rows), expected)
        assert n_failures > 0


def test_an_explainer_is_usable_after_a_failed_allocation(monkeypatch):
    # glibc then returns large blocks when they are freed, and so must ask for them again.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(2**16))
    assert_passes_in_a_child(starve_first_calls)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def call_100_000_times():
    model, row = from_arrays(chain(5), link="logistic"), np.array([1.0, 2, 3])
    paths, linked = TreeExplainer(model), TreeExplainer(model, [row + 1], "probability")
    sound = [
        lambda: paths.shap_values(row),
        lambda: paths(row),
        lambda: paths.shap_interaction_values(row),
        lambda: paths.shap_interaction_values(row, pairs=[(0, 1)]),
        lambda: linked.shap_values(row),
        lambda: model.predict(row),
        lambda: TreeExplainer(model, [row]),
    ]
    refused = [
        lambda: paths.shap_values(row[:2]),
        lambda: TreeExplainer(model, tree_limit=9),
        lambda: from_arrays(chain(5), n_columns=1),
    ]

    def usage_after(n_rounds):
        for _ in range(n_rounds):
            for call in sound:
                call()
            for call in refused:
                with suppress(VecshapError):
                    raise AssertionError(call())
        gc.collect()
        return np.array([sys.getallocatedblocks(), sys.getrefcount(row), resident_bytes()])

    before = usage_after(500)
    blocks, references, resident = usage_after(10_000) - before
    # One object lost in one of the calls would be 10,000 blocks, or at least 320,000 bytes.
    assert (blocks < 1000, references, resident < 200_000) == (True, 0, True), (blocks, resident)


def test_100_000_calls_leak_nothing():
    assert_passes_in_a_child(call_100_000_times)

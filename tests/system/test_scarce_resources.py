"""Short of memory or of threads, a call gives the same bits or a TooLargeError."""

import os
import resource
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vecshap
from support.caps import cap_memory
from support.children import assert_passes_in_a_child
from support.models.random_trees import as_ensemble, random_rows, random_tree
from vecshap import TooLargeError, TreeExplainer

NOBODY = 65534


def job(n_threads):
    """A call that is worth that many threads, and its result on one."""
    random = np.random.default_rng(0)
    model = as_ensemble([random_tree(random, 8, 6, stop=0) for _ in range(60)], 8)
    rows = random_rows(random, 3000, 8)
    expected = TreeExplainer(model, n_threads=1).shap_values(rows)
    return lambda: TreeExplainer(model, n_threads=n_threads).shap_values(rows), expected


def n_live_threads():
    return len(os.listdir("/proc/self/task"))


def explain_under_rising_caps(is_forked):
    call, expected = job(16)
    if is_forked and (child := os.fork()):
        assert os.waitpid(child, 0)[1] == 0
        return
    for megabytes in (0, 1, 4, 9, 20, 30, 41, 50, 70, 100, 200):
        cap_memory(megabytes << 20)
        try:
            values = call()
        except TooLargeError:
            assert megabytes < 20
        else:
            cap_memory(None)
            assert_array_equal(values, expected)
    if is_forked:
        os._exit(0)


@pytest.mark.parametrize(("is_forked", "stack"), [(False, None), (False, "90M"), (True, None)])
def test_a_cap_on_memory_leaves_fewer_threads(is_forked, stack, monkeypatch):
    if stack:
        monkeypatch.setenv("OMP_STACKSIZE", stack)
    assert_passes_in_a_child(explain_under_rising_caps, is_forked)


def explain_under_caps_on_threads():
    call, expected = job(16)
    if os.getuid() == 0:  # The cap does not bind root.
        os.setuid(NOBODY)
    soft, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    before = n_live_threads()
    resource.setrlimit(resource.RLIMIT_NPROC, (1, hard))
    with pytest.raises(RuntimeError, match="can't start new thread"):
        threading.Thread().start()
    for cap in (1, before + 2, before + 7, soft):
        resource.setrlimit(resource.RLIMIT_NPROC, (cap, hard))
        assert_array_equal(call(), expected)
    assert n_live_threads() > before or not vecshap.build_info()["openmp"]


def test_a_cap_on_threads_leaves_fewer_threads():
    assert_passes_in_a_child(explain_under_caps_on_threads)


def run_out_of_memory():
    random = np.random.default_rng(0)
    model = as_ensemble([random_tree(random, 8, 4, stop=0)], 8)
    rows = np.zeros((2**19, 8), np.int8)  # Each copy is too small to be checked beforehand.
    trees, linear = TreeExplainer(model), vecshap.LinearExplainer((np.ones(8), 0), rows[:2])
    calls = [
        lambda: trees(rows),
        lambda: trees(rows, base_margin=np.broadcast_to(0, len(rows))),
        lambda: trees.shap_values(rows),
        lambda: trees.top_interactions(rows),
        lambda: trees.shap_interaction_values(rows, pairs=[(0, 1)] * 9),
        lambda: TreeExplainer(model, rows),
        lambda: vecshap.ExactExplainer(model, rows),
        lambda: linear(rows),
        lambda: vecshap.PermutationExplainer(lambda X: X[:, 0], rows[:2])(rows),
    ]
    cap_memory(2**20)
    for call in calls:
        with pytest.raises(TooLargeError):
            call()
    cap_memory(None)
    assert trees(rows[:3]).shape == (3, 8)


def test_a_failed_allocation_is_a_too_large_error():
    assert_passes_in_a_child(run_out_of_memory)

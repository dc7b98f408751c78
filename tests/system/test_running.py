"""Threads, instruction sets, interrupts, forks and progress."""

import signal
import sys
import threading
import time

import numpy as np
import pytest

import vecshap
from support.children import run_python
from support.jobs import JOBS, MANY_ROWS, MODEL, ROWS, large_forest
from vecshap import ExactExplainer, TreeExplainer


@pytest.mark.parametrize("job", JOBS)
def test_threads_change_no_bit(job):
    serial = JOBS[job](n_threads=1)
    for n_threads in (2, 3, 16):
        np.testing.assert_array_equal(JOBS[job](n_threads=n_threads), serial)


@pytest.mark.parametrize("isa", vecshap.build_info()["available_isas"])
def test_every_instruction_set(isa):
    if isa == vecshap.build_info()["isa"]:
        pytest.skip("this run tests it directly")
    files = [
        "explainers/tree/test_against_oracle.py",
        "explainers/tree/test_axioms.py",
        "explainers/tree/test_links.py",
        "model/test_ensemble.py",
    ]
    script = f"""
import pytest, vecshap
assert vecshap.build_info()["isa"] == {isa!r}
raise SystemExit(pytest.main(["-qx", "-p", "no:cacheprovider", *{files}]))
"""
    result = run_python(script, VECSHAP_ISA=isa)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_unknown_instruction_set_is_an_error():
    result = run_python("import vecshap; vecshap.build_info()", VECSHAP_ISA="mmx")
    assert 'VECSHAP_ISA is "mmx", but this CPU runs' in result.stderr


def test_importing_loads_nothing_heavy():
    script = """
import sys, numpy
before = set(sys.modules)
import vecshap
added = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*sorted(added - sys.stdlib_module_names - {"numpy"}))
"""
    assert run_python(script).stdout == "vecshap\n"


LONG_JOBS = {
    "values": lambda n: TreeExplainer(MODEL, n_threads=n).shap_values(MANY_ROWS),
    "pairs": lambda n: TreeExplainer(MODEL, n_threads=n).top_interactions(MANY_ROWS),
    "background": lambda n: TreeExplainer(MODEL, ROWS, n_threads=n).shap_values(MANY_ROWS),
    "link": lambda n: TreeExplainer(MODEL, ROWS, "probability", n_threads=n)(ROWS),
    "exact": lambda n: ExactExplainer(MODEL, ROWS, n_threads=n)(ROWS),
}


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("job", LONG_JOBS)
def test_ctrl_c_from_another_thread_stops_a_long_call(job, n_threads):
    """That thread only runs because the call has released the GIL."""
    sent_at = []

    def interrupt():
        # Processor time, so that a busy machine does not count against the call.
        sent_at.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.15, interrupt)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            LONG_JOBS[job](n_threads)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.process_time() - sent_at[0] < 0.2 * n_threads


def test_listing_pairs_can_be_stopped_and_started_again():
    explainer = TreeExplainer(large_forest(n_trees=200), n_threads=1)
    explainer.shap_values(np.zeros(100))

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        explainer._solver.core.interacting_pairs((1, interrupt))
    assert len(explainer._solver.core.interacting_pairs((1, None))) == 100 * 99 / 2


@pytest.mark.parametrize(("n_threads", "n_rows"), [(1, 10), (1, 3_000_000), (2, 3_000_000)])
def test_python_exits_cleanly_while_a_daemon_thread_explains(n_threads, n_rows):
    script = f"""
import sys, threading, time
from support.jobs import MANY_ROWS, MODEL
from vecshap import TreeExplainer

def serve(explainer=TreeExplainer(MODEL, n_threads={n_threads})):
    while True:
        explainer.shap_values(MANY_ROWS[:{n_rows}])

class SlowToClose:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

sys.modules["slow_to_close"] = SlowToClose()
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.1)
"""
    result = run_python(script)
    assert result.returncode == 0, result.stderr


def test_a_child_forked_during_the_first_call_does_not_hang():
    script = """
import os, signal, threading, time
import numpy as np
from support.jobs import large_forest
from vecshap import TreeExplainer

explainer = TreeExplainer(large_forest(), n_threads=1)
threading.Thread(target=explainer.shap_values, args=[np.zeros(100)]).start()
time.sleep(0.01)
if os.fork() == 0:
    signal.alarm(30)
    print(len(explainer.shap_values(np.zeros(100))), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python(script).stdout == "100\n"


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [("auto", True, True), ("auto", False, False), (True, False, True), (False, True, False)],
)
def test_long_calls_show_progress(progress, terminal, shown, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    explainer = TreeExplainer(MODEL, progress=progress)
    monkeypatch.setattr("vecshap._support.running._QUIET_SECONDS", 1e9)
    explainer.shap_values(ROWS)
    assert not capsys.readouterr().err
    monkeypatch.setattr("vecshap._support.running._QUIET_SECONDS", 0)
    explainer.shap_values(ROWS)
    assert ("/3000" in capsys.readouterr().err) == shown

"""A write that fails or is killed half way leaves the old file whole."""

import errno
import importlib
import os
import resource
import signal

import numpy as np
import pytest

import vecshap
from support.children import in_a_child
from support.models.written import chain, from_arrays
from vecshap._cli import main
from vecshap._system.atomic_write import replacing

MODEL = from_arrays(chain(200), feature_names=["a", "b", "c"])
ROWS = np.random.default_rng(0).uniform(0, 200, (300, 3))
OUTPUTS = ["out.vecshap", "out.html", "out.csv", "out.parquet"]


def write_past_the_end_of_the_disk(output, is_killed):
    """At the limit on a file's size, the system either fails the write or ends the process."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    if output == "out.vecshap":
        MODEL.save(output)
    elif output == "out.html":
        vecshap.report(vecshap.TreeExplainer(MODEL)(ROWS[:2]), output, n_dependence=0, rows=[0])
    else:
        raise SystemExit(main(["explain", "model", "rows.csv", "-o", output]))


@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "kill"])
@pytest.mark.parametrize("output", OUTPUTS)
def test_the_old_file_stays_whole(output, is_killed, tmp_path, monkeypatch):
    # Otherwise a cache of bytecode or of fonts could be the file that reaches the limit.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    importlib.import_module("matplotlib.font_manager")
    MODEL.save(tmp_path / "model")
    np.savetxt(tmp_path / "rows.csv", ROWS, delimiter=",", header="a,b,c", comments="")
    (tmp_path / output).write_text("old")
    before = set(tmp_path.iterdir())
    result = in_a_child(write_past_the_end_of_the_disk, output, is_killed, folder=tmp_path)
    assert (tmp_path / output).read_text() == "old"
    left_behind = [path.stat().st_size for path in set(tmp_path.iterdir()) - before]
    if is_killed:
        assert (result.returncode, left_behind) == (-signal.SIGXFSZ, [2000]), result.stderr
    else:
        assert (result.returncode, left_behind) == (1, [])
        assert os.strerror(errno.EFBIG) in result.stderr.splitlines()[-1]


def test_a_disk_that_reports_its_failure_late(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "late")

    path = tmp_path / "out"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="late"), replacing(path) as partial:
        partial.write_text("new")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"out": "old"}

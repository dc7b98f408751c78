"""The tools that are programs: each call starts one, from Parquet to Parquet."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from workloads.interfaces import scratch_file
from workloads.models import Workload

_XGBOOST_SCRIPT = """
import sys, pandas, xgboost
model, data, out = sys.argv[1:]
rows = xgboost.DMatrix(pandas.read_parquet(data))
values = xgboost.Booster(model_file=model).predict(rows, pred_contribs=True)
pandas.DataFrame(values).add_prefix("f").to_parquet(out)
"""


def vecshap_command(workload: Workload, n_threads: int = 1) -> Callable[[Path], Path]:
    model, out = _files(workload)
    command = ["-m", "vecshap", "explain", "--threads", str(n_threads), "-o"]
    return lambda data: _python(out, *command, out, model, data)


def xgboost_script(workload: Workload) -> Callable[[Path], Path]:
    model, out = _files(workload)
    return lambda data: _python(out, "-c", _XGBOOST_SCRIPT, model, data, out)


def read_result(path: Path) -> Any:
    """Without the base value."""
    from pyarrow.parquet import read_table

    return np.column_stack(read_table(path).columns[:-1])


def _files(workload: Workload) -> tuple[Path, Path]:
    model = scratch_file(".ubj")
    workload.model.save_model(model)
    return model, scratch_file(".parquet")


def _python(out: Path, *arguments: str | Path) -> Path:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return out

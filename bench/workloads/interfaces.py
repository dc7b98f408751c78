"""The forms in which rows can reach a tool. Making them is not timed."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

SCRATCH_VARIABLE = "VECSHAP_BENCH_SCRATCH"
"""Names a folder that lasts as long as the run."""


def _pandas(rows: Any) -> Any:
    from pandas import DataFrame

    return DataFrame(rows)


def _polars(rows: Any) -> Any:
    """XGBoost takes categories only as enums."""
    import polars

    frame = _pandas(rows).rename(columns=str)
    enums = {
        j: polars.Enum(frame[j].cat.categories.tolist()) for j in frame.select_dtypes("category")
    }
    return polars.from_pandas(frame).cast(enums)


def _sparse(rows: Any) -> Any:
    """For XGBoost, to which an absent entry is a missing one."""
    from scipy.sparse import csr_matrix

    is_present = ~np.isnan(rows)
    return csr_matrix((rows[is_present], is_present.nonzero()), shape=rows.shape)


def _parquet(rows: Any) -> Path:
    path = scratch_file(".parquet")
    _pandas(rows).add_prefix("f").to_parquet(path, index=False)
    return path


def scratch_file(suffix: str) -> Path:
    return Path(os.environ[SCRATCH_VARIABLE], f"{uuid4()}{suffix}")


FORMS: dict[str, Callable[[Any], Any]] = {
    "": lambda rows: rows,
    "numpy": np.ascontiguousarray,
    "numpy by columns": np.asfortranarray,
    "C": np.ascontiguousarray,
    "pandas": _pandas,
    "Polars": _polars,
    "sparse": _sparse,
    "command line": _parquet,
}

"""vecshap's C interface: the shared library, built from this checkout and called through ctypes."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_ssize_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from workloads.interfaces import scratch_file
from workloads.models import CACHE, Workload

import vecshap

PATH_VARIABLE = "VECSHAP_BENCH_C_LIBRARY"
_BUILD = CACHE / "c-library"


class _Rows(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("doubles", "floats")),
        *((name, c_size_t) for name in ("n_rows", "n_columns")),
        *((name, c_ssize_t) for name in ("row_stride", "column_stride")),
        *((name, c_void_p) for name in ("row_offsets", "columns")),
        ("n_entries", c_size_t),
        ("absent", c_int),
    )


def build() -> Path:
    for arguments in (
        ["-S", str(CACHE.parents[1]), "-B", str(_BUILD), "-DBUILD_SHARED_LIBS=ON"],
        ["--build", str(_BUILD), "--parallel", str(os.cpu_count())],
    ):
        subprocess.run([sys.executable, "-m", "cmake", *arguments], check=True, stdout=sys.stderr)
    return _BUILD / "libvecshap.so"


def values_call(workload: Workload) -> Callable[[Any], Any]:
    """For a model of one output. The times include what ctypes adds."""
    library = ctypes.CDLL(os.environ[PATH_VARIABLE])
    library.vecshap_last_error.restype = ctypes.c_char_p

    def require(status: int) -> None:
        if status:
            raise RuntimeError(library.vecshap_last_error().decode())

    vecshap.TreeEnsemble.from_model(workload.model).save(saved := scratch_file(".vecshap"))
    ensemble, explainer = c_void_p(), c_void_p()
    require(library.vecshap_ensemble_load(bytes(saved), byref(ensemble)))
    require(library.vecshap_explainer_create(ensemble, None, None, byref(explainer)))

    def explain(rows: Any) -> Any:
        out, given = np.empty(rows.shape), _Rows(None, rows.ctypes.data, *rows.shape)
        where = c_void_p(out.ctypes.data), c_size_t(out.size)
        require(library.vecshap_values(explainer, byref(given), None, *where))
        return out

    return explain

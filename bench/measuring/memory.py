"""How much memory a call takes, and how much it may. Linux only."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.typing import NDArray

import vecshap


def _resident(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def working_bytes(call: Callable[[], NDArray[Any]]) -> int:
    """At the peak, beyond the input and the result."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call could reuse freed pages, uncounted.
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = _resident("VmRSS")
    result_bytes = call().nbytes
    return max(_resident("VmHWM") - before - result_bytes, 0)


def most_bytes(ensemble: vecshap.TreeEnsemble) -> float:
    with TemporaryDirectory() as scratch:
        ensemble.save(saved := Path(scratch, "model.vecshap"))
        return 5 * saved.stat().st_size + 256e6

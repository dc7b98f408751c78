"""Caps on the memory and processor time of a child process."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def address_space():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def cap_memory(n_bytes):
    """Allow this much more than the process has mapped now. None lifts the cap."""
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    soft = hard if n_bytes is None else address_space() + n_bytes
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


def cap_seconds(seconds):
    """The system ends the process after this much more processor time, even inside the core."""
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2]) + seconds) + 1, hard))


def in_a_child(function, *arguments, folder=None):
    """Call a function of a test module in a fresh Python, and return the finished process."""
    script = f"from {function.__module__} import {function.__name__} as f; f(*{arguments!r})"
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", script],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=900,
    )


def assert_passes_in_a_child(function, *arguments, folder=None):
    result = in_a_child(function, *arguments, folder=folder)
    assert result.returncode == 0, result.stdout + result.stderr

"""Code run in a fresh Python, which can import what the tests can."""

import os
import subprocess
import sys

from support.paths import TESTS


def run_python(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, **environment},
        cwd=TESTS,
        capture_output=True,
        text=True,
        timeout=900,
    )


def in_a_child(function, *arguments, folder=None):
    """Call a function of a test module in a fresh Python, and return the finished process."""
    script = f"from {function.__module__} import {function.__name__} as f; f(*{arguments!r})"
    paths = [str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])]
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

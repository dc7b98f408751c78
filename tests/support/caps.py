"""Caps on the memory and processor time of a child process."""

import os
import resource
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

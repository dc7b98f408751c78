"""How much memory this process can still get."""

import os
from contextlib import suppress

_CGROUP = "/sys/fs/cgroup"
# For cgroup v2 and v1: the limit, and the memory in use apart from cached files.
_CONTAINER_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


def available_memory() -> int:
    """In bytes, within the limit of any container."""
    from pathlib import Path  # Here, since it would slow `import vecshap`.

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError, IndexError):
        _, _, after = Path("/proc/meminfo").read_text().partition("MemAvailable:")
        limits.append(1024 * int(after.split()[0]))
    for limit, usage, field in _CONTAINER_FILES:
        with suppress(OSError, ValueError):
            limits.append(int(Path(_CGROUP, limit).read_text()))
            words = Path(_CGROUP, usage).read_text().split()
            limits.append(max(limits[-1] - int(words[words.index(field) + 1]), 0))
    return min(limits)

"""Times calls."""

from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

from measuring.smoke import IS_SMOKE


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def in_turns(*calls: Callable[[], Any], seconds: float) -> list[float]:
    """Medians of alternating calls, so that a change in the machine's speed affects all alike."""
    turns = [[timed(call)[0] for call in calls]]
    while not IS_SMOKE and sum(map(sum, turns)) < seconds:
        turns.append([timed(call)[0] for call in calls])
    return list(map(median, zip(*turns, strict=True)))

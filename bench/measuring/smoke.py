"""A smoke run takes every step of a real one, with tiny sizes and no repeats."""

import os
from typing import TypeVar

Size = TypeVar("Size")

IS_SMOKE = "VECSHAP_BENCH_SMOKE" in os.environ
"""From the environment, so that child processes know it too."""


def sized(real: Size, *, smoke: Size) -> Size:
    return smoke if IS_SMOKE else real

"""Helps to word messages."""

from collections.abc import Sequence
from typing import Any


def abridged(names: Sequence[Any], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def rounded(number: float) -> str:
    """Six significant digits, or all of a longer whole part."""
    return f"{number:.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:.6g}"

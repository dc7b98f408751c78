"""Helps to word messages."""

from collections.abc import Sequence
from typing import Any


def abridged(names: Sequence[Any], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest

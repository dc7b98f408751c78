"""A group of several features, which has no value of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

MAX_LISTED_MEMBERS = 8


class Group(NamedTuple):
    names: list[str]
    """Of its members."""
    data: Any
    """([rows,] members), or None if there are too many members to list."""

    @property
    def summary(self) -> str:
        return f"{len(self.names):,} features"

    def describe(self, row: int, as_text: Callable[[Any], str]) -> str:
        """Such as "width = 3, height = 4"."""
        if self.data is None:
            return self.summary
        cells = self.data[row] if self.data.ndim == 2 else self.data
        pairs = zip(self.names, cells, strict=True)
        return ", ".join(f"{name} = {as_text(cell)}" for name, cell in pairs)

"""Finds the model's features, and the columns to keep, in a header that a person typed."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from vecshap._data.match_columns import match_columns
from vecshap._data.schema import Schema
from vecshap._data.spelling import known_labels
from vecshap._data.table import ArrayTable
from vecshap._errors import InputError
from vecshap._support.wording import abridged

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


def _loosely(name: str) -> str:
    return "_".join(name.replace("_", " ").casefold().split())


class Header:
    def __init__(self, schema: Schema) -> None:
        self._schema, self.n_features = schema, schema.n_features
        self._loose_names = set(map(_loosely, schema.names or ()))

    def n_named(self, cells: Sequence[str]) -> int:
        """How many of the model's features these cells name."""
        return len(self._loose_names.intersection(map(_loosely, cells)))

    def row_among(self, rows: Sequence[Sequence[str]]) -> int:
        """The first row that names the most features. If none names any, the first that has the
        usual width and is as full as any, but for its first cell: an index may have no name."""
        widths = Counter(len(row) for row in rows if any(row))
        width = max(widths, key=lambda each: (each >= self.n_features, widths[each], each))

        def rank(row: Sequence[str]) -> tuple[int, bool, int]:
            n_named, is_usual = self.n_named(row), len(row) == width and any(row)
            return n_named, is_usual, 0 if n_named else sum(map(bool, row[1:]))

        return max(range(len(rows)), key=lambda at: rank(rows[at]))

    def names_in_place_of(self, n_columns: int) -> list[str]:
        """Names for the columns of a file that has no header."""
        names = self._schema.names
        return list(names if names and len(names) == n_columns else map(str, range(n_columns)))

    def refuse_data(self, cells: Sequence[str], above: Sequence[Sequence[str]]) -> None:
        """Rows that are taken for the header, or for a title above it, would be lost."""
        for row in above:
            if len(row) == len(cells) and self._looks_like_data(row):
                raise InputError(
                    f"a row above its header, {abridged(row, 4)}, looks like data: move the header "
                    "to the top, or pass --skip with the number of lines above it"
                )
        if len(cells) == 1 < self.n_features:
            raise InputError(
                f"it has one column, {cells[0][:60]!r}: give the --delimiter, or if that is not "
                "the header, pass --skip with the number of lines above it"
            )
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        are_positions = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
        if numbers and not (self.n_named(cells) or are_positions):
            raise InputError(
                f"its first row, {abridged(cells, 4)}, looks like data: add a header, or if the "
                "file holds only the model's features, in its order, pass --no-header"
            )

    def _looks_like_data(self, row: Sequence[str]) -> bool:
        """A title or a note such as "Year,2024" has a word of its own, and leaves cells empty."""
        filled = list(filter(None, row))
        is_value = [_NUMBER.fullmatch(cell) is not None for cell in filled]
        for categories in self._schema.categories.values():
            for at, label in enumerate(known_labels(filled, categories)):
                is_value[at] |= label is not None
        return any(is_value) and (all(is_value) or 2 * len(filled) > len(row))

    def _respelt(self, names: list[str]) -> list[str]:
        """The header, with the model's spelling for each feature that only matches loosely."""
        schema = self._schema
        stored = list(map(schema.as_stored, names))
        wanted = set(schema.names or ())
        absent = wanted.difference(stored)
        spelling = {_loosely(name): name for name in absent}
        if len(spelling) < len(absent):  # Two features would match the same name.
            return names

        def respelt(name: str) -> str:
            spelt = spelling.get(_loosely(name), name)
            spaced = spelt.replace("_", " ")
            return spaced if "_" not in name and schema.as_stored(spaced) == spelt else spelt

        return [
            name if as_stored in wanted else respelt(name)
            for name, as_stored in zip(names, stored, strict=True)
        ]

    def features(self, names: Sequence[str], kept: Sequence[int]) -> list[tuple[int, str]]:
        """For each of the model's features, its column and the name that results give it."""
        schema = self._schema
        columns = list(range(len(names)))
        if not self.n_named(names) and len(names) > schema.n_features:
            columns = [column for column in columns if column not in kept]
        given = self._respelt([names[column] for column in columns])
        found = match_columns(schema, ArrayTable(np.empty((0, len(given))), tuple(given)))
        return [(columns[at], given[at] or str(feature)) for feature, at in enumerate(found)]


def find_columns(names: Sequence[str], wanted: Sequence[str], option: str) -> dict[str, int]:
    """The column of each name given to an option, one at a time or separated by commas."""
    found = {}
    for entry in wanted:
        for name in [entry] if entry in names else map(str.strip, entry.split(",")):
            columns = [at for at, each in enumerate(names) if each == name] or [
                at for at, each in enumerate(names) if _loosely(each) == _loosely(name)
            ]
            if len(columns) != 1:
                raise InputError(
                    f"{option} names {name!r}, but there are {len(columns) or 'no'} such columns "
                    f"among {abridged(names)}"
                )
            found[name] = columns[0]
    return found

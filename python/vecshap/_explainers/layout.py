"""Where each player stands in a result."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.table import Table
from vecshap._errors import InputError
from vecshap._explainers.players import Players, is_position


class Layout:
    """The columns of a result, which follow the caller's table."""

    def __init__(self, players: Players, table: Table) -> None:
        self.players, self.table = players, table
        self.columns = players.columns_in(table)
        """For each feature, its column in the table."""
        self.features = self.table.select(self.columns)
        """The table cut to the model's features, in the model's order."""
        self.size = self.table.n_columns - len(self.columns) + self.players.count

    @property
    def is_identity(self) -> bool:
        return self.features is self.table and not self.players.group_names

    @cached_property
    def _leading_columns(self) -> NDArray[np.intp]:
        """For each player, its first column in the table."""
        leading = np.full(self.players.count, self.table.n_columns, dtype=np.intp)
        np.minimum.at(leading, self.players.of_feature, self.columns)
        return leading

    @cached_property
    def _shown_columns(self) -> NDArray[np.intp]:
        is_shown = np.ones(self.table.n_columns, dtype=bool)
        is_shown[self.columns] = False
        is_shown[self._leading_columns] = True
        return np.flatnonzero(is_shown)

    @cached_property
    def positions(self) -> NDArray[np.int32]:
        """For each player, its column in the result."""
        return np.searchsorted(self._shown_columns, self._leading_columns).astype(np.int32)

    @cached_property
    def names(self) -> list[str]:
        labels = self.players.feature_labels(self.features.names)
        if self.is_identity:
            return list(labels)
        by_column: list[Any] = list(self.table.names or [None] * self.table.n_columns)
        for column, label in zip(self.columns.tolist(), labels, strict=True):
            by_column[column] = label
        for player, name in self.players.group_names.items():
            by_column[self._leading_columns[player]] = name
        return [by_column[column] for column in self._shown_columns.tolist()]

    @property
    def unused_names(self) -> list[str]:
        """Of the result's columns that the model lacks."""
        if self.size == self.players.count:
            return []
        return [self.names[at] for at in np.setdiff1d(np.arange(self.size), self.positions)]

    def data(self) -> Any:
        """The caller's values for each column of the result. A group of several has none."""
        if not self.players.group_names:
            return self.table.to_numpy()
        shown = self.table.select(self._shown_columns).to_numpy()
        shown = shown.toarray() if self.table.is_sparse else shown
        data = shown.astype(np.result_type(shown, 0.0) if shown.dtype.kind in "biuf" else object)
        data[:, self.positions[np.bincount(self.players.of_feature) > 1]] = np.nan
        return data

    def players_named(self, keys: Sequence[Any]) -> NDArray[np.int32]:
        """The player at each name or position of the result: -1 for a column the model lacks."""
        player_at = np.full(self.size, -1, dtype=np.int32)
        player_at[self.positions] = np.arange(self.players.count)
        position_of = {name: position for position, name in enumerate(self.names)}
        counts = Counter(self.names)
        positions = []
        for key in keys:
            if is_position(key, self.size):
                positions.append(int(key))
            elif isinstance(key, str) and key in position_of:
                if counts[key] > 1:
                    raise InputError(f"{counts[key]} columns are named {key!r}: give a position")
                positions.append(position_of[key])
            else:
                raise InputError(
                    f"{key!r} is not the name or position of one of the {self.size} features"
                )
        return player_at[np.array(positions, dtype=np.intp)]

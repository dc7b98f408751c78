"""Where each player stands in a result."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import Numbers
from vecshap._data.table import Table
from vecshap._errors import InputError
from vecshap._explainers.players import Players, is_position
from vecshap._explanation.groups import MAX_LISTED_MEMBERS, Group

# Copying this many is quicker than finding out whether they are a copy already.
_FEW_CELLS = 2**15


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
        by_column: list[Any] = list(self.table.names or self._unnamed_columns())
        for column, label in zip(self.columns.tolist(), labels, strict=True):
            by_column[column] = label
        for player, name in self.players.group_names.items():
            by_column[self._leading_columns[player]] = name
        return [by_column[column] for column in self._shown_columns.tolist()]

    def _unnamed_columns(self) -> Sequence[str | None]:
        """Those that are not features can only be the ones that the model drops."""
        dropped = iter(self.players.schema.dropped.values())
        features = set(self.columns.tolist())
        return [None if j in features else next(dropped) for j in range(self.table.n_columns)]

    @property
    def unused_names(self) -> list[str]:
        """Of the result's columns that the model lacks."""
        if self.size == self.players.count:
            return []
        return [self.names[at] for at in np.setdiff1d(np.arange(self.size), self.positions)]

    @property
    def categorical_names(self) -> list[str]:
        """Of the result's columns that the model or the table declares to be categories."""
        schema = self.players.schema
        features = [*schema.categories, *schema.uses_frame_codes]
        columns = [*self.columns[features].tolist(), *self.table.category_columns()]
        if self.is_identity or not columns:
            return [self.names[j] for j in columns]
        return [self.names[at] for at in np.flatnonzero(np.isin(self._shown_columns, columns))]

    def data(self) -> Any:
        """A copy of the caller's values for each column of the result: NaN for a group."""
        if not self.players.group_names:
            return _copied_values(self.table)
        shown = _copied_values(self.table.select(self._shown_columns))
        at = self.positions[list(self._members)]
        if shown.dtype.kind in "mM":  # `astype` would turn nanosecond times into integers.
            shown = np.fromiter(shown.flat, object, shown.size).reshape(shown.shape)
        dtype = np.result_type(shown.dtype, 0.0) if shown.dtype.kind in "biuf" else object
        data = shown.astype(dtype, copy=False)
        if not self.table.is_sparse:
            data[:, at] = np.nan
            return data
        starts = np.arange(self.table.n_rows + 1) * len(at)
        cells = np.full(starts[-1], np.nan, data.dtype), np.tile(at, self.table.n_rows), starts
        return data + type(data)(cells, shape=data.shape)

    @cached_property
    def _members(self) -> dict[int, list[int]]:
        """By player, the features of each group that has several."""
        members: dict[int, list[int]] = {player: [] for player in self.players.group_names}
        for feature, player in enumerate(self.players.of_feature.tolist() if members else ()):
            if player in members:
                members[player].append(feature)
        return {player: features for player, features in members.items() if len(features) > 1}

    def groups(self) -> dict[str, Group]:
        groups = {}
        labels = self.players.feature_labels(self.features.names) if self._members else ()
        for player, features in self._members.items():
            data = None
            if len(features) <= MAX_LISTED_MEMBERS:
                data = _copied_values(self.table.select(self.columns[features]))
                data = data.toarray() if self.table.is_sparse else data
                data = data[0] if self.table.is_one_row else data
            groups[self.players.group_names[player]] = Group([labels[j] for j in features], data)
        return groups

    def unused_integers(self) -> dict[str, NDArray[Any]]:
        """Copies of the integer columns that the model lacks."""
        table = self.table
        if table.names is None or table.n_columns == len(self.columns):
            return {}
        unused = np.setdiff1d(np.arange(table.n_columns), self.columns).tolist()
        columns = {table.names[j]: table.column(j) for j in unused}
        return {
            name: column.values.copy()
            for name, column in columns.items()
            if isinstance(column, Numbers)
            and column.values.dtype.kind in "iu"
            and (column.missing is None or not column.missing.any())
        }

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


def _copied_values(table: Table) -> Any:
    """The table's values, in memory that the caller cannot edit."""
    values = table.to_numpy()
    if table.is_sparse:
        return values.copy()
    # Where the values are a view of the caller's memory, so is a second reading of the first row.
    if values.size > _FEW_CELLS and not np.may_share_memory(values, table.rows(0, 1).to_numpy()):
        return values
    return values.copy(order="K")

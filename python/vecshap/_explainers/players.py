"""Who shares a prediction: features, or groups of them, and where each stands in a result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.match_columns import match_columns
from vecshap._data.schema import Schema
from vecshap._data.table import Table, every_column
from vecshap._errors import InputError, InputTypeError

Groups = Mapping[str, Iterable[str | int]]


class Players:
    """The players of a model's game: each feature outside a group, and each group.

    They are numbered in the order of their first feature.
    """

    def __init__(
        self,
        schema: Schema,
        groups: Groups | None = None,
        feature_names: Iterable[str] | None = None,
        background: Table | None = None,
    ) -> None:
        self.schema = schema
        self._labels = None if feature_names is None else _checked_names(feature_names, schema)
        self._background_names: tuple[str, ...] | None = None
        if background is not None:
            self._background_names = background.select(self._match(background)).names
        self._last_match: tuple[tuple[str, ...], NDArray[np.intp]] | None = None
        self._other_names = self._labels or self._background_names

        self.of_feature = np.arange(schema.n_features, dtype=np.int32)
        self.count = schema.n_features
        self.group_names: dict[int, str] = {}
        """By player."""
        if groups:
            self._join(self._resolve(groups))

    def _join(self, groups: Mapping[str, list[int]]) -> None:
        first_feature = np.arange(self.count)
        for features in groups.values():
            first_feature[features] = min(features)
        is_first = first_feature == every_column(self.count)
        self.of_feature = (np.cumsum(is_first) - 1)[first_feature].astype(np.int32)
        self.count = int(is_first.sum())
        self.group_names = {int(self.of_feature[own[0]]): name for name, own in groups.items()}

    def columns_in(self, table: Table) -> NDArray[np.intp]:
        """For each feature, its column in the table."""
        if table.row_fields:
            return self._match(table)
        if table.names is None or table.names == self.schema.names:
            return match_columns(self.schema, table)
        last = self._last_match  # Read once, as other threads may replace it.
        if last is None or last[0] != table.names:
            last = self._last_match = table.names, self._match(table)
        return last[1]

    def _match(self, table: Table) -> NDArray[np.intp]:
        schema = self.schema
        if table.names is not None and (names := self._fallback_names(table.names)):
            schema = replace(schema, names=names)
        elif table.row_fields and schema.names is None:
            schema = replace(schema, names=self._labels or self._background_names)
        return match_columns(schema, table)

    def _fallback_names(self, given: tuple[str, ...]) -> tuple[str, ...] | None:
        """`feature_names` or the background's names, to match by if the frame has none of the
        model's own. Otherwise a reordered frame would be read by position."""
        own, labels, background = self.schema.names, self._labels, self._background_names
        if given == own or not (labels or background):
            return None
        present = set(given)
        if not present.isdisjoint(own or ()):
            return None
        if labels and present.issuperset(labels):
            return labels
        if background and (own is None or not present.isdisjoint(background)):
            return background
        # `feature_names` may be mere display names, unless the frame has one at another position.
        pairs = zip(labels or (), given, strict=False)
        return labels if any(label in present and label != name for label, name in pairs) else None

    def place(self, table: Table) -> "Layout":
        return Layout(self, table, self.columns_in(table))

    def feature_labels(self, column_names: tuple[str, ...] | None) -> Sequence[str]:
        if self._labels is not None or column_names is None:
            return self._own_labels
        if all(column_names):
            return column_names
        return [name or own for name, own in zip(column_names, self._own_labels, strict=True)]

    @cached_property
    def _own_labels(self) -> Sequence[str]:
        names = self._other_names or self.schema.names
        return names or [f"Feature {feature}" for feature in range(self.schema.n_features)]

    def _resolve(self, groups: Groups) -> dict[str, list[int]]:
        if not isinstance(groups, Mapping):
            raise InputTypeError(
                f"groups must map names to columns, not be {type(groups).__name__}"
            )
        feature_of = {
            name: feature
            for names in (self._other_names, self.schema.names)
            for feature, name in enumerate(names or ())
        }
        group_of: dict[int, str] = {}
        for group, members in groups.items():
            if isinstance(members, str) or not isinstance(members, Iterable):
                raise InputTypeError(f"group {group!r} must be a list of columns, not {members!r}")
            n_before = len(group_of)
            for member in members:
                feature = self._find(member, feature_of, group)
                if feature in group_of:
                    raise InputError(
                        f"column {member!r} is in group {group_of[feature]!r} and again in "
                        f"{group!r}: groups cannot overlap"
                    )
                group_of[feature] = group
            if len(group_of) == n_before:
                raise InputError(f"group {group!r} is empty")
        resolved: dict[str, list[int]] = {str(group): [] for group in groups}
        for feature, group in group_of.items():
            resolved[str(group)].append(feature)
        for group in resolved:
            if group in feature_of and feature_of[group] not in group_of:
                raise InputError(f"group {group!r} has the name of a column that is in no group")
        return resolved

    def _find(self, member: Any, feature_of: Mapping[str, int], group: str) -> int:
        if _is_position(member, self.schema.n_features):
            return int(member)
        if isinstance(member, str):
            stored = self.schema.as_stored(member)
            if (feature := feature_of.get(member, feature_of.get(stored))) is not None:
                return feature
        hint = "" if feature_of else " (they have no names: give positions or feature_names)"
        raise InputError(
            f"group {group!r} names {member!r}, which is not one of the model's "
            f"{self.schema.n_features} features{hint}"
        )


def _is_position(key: Any, size: int) -> bool:
    """Booleans are refused: a mask's True and False would be read as 1 and 0."""
    return isinstance(key, Integral) and not isinstance(key, bool) and 0 <= int(key) < size


def _checked_names(given: Iterable[str], schema: Schema) -> tuple[str, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputTypeError(f"feature_names must be a list of names, not {given!r}")
    names = tuple(map(str, given))
    if len(names) != schema.n_features:
        raise InputError(
            f"there are {len(names)} feature_names, but the model has {schema.n_features} features"
        )
    return names


class Layout:
    """The columns of a result, which follow the caller's table."""

    def __init__(self, players: Players, table: Table, columns: NDArray[np.intp]) -> None:
        self.players, self.table = players, table
        self.columns = columns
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
            if _is_position(key, self.size):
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

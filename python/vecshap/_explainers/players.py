"""Who shares a prediction: features, or groups of them."""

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
            for member in filter(self._is_read, members):
                feature = self._find(member, feature_of, group)
                if feature in group_of:
                    raise InputError(
                        f"column {member!r} is in group {group_of[feature]!r} and again in "
                        f"{group!r}: groups cannot overlap"
                    )
                group_of[feature] = group
            if len(group_of) == n_before:
                dropped = " but for columns that the model drops" if self.schema.dropped else ""
                raise InputError(f"group {group!r} is empty{dropped}")
        resolved: dict[str, list[int]] = {str(group): [] for group in groups}
        for feature, group in group_of.items():
            resolved[str(group)].append(feature)
        for group in resolved:
            if group in feature_of and feature_of[group] not in group_of:
                raise InputError(f"group {group!r} has the name of a column that is in no group")
        return resolved

    def _is_read(self, member: Any) -> bool:
        dropped = self.schema.dropped
        return not (member in dropped if is_position(member, 2**63) else member in dropped.values())

    def _find(self, member: Any, feature_of: Mapping[str, int], group: str) -> int:
        dropped = self.schema.dropped
        if is_position(member, self.schema.n_features + len(dropped)):
            return int(member) - sum(position < int(member) for position in dropped)
        if isinstance(member, str):
            stored = self.schema.as_stored(member)
            if (feature := feature_of.get(member, feature_of.get(stored))) is not None:
                return feature
        hint = "" if feature_of else " (they have no names: give positions or feature_names)"
        raise InputError(
            f"group {group!r} names {member!r}, which is not one of the model's "
            f"{self.schema.n_features} features{hint}"
        )


def is_position(key: Any, size: int) -> bool:
    """Booleans are refused: a mask's True and False would be read as 1 and 0."""
    return isinstance(key, Integral) and not isinstance(key, bool) and 0 <= int(key) < size


def _checked_names(given: Iterable[str], schema: Schema) -> tuple[str, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputTypeError(f"feature_names must be a list of names, not {given!r}")
    names = tuple(map(str, given))
    if schema.dropped and len(names) == len(schema.training_names):
        return tuple(names[position] for position in schema.training_positions)
    if len(names) != schema.n_features:
        raise InputError(
            f"there are {len(names)} feature_names, but the model has {schema.n_features} features"
        )
    return names

"""Turns CatBoost's conditions into thresholds and category sets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.catboost.ctr import Ctr, CtrTable, table_keys
from vecshap._converters.catboost.model import StoredModel
from vecshap._converters.catboost.trees import Indices
from vecshap._errors import ModelError
from vecshap._model.limits import require_at_most, require_room_for_sets
from vecshap._model.tree_arrays import CategorySets

# Codes pass through float32 with the other inputs.
_MAX_CATEGORIES = 2**24


@dataclass(frozen=True)
class Conditions:
    """The per-node fields of TreeArrays, with one entry per condition of the model."""

    column: Indices
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    category_set: Indices
    sets: CategorySets
    hashes: dict[int, NDArray[np.uint32]]
    """The categories that the model can tell apart, sorted, by categorical feature."""
    combinations: list[Ctr]
    """The CTRs over several columns. Each has a column of its own, after the features."""


def read_conditions(model: StoredModel) -> Conditions:
    """Fills in only the conditions that the trees use: a shrunk model still lists the others."""
    parts: list[NDArray[Any]] = [
        *(feature.borders for feature in model.numeric.values()),
        *model.one_hot.values(),
        *(ctr.borders for ctr in model.ctrs),
    ]
    used = _used_conditions(model, [len(part) for part in parts])
    numeric = list(zip(model.numeric.values(), used, strict=False))
    one_hot = list(zip(model.one_hot.items(), used[len(numeric) :], strict=False))
    ctrs = zip(model.ctrs, used[len(numeric) + len(one_hot) :], strict=True)
    used_ctrs = [(ctr, numbers) for ctr, numbers in ctrs if len(numbers)]

    # Leaves index these arrays too, so pad them for a model that has no conditions.
    stored = np.concatenate([*parts, np.zeros(1)])
    result = Conditions(
        column=np.zeros(len(stored), dtype=np.int64),
        threshold=stored,
        missing_left=np.ones(len(stored), dtype=bool),
        category_set=np.full(len(stored), -1),
        sets=CategorySets(),
        hashes=_known_hashes(model, [ctr for ctr, _ in used_ctrs]),
        combinations=[],
    )
    on_sets = [(index, numbers) for (index, _), numbers in one_hot]
    for ctr, numbers in used_ctrs:
        if not ctr.table.projection.is_combination:
            on_sets.append((ctr.table.projection.categorical[0], numbers))
    require_room_for_sets(sum(len(result.hashes[index]) * len(at) for index, at in on_sets) // 8)
    for feature, numbers in numeric:
        result.column[numbers] = model.column(feature)
        if feature.nan_is_high:
            result.missing_left[numbers] = stored[numbers] == np.inf
    for (index, _), numbers in one_hot:
        result.column[numbers] = model.column(model.categorical[index])
        candidates = np.append(result.hashes[index], np.nan)
        result.category_set[numbers] = [
            _add_set(result.sets, candidates != value) for value in stored[numbers]
        ]
    _fill_ctrs(result, model, used_ctrs)
    return result


def _used_conditions(model: StoredModel, sizes: Sequence[int]) -> list[Indices]:
    """The indices of the conditions in use, split into consecutive ranges of these sizes."""
    ends = np.cumsum(sizes, dtype=np.int64)
    splits = model.nodes.split[model.nodes.left >= 0]
    if len(stray := splits[(splits < 0) | (splits >= sum(sizes))]):
        raise ModelError(
            f"a split uses condition {stray[0]}, but the CatBoost model has {sum(sizes)}"
        )
    used = np.flatnonzero(np.bincount(splits))
    return np.split(used, np.searchsorted(used, ends))[:-1]


def _known_hashes(model: StoredModel, ctrs: Sequence[Ctr]) -> dict[int, NDArray[np.uint32]]:
    found = {
        index: [model.one_hot.get(index, np.empty(0, np.uint32))] for index in model.categorical
    }
    for table in {ctr.table for ctr in ctrs}:
        if not table.projection.is_combination:
            found[table.projection.categorical[0]].append(table.category_hashes())
    hashes = {index: np.unique(np.concatenate(parts)) for index, parts in found.items()}
    most = max(map(len, hashes.values()), default=0)
    require_at_most(_MAX_CATEGORIES, most, "categories in one column")
    return hashes


def _fill_ctrs(result: Conditions, model: StoredModel, ctrs: list[tuple[Ctr, Indices]]) -> None:
    by_table: dict[CtrTable, list[tuple[Ctr, Indices]]] = defaultdict(list)
    for ctr, numbers in ctrs:
        if ctr.table.projection.is_combination:
            result.column[numbers] = model.n_features + len(result.combinations)
            result.combinations.append(ctr)
        else:
            by_table[ctr.table].append((ctr, numbers))
    for table, users in by_table.items():
        (index,) = table.projection.categorical
        # Unseen categories have the last code, and read the row of zeros.
        rows = np.append(table.rows_of(table_keys([result.hashes[index]])), -1)
        for ctr, numbers in users:
            values = ctr.values(table.padded_counts)[rows]
            result.column[numbers] = model.column(model.categorical[index])
            result.category_set[numbers] = [
                _add_set(result.sets, ~(values > border)) for border in result.threshold[numbers]
            ]


def _add_set(sets: CategorySets, is_member: NDArray[np.bool_]) -> int:
    packed = np.packbits(is_member, bitorder="little").tobytes()
    return sets.add_bitset(np.frombuffer(packed + bytes(-len(packed) % 4), dtype="<u4"))

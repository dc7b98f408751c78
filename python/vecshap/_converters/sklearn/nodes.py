"""Presents scikit-learn's `Tree` objects as flat arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.sklearn.inputs import Known
from vecshap._errors import UnsupportedModelError
from vecshap._model.limits import require_room_for_sets
from vecshap._model.tree_arrays import (
    CategorySets,
    TreeArrays,
    offsets_of,
)

_NUMERIC, _BITSET, _HASH = 0, 1, 2

_BLOCK_CODES = 1 << 20


def gather_trees(
    estimators: Sequence[Any],
    leaf_values: Callable[[int], NDArray[np.float64]],
    *,
    scale: float,
    known: Known,
    **fields: Any,
) -> TreeArrays:
    """Lay trees end to end. `leaf_values(i)` is tree i's (n_nodes, width), before scaling."""
    trees = [estimator.tree_.__getstate__()["nodes"] for estimator in estimators]
    values = np.concatenate([leaf_values(index) for index in range(len(trees))], dtype=np.float64)
    values *= scale

    def field(name: str, dtype: type[np.generic] | None = None) -> NDArray[Any]:
        return np.concatenate([tree[name] for tree in trees], dtype=dtype)

    sets = CategorySets()
    category_set = None
    column = field("feature", np.int32)
    if "split_kind" in trees[0].dtype.names and (kind := field("split_kind")).max() > _NUMERIC:
        category_set = _read_sets(trees, kind, column, known, sets)
    return TreeArrays(
        n_columns=estimators[0].n_features_in_,
        base_value=np.zeros(values.shape[1]),
        tree_offsets=offsets_of(list(map(len, trees))),
        left=field("left_child", np.int32),
        right=field("right_child", np.int32),
        column=column,
        threshold=field("threshold"),
        cover=field("weighted_n_node_samples"),
        missing_left=field("missing_go_to_left"),
        value=values,
        category_set=category_set,
        sets=sets,
        precision="float32",
        **fields,
    )


def _read_sets(
    trees: Sequence[NDArray[np.void]],
    kind: NDArray[np.int8],
    column: NDArray[np.int32],
    known: Known,
    sets: CategorySets,
) -> NDArray[np.int32]:
    if kind.max() > _HASH:
        raise UnsupportedModelError(
            f"a scikit-learn tree has a split of kind {kind.max()}, which vecshap does not know"
        )
    words = np.concatenate([t["left_cat_bitset"][t["split_kind"] > _NUMERIC] for t in trees])
    splits = np.flatnonzero(kind > _NUMERIC)
    category_set = np.full(len(kind), -1, np.int32)
    is_hash = kind[splits] == _HASH
    category_set[splits[~is_hash]] = add_bitsets(sets, words[~is_hash])

    features = np.unique(column[splits[is_hash]]).tolist()
    by_feature = {f: is_hash & (column[splits] == f) for f in features}
    require_room_for_sets(sum(int(own.sum()) * len(known[f]) for f, own in by_feature.items()) // 8)
    for feature, own in by_feature.items():
        blocks = _hashed_sets(words[own, 0], len(known[feature]))
        category_set[splits[own]] = np.concatenate([add_bitsets(sets, block) for block in blocks])
    return category_set


def _hashed_sets(seeds: NDArray[np.uint32], n_codes: int) -> Iterator[NDArray[np.uint32]]:
    """Blocks of bitsets: a code goes left when the lowbias32 mix of it and the seed is odd."""
    codes = np.arange(n_codes, dtype=np.uint32)
    step = _BLOCK_CODES // n_codes + 1
    for first in range(0, len(seeds), step):
        mix = seeds[first : first + step, None] ^ codes
        mix = (mix ^ mix >> 16) * np.uint32(0x7FEB352D)
        mix = (mix ^ mix >> 15) * np.uint32(0x846CA68B)
        goes_left = np.pad((mix ^ mix >> 16) & 1 == 1, ((0, 0), (0, -n_codes % 32)))
        yield np.packbits(goes_left, axis=1, bitorder="little").view("<u4")


def add_bitsets(sets: CategorySets, bitsets: NDArray[np.uint32]) -> NDArray[np.int32]:
    """Add each row of words to `sets`, and return their indices."""
    words = np.ascontiguousarray(bitsets)
    # As opaque records the rows sort several times faster than along an axis.
    records = words.view(f"V{words.shape[1] * words.itemsize}")[:, 0]
    _, first, inverse = np.unique(records, return_index=True, return_inverse=True)
    return np.array([sets.add_bitset(row) for row in words[first]], np.int32)[inverse]

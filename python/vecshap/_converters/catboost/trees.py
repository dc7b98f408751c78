"""Lays CatBoost's trees out as ordinary nodes. A true condition goes right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import ModelError
from vecshap._model.tree_arrays import offsets_of

Indices = NDArray[np.int64]
Reals = NDArray[np.float64]


class Nodes(NamedTuple):
    """The fields of TreeArrays, but each split is an index into the model's conditions."""

    tree_offsets: Indices
    left: Indices
    right: Indices
    split: Indices
    cover: Reals
    value: Reals


def _check_leaves(values: Reals, weights: Reals) -> None:
    if len(weights) != len(values):
        raise ModelError(
            f"the CatBoost model has {len(values)} leaves but {len(weights)} leaf weights, "
            "which SHAP values are averaged with"
        )


def symmetric_nodes(depths: Indices, splits: Indices, values: Reals, weights: Reals) -> Nodes:
    """Expand symmetric trees, whose splits and leaves are given end to end.

    The last split is the root, as in CatBoost's own SHAP values. Then the leaves, indexed by one
    bit per split, are already in left to right order.
    """
    _check_leaves(values, weights)
    split_offsets, leaf_offsets = offsets_of(depths), offsets_of(1 << depths)
    fits = (split_offsets[-1], leaf_offsets[-1]) == (len(splits), len(values))
    if not fits or depths.max(initial=0) > len(values).bit_length():  # The sum may overflow.
        raise ModelError(
            f"the depths of the CatBoost model's trees do not fit its {len(splits)} splits and "
            f"{len(values)} leaves"
        )
    tree_offsets = offsets_of((2 << depths) - 1)
    left = np.full(tree_offsets[-1], -1)
    split, cover = np.zeros_like(left), np.zeros(len(left))
    value = np.zeros((len(left), values.shape[1]))
    for depth in np.unique(depths).tolist():
        trees = np.flatnonzero(depths == depth)[:, None]
        leaves = leaf_offsets[trees] + np.arange(1 << depth)
        nodes = tree_offsets[trees] + np.arange((1 << depth) - 1, (2 << depth) - 1)
        value[nodes] = values[leaves]
        cover[nodes] = sums = weights[leaves]
        for level in reversed(range(depth)):
            places = np.arange((1 << level) - 1, (2 << level) - 1)
            nodes = tree_offsets[trees] + places
            left[nodes] = 2 * places + 1
            split[nodes] = splits[split_offsets[trees] + depth - 1 - level]
            cover[nodes] = sums = sums[:, ::2] + sums[:, 1::2]
    return Nodes(tree_offsets, left, np.where(left < 0, -1, left + 1), split, cover, value)


def stepped_nodes(
    sizes: Indices, steps: Indices, splits: Indices, leaves: Indices, values: Reals, weights: Reals
) -> Nodes:
    """Lay out depthwise or lossguide trees, given each stored node's steps to its two children.

    A step is the distance to a child, or 0 if that side is the node's own entry of `leaves`. A node
    with exactly one step of 0 is both a split and a leaf, and becomes two nodes.
    """
    _check_leaves(values, weights)
    ends = steps == 0
    is_split, has_leaf = ~ends.all(axis=1), ends.any(axis=1)
    starts = offsets_of(is_split.astype(np.int64) + has_leaf)
    if starts[-1] > 2 * len(values):
        raise ModelError(f"the CatBoost model has {starts[-1]} nodes but {len(values)} leaf values")
    tree_offsets = starts[offsets_of(sizes)]
    stored = np.flatnonzero(is_split)
    parents, leaf_nodes = starts[stored], starts[1:][has_leaf] - 1
    children = np.full((starts[-1], 2), -1)
    children[parents] = starts[stored[:, None] + steps[stored]] + ends[stored]
    split, cover = np.zeros(len(children), dtype=np.int64), np.zeros(len(children))
    value = np.zeros((len(children), values.shape[1]))
    split[parents] = splits[stored]
    value[leaf_nodes], cover[leaf_nodes] = values[leaves[has_leaf]], weights[leaves[has_leaf]]
    _sum_upward(cover, children, tree_offsets[:-1])
    children[parents] -= np.repeat(tree_offsets[:-1], sizes)[stored, None]
    return Nodes(tree_offsets, children[:, 0], children[:, 1], split, cover, value)


def _sum_upward(cover: Reals, children: Indices, roots: Indices) -> None:
    if np.bincount(np.append(children[children >= 0], roots)).max(initial=0) > 1:
        raise ModelError("a node of the CatBoost model is reached twice")
    levels = []
    nodes = roots
    while len(nodes := nodes[children[nodes, 0] >= 0]):
        levels.append(nodes)
        nodes = children[nodes].ravel()
    for nodes in reversed(levels):
        cover[nodes] = cover[children[nodes]].sum(axis=1)

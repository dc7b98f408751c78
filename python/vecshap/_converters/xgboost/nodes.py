"""Reads the `trees` of an XGBoost model document."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vecshap._converters.xgboost.trees import Indices, Nodes, locate
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.tree_arrays import offsets_of

Tree = dict[str, Any]

_NUMERIC, _CATEGORICAL = 0, 1


def read_nodes(trees: Sequence[Tree]) -> Nodes:
    sizes = [int(tree["tree_param"]["num_nodes"]) for tree in trees]
    left = _join(trees, "left_children", sizes, np.int64)
    right = _join(trees, "right_children", sizes, np.int64)
    conditions = _join(trees, "split_conditions", sizes, np.float32)
    kind = _join(trees, "split_type", sizes, np.int64)
    tree_offsets = offsets_of(sizes)
    is_leaf = left == -1
    for node in np.flatnonzero(~is_leaf & (kind != _NUMERIC) & (kind != _CATEGORICAL))[:1].tolist():
        raise UnsupportedModelError(
            f"{locate(tree_offsets, node)}: split_type {kind[node]} is unknown"
        )
    is_set = ~is_leaf & (kind == _CATEGORICAL)
    set_nodes, set_sizes, set_members = _read_sets(trees, tree_offsets, is_set)
    # Vector-leaf trees have covers only from XGBoost 3.2.
    has_cover = all("sum_hessian" in tree or _leaf_width(tree) == 1 for tree in trees)
    return Nodes(
        tree_offsets=tree_offsets,
        # Members of a set go right.
        yes=np.where(is_set, right, left),
        no=np.where(is_set, left, np.where(is_leaf, -1, right)),
        missing_yes=_join(trees, "default_left", sizes, np.bool_) != is_set,
        column=_join(trees, "split_indices", sizes, np.int64),
        threshold=conditions,
        cover=_join(trees, "sum_hessian", sizes, np.float32) if has_cover else None,
        value=_read_leaves(trees, conditions),
        set_nodes=set_nodes,
        set_sizes=set_sizes,
        set_members=set_members,
    )


def _join(trees: Sequence[Tree], key: str, sizes: list[int], dtype: DTypeLike) -> NDArray[Any]:
    """Concatenate one field of all the trees, after checking its length in each."""
    parts = [tree[key] for tree in trees]
    if list(map(len, parts)) != sizes:
        index = next(i for i, part in enumerate(parts) if len(part) != sizes[i])
        found, size = len(parts[index]), sizes[index]
        raise ModelError(f"tree {index} is corrupt: {key} has {found} entries, not {size}")
    # Without a dtype, one long text in a JSON list would make every entry that long.
    parts = [part if isinstance(part, np.ndarray) else np.array(part, dtype) for part in parts]
    return np.concatenate(parts or [[]], dtype=dtype, casting="unsafe")


def _leaf_width(tree: Tree) -> int:
    return max(1, int(tree["tree_param"]["size_leaf_vector"]))


def _read_leaves(trees: Sequence[Tree], conditions: NDArray[np.float32]) -> NDArray[np.float32]:
    widths = {_leaf_width(tree) for tree in trees}
    if widths <= {1}:
        return conditions[:, None]
    if len(widths) > 1:
        raise UnsupportedModelError(
            f"the trees have leaves of different widths, {sorted(widths)}: "
            "train with one multi_strategy throughout"
        )
    return np.concatenate([_read_vector_leaves(index, tree) for index, tree in enumerate(trees)])


def _read_vector_leaves(index: int, tree: Tree) -> NDArray[np.float32]:
    shape = (len(tree["left_children"]), _leaf_width(tree))
    if "leaf_weights" not in tree:
        return np.asarray(tree["base_weights"], dtype=np.float32).reshape(shape)
    weights = np.asarray(tree["leaf_weights"], dtype=np.float32).reshape(-1, shape[1])
    left, right = (np.asarray(tree[key], np.int64) for key in ("left_children", "right_children"))
    # At a leaf, `right_children` holds the index of its own row of `leaf_weights`.
    rows = np.where(left == -1, right, 0)
    if rows.min() < 0 or rows.max() >= len(weights) or len(rows) > 2 * len(weights):
        raise ModelError(f"tree {index} is corrupt: a leaf has no row in leaf_weights")
    return np.asarray(weights[rows])


def _read_sets(
    trees: Sequence[Tree], tree_offsets: Indices, is_set: NDArray[np.bool_]
) -> tuple[Indices, Indices, Indices]:
    """The categorical splits, the size of each one's set, and the members."""
    n_sets = [len(tree["categories_nodes"]) for tree in trees]
    n_members = [len(tree["categories"]) for tree in trees]
    local_nodes = _join(trees, "categories_nodes", n_sets, np.int64)
    starts = _join(trees, "categories_segments", n_sets, np.int64)
    sizes = _join(trees, "categories_sizes", n_sets, np.int64)
    members = _join(trees, "categories", n_members, np.int64)
    owner = np.repeat(np.arange(len(trees)), n_sets)
    nodes = tree_offsets[owner] + local_nodes
    member_offsets = offsets_of(n_members)
    ends = member_offsets[owner] + starts + sizes
    # A tree's sets follow one another, so a damaged size cannot ask for more than the file holds.
    is_valid = (sizes >= 0) & (ends == np.cumsum(sizes)) & (ends <= member_offsets[owner + 1])
    is_valid &= (sizes <= len(members)) & (local_nodes >= 0) & (nodes < tree_offsets[owner + 1])
    for tree in owner[~is_valid][:1]:
        raise ModelError(f"tree {tree} is corrupt: its category sets do not fit together")
    for node in np.flatnonzero(is_set & (np.bincount(nodes, minlength=len(is_set)) != 1))[:1]:
        raise ModelError(f"{locate(tree_offsets, int(node))}: a categorical split needs one set")
    # Pruning leaves sets behind at nodes that no longer split.
    kept = is_set[nodes]
    return nodes[kept], sizes[kept], members[np.repeat(kept, sizes)]

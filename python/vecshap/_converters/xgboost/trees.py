"""XGBoost's nodes, from a model or a dump, and how they become vecshap's arrays."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vecshap._converters.xgboost.missing import as_sentinel, sparse_dummies
from vecshap._converters.xgboost.objectives import Objective
from vecshap._data.schema import Schema
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion, not_a_sum_of_trees
from vecshap._model.limits import require_room_for_sets
from vecshap._model.tree_arrays import CategorySets, TreeArrays, offsets_of

Indices = NDArray[np.int64]

# XGBoost holds codes as float32, and treats any larger code as invalid.
_CODE_LIMIT = 2**24

make_schema = partial(
    Schema, absent="missing", precision="float32", allows_category_as_number=False
)


@dataclass(frozen=True, kw_only=True)
class Nodes:
    """The nodes of all trees, end to end."""

    tree_offsets: Indices
    yes: Indices
    """The child for a number below the threshold or a member of the set; -1 at a leaf."""
    no: Indices
    missing_yes: NDArray[np.bool_]
    column: Indices
    threshold: NDArray[np.float32]
    cover: NDArray[np.float32] | None
    value: NDArray[np.float32]
    """(n_nodes, leaf width)."""
    set_nodes: Indices
    """The categorical splits."""
    set_sizes: Indices
    set_members: Indices
    """The codes of each of their sets, end to end."""


def linear_booster_error() -> UnsupportedModelError:
    return not_a_sum_of_trees("XGBoost's gblinear booster", "it is a linear model")


def locate(tree_offsets: Indices, node: int) -> str:
    tree = np.searchsorted(tree_offsets, node, side="right") - 1
    return f"tree {tree}, node {node - tree_offsets[tree]}"


def assemble(
    nodes: Nodes,
    *,
    schema: Schema,
    objective: Objective,
    base_margin: NDArray[np.float64],
    tree_output: Indices,
    tree_round: Indices,
    tree_weights: NDArray[np.float64] | None,
    missing: float | None,
    is_from_frame: bool = False,
) -> Conversion:
    """`missing` is None where neither the caller nor the model states it."""
    if missing is None:
        is_numeric = nodes.yes >= 0
        is_numeric[nodes.set_nodes] = False
        splits = nodes.column[is_numeric], nodes.threshold[is_numeric]
        schema = replace(
            schema, sparse_dummies=sparse_dummies(*splits, is_from_frame=is_from_frame)
        )
    value = nodes.value.astype(np.float64)
    if tree_weights is not None:
        value *= np.repeat(tree_weights, np.diff(nodes.tree_offsets))[:, None]
    sets, category_set = _category_sets(nodes)
    with np.errstate(over="ignore"):
        sentinel = float(np.float32(as_sentinel(missing)))
    has_sentinel = not np.isnan(sentinel)
    n_outputs = len(base_margin)
    arrays = TreeArrays(
        n_columns=schema.n_features,
        base_value=base_margin,
        tree_offsets=nodes.tree_offsets,
        tree_output=tree_output,
        tree_round=tree_round,
        left=nodes.yes,
        right=nodes.no,
        column=nodes.column,
        threshold=nodes.threshold,
        cover=nodes.cover,
        value=value,
        missing_left=nodes.missing_yes,
        range_is_missing=np.ones(len(value), dtype=bool) if has_sentinel else None,
        missing_range=(sentinel, sentinel) if has_sentinel else (0.0, 0.0),
        category_set=category_set,
        sets=sets,
        precision="float32",
        comparison="<",
        category_rounding="down",
        link=objective.link_for(n_outputs),
    )
    # XGBoost rounds to float32 after every tree, and at worst those errors all add up.
    n_additions = max(Counter(tree_output.tolist()).values(), default=0)
    return Conversion(
        arrays=arrays,
        schema=schema,
        output_names=objective.output_names_for(n_outputs),
        classes=objective.classes_for(n_outputs),
        units=objective.units,
        probe_tolerance=max(1e-5, n_additions * 2.0**-24),
    )


def _category_sets(nodes: Nodes) -> tuple[CategorySets, NDArray[np.int32] | None]:
    """Pack every set into words at once, and give each node the index of its set, or -1."""
    if not len(nodes.set_nodes):
        return CategorySets(), None
    members = nodes.set_members
    owner = np.repeat(np.arange(len(nodes.set_nodes)), nodes.set_sizes)
    for wrong in np.flatnonzero((members < 0) | (members >= _CODE_LIMIT))[:1]:
        place = locate(nodes.tree_offsets, nodes.set_nodes[owner[wrong]])
        raise ModelError(f"{place}: {members[wrong]} is not a category code")
    n_words = np.zeros(len(nodes.set_nodes), dtype=np.int64)
    np.maximum.at(n_words, owner, members // 32 + 1)
    starts = offsets_of(n_words)
    require_room_for_sets(4 * int(starts[-1]))
    words = np.zeros(starts[-1], dtype="<u4")
    np.bitwise_or.at(words, starts[owner] + members // 32, (1 << members % 32).astype("<u4"))
    sets = CategorySets()
    category_set = np.full(len(nodes.yes), -1, dtype=np.int32)
    category_set[nodes.set_nodes] = [
        sets.add_bitset(words[start:stop]) for start, stop in pairwise(starts.tolist())
    ]
    return sets, category_set

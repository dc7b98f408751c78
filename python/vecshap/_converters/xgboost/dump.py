"""Converts XGBoost's tree dumps. They hold the trees alone, so the caller states the rest."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vecshap._converters.xgboost.dump_parser import Dump, Fields, Tree, parsed
from vecshap._converters.xgboost.objectives import find_objective
from vecshap._converters.xgboost.trees import Indices, Nodes, assemble, make_schema
from vecshap._data.schema import Categories
from vecshap._errors import InputError, InputTypeError, ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion
from vecshap._model.limits import MOST_COLUMNS, MOST_OUTPUTS
from vecshap._model.tree_arrays import as_array, offsets_of

Texts = NDArray[np.object_]

_MAX_PARALLEL_TREES = 2**28  # A model has fewer nodes than this.

# What an integer column's threshold prints as, before XGBoost 3.5, when it overflows 32 bits.
_OVERFLOWS = ("-2147483648", "-2147483647", "2147483647")
_USE_FLOAT_TYPES = "use the file from save_model(), or dump after `booster.feature_types = None`"


def convert_dump(
    dump: Dump,
    *,
    objective: str,
    base_score: str | ArrayLike,
    n_outputs: int,
    features: int | Sequence[str],
    num_parallel_tree: int | None = None,
    tree_weights: ArrayLike | None = None,
    missing: float | None = None,
) -> Conversion:
    """Convert the list from `get_dump`, or the file that `dump_model` wrote, text or JSON."""
    n_outputs = _count("n_outputs", n_outputs, MOST_OUTPUTS)
    if num_parallel_tree is not None:
        num_parallel_tree = _count("num_parallel_tree", num_parallel_tree, _MAX_PARALLEL_TREES)
    n_features, names = _read_features(features)
    known = find_objective(objective)
    if known.link == "softmax" and n_outputs == 1:
        raise InputError(f"{objective} has one output for each class, but n_outputs is 1")
    with parsed(dump) as trees:
        nodes = _read_nodes(trees, n_features, names)
        tree_round, tree_output = _place_trees(nodes, n_outputs, num_parallel_tree)
        # A dump has no category names, so only codes can be routed.
        unnamed = Categories((), lookup="labelled", unknown="error")
        categories = dict.fromkeys(np.unique(nodes.column[nodes.set_nodes]).tolist(), unnamed)
        return assemble(
            nodes,
            schema=make_schema(n_features=n_features, names=names, categories=categories),
            objective=known,
            base_margin=known.base_margin(base_score, n_outputs, version=None),
            tree_output=tree_output,
            tree_round=tree_round,
            tree_weights=None if tree_weights is None else _read_weights(tree_weights, len(trees)),
            missing=missing,
        )


def _count(name: str, count: object, most: int) -> int:
    if not isinstance(count, Integral):
        raise InputTypeError(f"{name} must be an integer, not {count!r}")
    if not 1 <= int(count) <= most:
        raise InputError(f"{name} must be at least 1 and at most {most:,}, not {count}")
    return int(count)


def _read_features(features: Any) -> tuple[int, tuple[str, ...] | None]:
    if not isinstance(features, list | tuple) and np.ndim(features) == 0:
        return _count("features, unless it is a list of names,", features, MOST_COLUMNS), None
    names = tuple(map(str, features))
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"features lists {name!r} more than once")
    return len(names), names


def _place_trees(
    nodes: Nodes, n_outputs: int, num_parallel_tree: int | None
) -> tuple[Indices, Indices]:
    """Each tree's round and output."""
    n_trees, width = len(nodes.tree_offsets) - 1, nodes.value.shape[1]
    if width not in (1, n_outputs):
        raise InputError(f"n_outputs is {n_outputs}, but the dump's leaves hold {width} values")
    if num_parallel_tree is None and width < n_outputs < n_trees:
        raise InputError(
            "a dump does not say which output each tree adds to, so with several outputs it needs "
            "num_parallel_tree: n_estimators for XGBRFClassifier and XGBRFRegressor, and otherwise "
            "the training parameter, whose default is 1"
        )
    num_parallel_tree = num_parallel_tree or 1
    per_round = n_outputs // width * num_parallel_tree
    if n_trees % per_round:
        raise InputError(
            f"n_outputs={n_outputs} and num_parallel_tree={num_parallel_tree} make rounds of "
            f"{per_round} trees, but the dump has {n_trees}"
        )
    tree_round, place_in_round = np.divmod(np.arange(n_trees), per_round)
    return tree_round, place_in_round // num_parallel_tree


def _read_weights(tree_weights: ArrayLike, n_trees: int) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = as_array("tree_weights", tree_weights, np.float64)
    if len(weights) != n_trees:
        raise InputError(
            f"tree_weights must hold one number for each of the {n_trees} trees, but it holds "
            f"{len(weights)}"
        )
    return weights.astype(np.float32).astype(np.float64)


def _read_nodes(trees: list[Tree], n_features: int, names: tuple[str, ...] | None) -> Nodes:
    table = np.fromiter(chain.from_iterable(chain.from_iterable(trees)), dtype=object)
    fields = dict(zip(Fields._fields, table.reshape(-1, len(Fields._fields)).T, strict=True))
    is_split, is_set = fields["leaf"] == "", fields["members"] != ""
    is_numeric = is_split & ~is_set
    _check_thresholds(fields["feature"][is_numeric], fields["threshold"][is_numeric])
    tree_offsets = offsets_of([len(tree) for tree in trees])
    yes, no, missing = _link_children(fields, is_split, tree_offsets)
    sets = [members[1:-1] for members in fields["members"][is_set]]
    set_sizes, set_members = _read_lists(sets, np.int64)
    widths, leaves = _read_lists(fields["leaf"][~is_split], np.float32)
    width = widths.max(initial=1)
    if (widths != width).any():
        raise ModelError(f"the leaves hold from {widths.min()} to {width} values")
    has_cover = (fields["cover"] != "").any() or not trees
    return Nodes(
        tree_offsets=tree_offsets,
        yes=_scatter(yes, is_split, -1),
        no=_scatter(no, is_split, -1),
        missing_yes=_scatter(missing == yes, is_split, False),
        column=_scatter(_find_columns(fields["feature"][is_split], n_features, names), is_split, 0),
        threshold=_scatter(_numbers(fields["threshold"][is_numeric], np.float32), is_numeric, 0),
        cover=_numbers(fields["cover"], np.float32) if has_cover else None,
        value=_scatter(leaves.reshape(-1, width), ~is_split, 0),
        set_nodes=np.flatnonzero(is_set),
        set_sizes=set_sizes,
        set_members=set_members,
    )


def _scatter(values: NDArray[Any], where: NDArray[np.bool_], elsewhere: int) -> NDArray[Any]:
    result = np.full((len(where), *values.shape[1:]), elsewhere, dtype=values.dtype)
    result[where] = values
    return result


def _numbers(texts: Texts | list[str], dtype: DTypeLike) -> NDArray[Any]:
    return np.asarray(texts, dtype=object).astype(dtype)


def _read_lists(lists: Texts | list[str], dtype: DTypeLike) -> tuple[Indices, NDArray[Any]]:
    """The length of each comma-separated list, and all their numbers end to end."""
    sizes = np.array([text.count(",") + 1 if text else 0 for text in lists], dtype=np.int64)
    joined = ",".join(filter(None, lists))
    return sizes, _numbers(joined.split(",") if joined else [], dtype)


def _check_thresholds(features: Texts, thresholds: Texts) -> None:
    for feature in features[thresholds == ""][:1]:
        raise UnsupportedModelError(
            f"the dump gives no threshold for the boolean column {feature!r}, so the side that "
            f"true takes is lost: {_USE_FLOAT_TYPES}"
        )
    for feature in features[np.isin(thresholds, _OVERFLOWS)][:1]:
        raise UnsupportedModelError(
            f"a threshold of the integer column {feature!r} overflowed 32 bits in the dump: "
            f"{_USE_FLOAT_TYPES}"
        )


def _link_children(
    fields: dict[str, Texts], is_split: NDArray[np.bool_], tree_offsets: Indices
) -> Indices:
    """Turn the ids after yes, no and missing into positions in the tree: pruned ids are absent."""
    owner = np.repeat(np.arange(len(tree_offsets) - 1), np.diff(tree_offsets))
    keys = (owner << 32) + _numbers(fields["id"], np.int32)
    order = np.argsort(keys)
    ids = np.array([_numbers(fields[key][is_split], np.int32) for key in ("yes", "no", "missing")])
    parent = owner[is_split]
    wanted = (parent << 32) + ids
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    for side, split in np.argwhere(keys[found] != wanted)[:1]:
        raise ModelError(
            f"tree {parent[split]} is truncated or corrupt: it has no node {ids[side, split]}"
        )
    n_parents = np.bincount(found[:2].ravel(), minlength=len(keys))
    n_parents[tree_offsets[:-1]] += 1
    is_valid = n_parents == 1
    is_valid[is_split] &= (ids[2] == ids[0]) | (ids[2] == ids[1])
    for node in np.flatnonzero(~is_valid)[:1]:
        raise ModelError(f"tree {owner[node]} is corrupt at node {fields['id'][node]}")
    positions: Indices = found - tree_offsets[parent]
    return positions


def _find_columns(features: Texts, n_features: int, names: tuple[str, ...] | None) -> Indices:
    """Match by name, or by position where the dump has only generated names such as f0."""
    # From XGBoost 2.1 the text format escapes names as JSON does.
    column_of = {
        json.dumps(name, ensure_ascii=False)[1:-1]: i for i, name in enumerate(names or ())
    }
    column_of |= {name: i for i, name in enumerate(names or ())}
    used = set(map(str, features))
    unknown = sorted(used - column_of.keys())
    if unknown:
        if not all(re.fullmatch(r"f[0-9]+", name) for name in used):
            raise InputError(
                f"the dump splits on {unknown[0]!r}, so features must be a list of all the "
                "model's feature names, in order, that includes it"
            )
        column_of = {name: int(name[1:]) for name in used}
        last = max(column_of.values())
        if last >= n_features:
            raise InputError(f"the dump splits on f{last}, but features gives only {n_features}")
    return np.fromiter(map(column_of.__getitem__, map(str, features)), dtype=np.int64)

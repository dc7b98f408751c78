"""Lays the trees of several converted models end to end, as one weighted sum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vecshap._errors import UnsupportedModelError
from vecshap._model.tree_arrays import CategorySets, TreeArrays, offsets_of


@dataclass(frozen=True)
class Term:
    arrays: TreeArrays
    weight: float
    columns: NDArray[np.intp]
    """The column of the sum that each of this term's columns is."""
    outputs: NDArray[np.intp]
    """The output of the sum that each of this term's outputs adds to."""

    def nodes(self, field: str, default: int = 0) -> NDArray[Any]:
        values = getattr(self.arrays, field)
        return np.full(np.size(self.arrays.left), default) if values is None else np.asarray(values)

    @property
    def tree_sizes(self) -> NDArray[Any]:
        return np.diff(np.asarray(self.arrays.tree_offsets, np.int64))

    @property
    def tree_output(self) -> NDArray[np.intp]:
        given = self.arrays.tree_output
        return np.zeros(len(self.tree_sizes), np.intp) if given is None else np.asarray(given)

    @property
    def leaves(self) -> NDArray[np.float64]:
        """(n_nodes, leaf width), weighted."""
        value = np.asarray(self.arrays.value, np.float64)
        return self.weight * (value[:, None] if value.ndim == 1 else value)


def last_left(threshold: ArrayLike, precision: str, comparison: str = "<=") -> NDArray[np.float64]:
    """The greatest float64 that goes left, for a model that casts it to `precision` first."""
    limit = np.asarray(threshold, np.float64)
    with np.errstate(all="ignore"):
        if comparison == "<":
            limit = np.nextafter(limit, -np.inf)
        if precision == "float64":
            return limit
        below = limit.astype(np.float32)
        below = np.where(below > limit, np.nextafter(below, np.float32(-np.inf)), below)
        above = np.nextafter(below, np.float32(np.inf))
        # Rounding treats infinity as the power of two after the largest float32.
        middle = np.clip([below, above], -(2.0**128), 2.0**128, dtype=np.float64).mean(axis=0)
        last = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(limit == np.inf, limit, last)


def _float64_threshold(term: Term) -> NDArray[np.float64]:
    arrays = term.arrays
    threshold = term.nodes("threshold")
    is_numeric = (term.nodes("left") >= 0) & (term.nodes("category_set", -1) < 0)
    if arrays.comparison == "<" and (threshold[is_numeric] == -np.inf).any():
        raise UnsupportedModelError(
            "a member splits on x < -inf, which cannot be joined exactly with members that "
            "compare in another way: explain the members one by one"
        )
    return last_left(threshold, arrays.precision, arrays.comparison)


def _missing_range(terms: Sequence[Term], is_widened: bool) -> tuple[float, float]:
    ranges = set()
    for term in terms:
        if term.arrays.range_is_missing is not None and term.nodes("range_is_missing").any():
            low, high = term.arrays.missing_range
            if is_widened:
                negated_low, high = last_left([-low, high], term.arrays.precision).tolist()
                low = -negated_low
            ranges.add((low, high))
    if len(ranges) > 1:
        raise UnsupportedModelError(
            f"the members take different numbers for missing, in the ranges {sorted(ranges)}, so "
            "their trees cannot be joined exactly: explain the members one by one, or use "
            "vecshap.Explainer(model, data)"
        )
    return ranges.pop() if ranges else (0.0, 0.0)


def _category_set(term: Term, sets: CategorySets) -> NDArray[np.int32]:
    own = term.arrays.sets
    bitsets = np.split(own.words, own.offsets[1:])[:-1]
    # The final -1 is what a numeric split's -1 picks.
    index = np.array([*map(sets.add_bitset, bitsets), -1], np.int32)
    is_split = term.nodes("left") >= 0
    return index[np.where(is_split, term.nodes("category_set", -1), -1)]


def _leaves(terms: Sequence[Term], n_outputs: int) -> tuple[NDArray[np.float64], Any]:
    """The nodes' values and the trees' outputs. Scalar leaves stay so, unless some are vectors."""
    leaves = [term.leaves for term in terms]
    if all(each.shape[1] == 1 for each in leaves):
        return np.concatenate(leaves), np.concatenate([t.outputs[t.tree_output] for t in terms])
    value = np.zeros((sum(map(len, leaves)), n_outputs))
    start = 0
    for term, own in zip(terms, leaves, strict=True):
        own_outputs = np.repeat(term.tree_output, term.tree_sizes)[:, None] + range(own.shape[1])
        np.put_along_axis(value[start : start + len(own)], term.outputs[own_outputs], own, axis=1)
        start += len(own)
    return value, None


def merge(terms: Sequence[Term], n_columns: int, n_outputs: int) -> TreeArrays:
    """Terms with category sets must agree on how a number becomes a code."""

    def joined(read: Callable[[Term], ArrayLike], dtype: DTypeLike) -> NDArray[Any]:
        return np.concatenate([read(term) for term in terms], dtype=dtype, casting="unsafe")

    first = terms[0].arrays
    is_widened = len({(term.arrays.precision, term.arrays.comparison) for term in terms}) > 1
    base_value = np.zeros(n_outputs)
    for term in terms:
        base_value[term.outputs] += term.weight * np.asarray(term.arrays.base_value, np.float64)
    value, tree_output = _leaves(terms, n_outputs)
    has_covers = all(term.arrays.cover is not None for term in terms)
    sets = CategorySets()
    with_sets = [term.arrays for term in terms if has_sets(term.arrays)]
    threshold = _float64_threshold if is_widened else lambda term: term.nodes("threshold")
    return TreeArrays(
        n_columns=n_columns,
        base_value=base_value,
        tree_offsets=offsets_of(joined(lambda term: term.tree_sizes, np.int64)),
        tree_output=tree_output,
        left=joined(lambda term: term.nodes("left"), np.int32),
        right=joined(lambda term: term.nodes("right"), np.int32),
        # A leaf's column may be any number.
        column=joined(lambda term: term.columns.take(term.nodes("column"), mode="clip"), np.int32),
        threshold=joined(threshold, np.float64),
        cover=joined(lambda term: term.nodes("cover"), np.float64) if has_covers else None,
        value=value,
        missing_left=joined(lambda term: term.nodes("missing_left"), np.bool_),
        range_is_missing=joined(lambda term: term.nodes("range_is_missing"), np.bool_),
        category_set=joined(lambda t: _category_set(t, sets), np.int32) if with_sets else None,
        sets=sets,
        missing_range=_missing_range(terms, is_widened),
        precision="float64" if is_widened else first.precision,
        comparison="<=" if is_widened else first.comparison,
        category_rounding=with_sets[0].category_rounding if with_sets else "down",
    )


def has_sets(arrays: TreeArrays) -> bool:
    return arrays.category_set is not None and bool((np.asarray(arrays.category_set) >= 0).any())

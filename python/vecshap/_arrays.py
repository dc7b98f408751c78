"""Trees as flat arrays: the one form in which a model reaches the core."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Link = Literal[
    "unknown",  # Only the raw output can be explained.
    "identity",  # A regression whose raw output is its response.
    "least_squares",  # As identity, and its loss is the squared error.
    "probabilities",  # The raw outputs are already class probabilities.
    "logistic",  # A sigmoid of each output.
    "softmax",
    "exp",
    "signed_square",
    "softplus",
]


@dataclass
class CategorySets:
    """Sets of category codes, as bitsets: code c is bit c % 32 of a set's word c // 32."""

    _index_of: dict[bytes, int] = field(default_factory=dict)

    def add_bitset(self, words: ArrayLike) -> int:
        """Return the index of the set with these 32-bit words. Equal sets share an index."""
        key = np.asarray(words, dtype="<u4").tobytes()
        return self._index_of.setdefault(key, len(self._index_of))

    def add(self, codes: Iterable[int] | NDArray[np.integer]) -> int:
        """Return the index of the set of these non-negative codes."""
        members = np.fromiter(codes, dtype=np.int64)
        words = np.zeros(members.max(initial=-1) // 32 + 1, dtype=np.int64)
        np.bitwise_or.at(words, members // 32, 1 << members % 32)
        return self.add_bitset(words)

    @property
    def offsets(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(key) // 4 for key in self._index_of)], dtype=np.int64)

    @property
    def words(self) -> NDArray[np.uint32]:
        return np.frombuffer(b"".join(self._index_of), dtype="<u4")


@dataclass(frozen=True, kw_only=True)
class TreeArrays:
    """An ensemble whose raw output is `base_value` plus one leaf of each tree.

    The nodes of all trees lie end to end. A tree's first node is its root, and nodes that the
    root does not reach are ignored. The core validates everything.
    """

    n_columns: int
    base_value: ArrayLike
    """(n_outputs,)."""

    # One entry per tree.
    tree_offsets: ArrayLike
    """(n_trees + 1,): where each tree's nodes start, then the number of nodes."""
    tree_output: ArrayLike | None = None
    """The (first) output that each tree adds to. Default 0."""
    tree_round: ArrayLike | None = None
    """Boosting round of each tree, from 0. Without it `tree_limit` is refused."""

    # One entry per node.
    left: ArrayLike
    """Child's index within its tree, or -1 at a leaf."""
    right: ArrayLike
    """Read at splits only, like the fields below unless they say otherwise."""
    column: ArrayLike
    threshold: ArrayLike
    cover: ArrayLike
    """Training weight of every node, leaves included."""
    value: ArrayLike
    """(n_nodes,) or (n_nodes, leaf width). Read at leaves only."""
    missing_left: ArrayLike | None = None
    """Whether a missing value goes left. Default false."""
    range_is_missing: ArrayLike | None = None
    """Whether a value within `missing_range` is missing too, as NaN always is. Default false."""
    category_set: ArrayLike | None = None
    """Index into `sets` of the codes that go left, or -1 (default) at a numeric split."""

    sets: CategorySets = field(default_factory=CategorySets)
    missing_range: tuple[float, float] = (0.0, 0.0)
    """Both ends included, and compared after the cast to `precision`."""
    precision: Literal["float32", "float64"] = "float64"
    """Inputs are cast to this. Thresholds are compared exactly as given."""
    comparison: Literal["<=", "<"] = "<="
    """A number goes left when `x <comparison> threshold`."""
    category_rounding: Literal["down", "toward_zero"] = "down"
    """How a number becomes a code. Negative and huge codes are in no set, so they go right."""
    averaged: bool = False
    """The leaves were divided by the number of rounds, so `tree_limit` must rescale them."""
    link: Link = "unknown"
    link_scale: float = 1.0
    """The link is applied to `link_scale` times the raw output."""

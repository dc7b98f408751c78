"""Trees as flat arrays: the one form in which a model reaches the core."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap import _core
from vecshap._errors import ModelError
from vecshap._model.limits import require_room_for_sets

Link = str
"""A name in `_core.Link`, which cpp/include/vecshap/link.hpp lists and describes."""

_MOST_CODES = 2**27


def offsets_of(sizes: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int64]:
    """Where each part starts when they lie end to end, and then where the last one ends."""
    steps = np.zeros(len(sizes) + 1, np.int64)
    steps[1:] = sizes
    return np.add.accumulate(steps)


class CategorySets:
    """Sets of category codes, as bitsets: code c is bit c % 32 of a set's word c // 32."""

    def __init__(self) -> None:
        self._index_of: dict[bytes, int] = {}
        self._n_bytes = 0

    def add_bitset(self, words: ArrayLike) -> int:
        """Return the index of the set with these 32-bit words. Equal sets share an index."""
        key = np.asarray(words, dtype="<u4").tobytes()
        if key not in self._index_of:
            self._n_bytes += len(key)
            require_room_for_sets(self._n_bytes)
        return self._index_of.setdefault(key, len(self._index_of))

    def add(self, codes: NDArray[np.int64]) -> int:
        """Return the index of the set of these non-negative codes."""
        for code in codes[(codes < 0) | (codes >= _MOST_CODES)][:1]:
            raise ModelError(f"category code {code} is not from 0 to {_MOST_CODES - 1}")
        words = np.zeros(codes.max(initial=-1) // 32 + 1, dtype="<u4")
        np.bitwise_or.at(words, codes // 32, (1 << codes % 32).astype("<u4"))
        return self.add_bitset(words)

    @property
    def offsets(self) -> NDArray[np.int64]:
        return offsets_of([len(key) // 4 for key in self._index_of])

    @property
    def words(self) -> NDArray[np.uint32]:
        return np.frombuffer(b"".join(self._index_of), dtype="<u4")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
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
    cover: ArrayLike | None
    """Training weight of every node, leaves included. Without it, explaining needs `data`."""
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

    def validated(self) -> _core.Ensemble:
        """Copy the trees into the core, which raises ModelError for anything malformed."""
        for name, choices in _CHOICES.items():
            given = getattr(self, name)
            if not isinstance(given, str) or given not in choices:
                raise ModelError(f"{name} is {given!r}, but must be one of {choices}")
        fields: dict[str, Any] = {
            name: as_array(name, getattr(self, name), dtype) for name, dtype in _DTYPES.items()
        }
        missing_low, missing_high = as_scalars("missing_range", self.missing_range, np.float64, 2)
        shape = np.shape(fields["value"])
        fields.update(
            n_columns=as_scalars("n_columns", self.n_columns, np.int64, 1)[0],
            leaf_width=shape[1] if len(shape) == 2 else 1,
            float32=self.precision == "float32",
            strict=self.comparison == "<",
            codes_round_toward_zero=self.category_rounding == "toward_zero",
            missing_low=missing_low,
            missing_high=missing_high,
            averaged=bool(as_scalars("averaged", self.averaged, np.uint8, 1)[0]),
            link=_core.Link[self.link],
            link_scale=as_scalars("link_scale", self.link_scale, np.float64, 1)[0],
            set_offsets=self.sets.offsets,
            set_words=self.sets.words,
        )
        return _core.Ensemble(fields)


_CHOICES = {
    "precision": ("float32", "float64"),
    "comparison": ("<=", "<"),
    "category_rounding": ("down", "toward_zero"),
    "link": tuple(_core.Link.__members__),
}

_DTYPES: dict[str, type[np.generic]] = {
    "base_value": np.float64,
    "tree_offsets": np.int64,
    "tree_output": np.int32,
    "tree_round": np.int32,
    "left": np.int32,
    "right": np.int32,
    "column": np.int32,
    "threshold": np.float64,
    "cover": np.float64,
    "value": np.float64,
    "missing_left": np.uint8,
    "range_is_missing": np.uint8,
    "category_set": np.int32,
}


def as_scalars(name: str, given: Any, dtype: type[np.generic], count: int) -> list[Any]:
    array = as_array(name, given, dtype)
    if array is None or array.size != count:
        raise ModelError(f"{name} is {given!r}, but must be {count} number{'s' * (count > 1)}")
    return list(array.tolist())


def _holds_masked(given: Any) -> bool:
    """numpy would read the number beneath a mask, or make it 0 or NaN."""
    if hasattr(given, "recordmask"):  # Naming the class would import numpy.ma.
        return bool(np.ma.is_masked(given))
    if getattr(given, "dtype", None) == np.dtype(object):
        given = np.asarray(given).tolist()
    if not isinstance(given, list | tuple) or set(map(type, given)) <= {int, float, bool}:
        return False
    return any(map(_holds_masked, given))


def as_array(name: str, given: ArrayLike | None, dtype: type[np.generic]) -> Any:
    if given is None:
        return None
    if type(given) is np.ndarray and given.dtype == dtype and given.ndim == 1:
        return np.ascontiguousarray(given)
    try:
        if _holds_masked(given):
            raise ValueError("it holds np.ma.masked entries, which `filled` replaces")
        source = np.asarray(given)
        if source.dtype.kind not in "biufO":
            raise TypeError(f"it holds {source.dtype}")
        array = np.ascontiguousarray(source)
        if source.dtype != dtype:
            with np.errstate(invalid="ignore", over="ignore"):
                array = array.astype(dtype)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ModelError(f"{name} is not an array of numbers: {error}") from error
    if array.ndim > 1 + (name == "value"):
        raise ModelError(f"{name} has shape {array.shape}, which is too many dimensions")
    may_change = source.dtype not in (dtype, np.bool_) and dtype is not np.float64
    if may_change and (is_changed := array != source).any():
        first = is_changed.argmax()
        raise ModelError(f"{name}[{first}] is {source.flat[first]}, out of its range")
    return array

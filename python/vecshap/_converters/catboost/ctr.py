"""CatBoost's CTRs: statistics of a category, or of a combination, counted during training."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import ModelError, UnsupportedModelError

# In the order of their numbers in the binary format.
CTR_TYPES = (
    "Borders",
    "Buckets",
    "BinarizedTargetMeanValue",
    "FloatTargetMeanValue",
    "Counter",
    "FeatureFreq",
)
MEAN_TYPES = ("BinarizedTargetMeanValue", "FloatTargetMeanValue")
FREQUENCY_TYPES = ("Counter", "FeatureFreq")

EMPTY_KEY = np.uint64(2**64 - 1)
"""Marks the unused slots of CatBoost's hash tables, which both file formats keep."""

_MULTIPLIER = 0x4906BA494954CB65


class Projection(NamedTuple):
    """What a CTR is counted over. Numeric and categorical features are numbered separately."""

    categorical: tuple[int, ...]
    borders: tuple[tuple[int, float], ...]
    """(numeric feature, border): whether the value is above the border."""
    matches: tuple[tuple[int, int], ...]
    """(categorical feature, unsigned hash): whether the value has that hash."""

    @property
    def is_combination(self) -> bool:
        return len(self.categorical) != 1 or bool(self.borders or self.matches)


def table_keys(parts: Iterable[NDArray[np.uint32] | NDArray[np.bool_]]) -> NDArray[np.uint64]:
    """Each row's key, from its hashes and conditions in the order of the projection."""
    multiplier = np.uint64(_MULTIPLIER)
    keys = np.zeros(1, dtype=np.uint64)
    for part in parts:
        # CatBoost sign-extends the hash to 64 bits.
        keys = (keys + part.astype(np.int32).astype(np.uint64) * multiplier) * multiplier
    return keys


@dataclass(frozen=True, eq=False)
class CtrTable:
    """The counts that several CTRs, which differ in their priors, are computed from."""

    ctr_type: str
    projection: Projection
    keys: NDArray[np.uint64]
    counts: NDArray[Any]
    """A row per key: a count per target class, a sum and a count, or a frequency."""
    denominator: float

    def __post_init__(self) -> None:
        if self.ctr_type not in CTR_TYPES:
            raise UnsupportedModelError(f"unknown CatBoost CTR type {self.ctr_type!r}")
        if not (self.counts.size and self.projection.categorical):
            raise ModelError(
                "a CTR table of the CatBoost model has no counts or no category column"
            )

    def category_hashes(self) -> NDArray[np.uint32]:
        """The categories that a single column's table knows, by undoing `table_keys`."""
        return (self.keys * np.uint64(pow(_MULTIPLIER, -2, 2**64))).astype(np.uint32)

    def rows_of(self, keys: NDArray[np.uint64]) -> NDArray[np.intp]:
        """Each key's row of `padded_counts`."""
        known, order = self._sorted
        places = np.searchsorted(known, keys)
        return np.where(known[places] == keys, order[places], -1)

    @cached_property
    def padded_counts(self) -> NDArray[Any]:
        """With a last row of zeros, for the keys that training did not see."""
        return np.concatenate([self.counts, np.zeros_like(self.counts[:1])])

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        order = np.argsort(self.keys)
        return np.append(self.keys[order], EMPTY_KEY), np.append(order, -1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Ctr:
    table: CtrTable
    target_class: int
    prior_numerator: float
    prior_denominator: float
    shift: float
    scale: float
    borders: NDArray[np.float32]

    def __post_init__(self) -> None:
        last = 1 if self.table.ctr_type in MEAN_TYPES else self.target_class
        width = self.table.counts.shape[1]
        if self.table.ctr_type not in FREQUENCY_TYPES and not 0 <= operator.index(last) < width:
            raise ModelError(f"a CTR of the CatBoost model reads count {last} of {width}")

    def values(self, counts: NDArray[Any]) -> NDArray[np.float32]:
        """What the borders are compared with. Every step rounds to float32, as in CatBoost."""
        with np.errstate(all="ignore"):
            hits, total = (np.asarray(part, np.float32) for part in self._fraction(counts))
            share = (hits + np.float32(self.prior_numerator)) / (
                total + np.float32(self.prior_denominator)
            )
            return np.asarray((share + np.float32(self.shift)) * np.float32(self.scale), np.float32)

    def _fraction(self, counts: NDArray[Any]) -> tuple[Any, Any]:
        if self.table.ctr_type in MEAN_TYPES:
            return counts[:, 0], counts[:, 1]
        if self.table.ctr_type in FREQUENCY_TYPES:
            return counts[:, 0], self.table.denominator
        if self.table.ctr_type == "Buckets":
            return counts[:, self.target_class], counts.sum(axis=1)
        return counts[:, self.target_class + 1 :].sum(axis=1), counts.sum(axis=1)

"""Builds a function's input: rows that take a coalition from an explained row and the rest from
a background row, in the background's own kind of table."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.columns import REAL_KINDS, Labels
from vecshap._data.encoding import encode
from vecshap._data.inputs import as_table
from vecshap._data.schema import Schema
from vecshap._data.table import Table
from vecshap._errors import InputTypeError
from vecshap._explainers.function.stacking import frame_library

Indices = NDArray[np.intp]
Members = NDArray[np.bool_]
"""(slots, coalitions): whether each coalition holds the player in each slot."""


class Mixer(ABC):
    """Holds the background followed by the explained rows, and numbers them in that order."""

    width: int
    """Cells of working memory for each row that is built."""

    def __init__(self, n_background: int, player_of: NDArray[np.int32]) -> None:
        self.n_background = n_background
        self._player_of = player_of
        self._n_players = int(player_of.max(initial=-1)) + 1

    @abstractmethod
    def differences(self) -> tuple[Indices, Indices]:
        """Each (pair, player) at which the pair's two rows differ, in order. The number of a pair
        is row * n_background + background row."""

    @abstractmethod
    def mix(self, own: Indices, other: Indices, players: Indices, members: Members) -> Any:
        """A new table. For each pair g and then each coalition, it holds row `other[g]`, with the
        values of row `own[g]` for those of `players[g]` whose slots are in the coalition."""

    def unmixed(self, rows: Indices) -> Any:
        return self.mix(rows, rows, np.empty((len(rows), 0), np.intp), np.empty((0, 1), bool))


def make_mixer(background: Table, rows: Table, player_of: NDArray[np.int32]) -> Mixer:
    """Both tables hold exactly the features."""
    if background.is_sparse:
        return _SparseMixer(background, rows, player_of)
    if rows.is_sparse:
        rows = as_table(rows.native.toarray())
    kind = _FrameMixer if background.is_frame else _ArrayMixer
    return kind(background, rows, player_of)


class _DenseMixer(Mixer):
    _keys: NDArray[np.signedinteger]
    """(rows, features): equal where the values are."""

    def differences(self) -> tuple[Indices, Indices]:
        differs = self._keys[self.n_background :, None] != self._keys[: self.n_background]
        differs = differs.reshape(-1, self.width)
        if self._n_players < self.width:
            order = np.argsort(self._player_of, kind="stable")
            starts = np.searchsorted(self._player_of[order], np.arange(self._n_players))
            differs = np.logical_or.reduceat(differs[:, order], starts, axis=1)
        pairs, players = np.nonzero(differs)
        return pairs, players

    def _blend(
        self, own: NDArray[Any], other: NDArray[Any], players: Indices, members: Members
    ) -> NDArray[Any]:
        """(features, pairs x coalitions): `own` where the feature is in the coalition, else
        `other`. Both are integers of shape (pairs, features or 1).

        Bit operations along the coalitions are quicker than `np.where`.
        """
        n_pairs, n_slots = players.shape
        slots = np.full((n_pairs, self._n_players), n_slots)
        slots[np.arange(n_pairs)[:, None], players] = np.arange(n_slots)
        masks = np.zeros((n_slots + 1, members.shape[1]), np.int8)
        np.negative(members.view(np.int8), out=masks[:-1])
        blended = masks.take(slots.T[self._player_of], axis=0).astype(own.dtype)
        # numpy copies a broadcast operand into its buffer if that is longer than the inner loop,
        # which doubles the time of these operations. The buffer size is local to the thread.
        usual_size = np.setbufsize(256)
        try:
            blended &= (own ^ other).T[..., None]
            blended ^= other.T[..., None]
        finally:
            np.setbufsize(usual_size)
        return np.asarray(blended.reshape(self.width, -1))


class _ArrayMixer(_DenseMixer):
    def __init__(self, background: Table, rows: Table, player_of: NDArray[np.int32]) -> None:
        super().__init__(background.n_rows, player_of)
        known = background.to_numpy()
        self._values = np.concatenate([known, _array_like(known.dtype, rows)])
        self.width = background.n_columns
        dtype = self._values.dtype
        self._keys_are_bits = dtype.kind in REAL_KINDS and dtype.itemsize <= 8
        if self._keys_are_bits:
            self._keys = self._values.view(f"i{dtype.itemsize}")
        else:
            self._keys = _equality_keys(as_table(self._values))

    def mix(self, own: Indices, other: Indices, players: Indices, members: Members) -> Any:
        if self._keys_are_bits:
            bits = self._blend(self._keys[own], self._keys[other], players, members)
            return bits.view(self._values.dtype).T
        sources = self._blend(own[:, None], other[:, None], players, members)
        return np.take_along_axis(self._values, sources.T, axis=0)


class _FrameMixer(_DenseMixer):
    def __init__(self, background: Table, rows: Table, player_of: NDArray[np.int32]) -> None:
        super().__init__(background.n_rows, player_of)
        self._library = frame_library(background)
        self._columns = self._library.stack(rows)
        self._keys = _equality_keys(as_table(self._library.frame(self._columns)))
        self.width = background.n_columns

    def mix(self, own: Indices, other: Indices, players: Indices, members: Members) -> Any:
        sources = self._blend(own[:, None], other[:, None], players, members)
        return self._library.frame(list(map(self._library.take, self._columns, sources)))


class _SparseMixer(Mixer):
    """A stored zero stays stored, since XGBoost reads an absent entry as missing."""

    def __init__(self, background: Table, rows: Table, player_of: NDArray[np.int32]) -> None:
        from scipy import sparse

        super().__init__(background.n_rows, player_of)
        known = background.native
        self._kind = type(known)
        given = rows.native if rows.is_sparse else self._kind(_array_like(known.dtype, rows))
        if given.dtype.kind not in REAL_KINDS:
            raise InputTypeError(f"the sparse rows have dtype {given.dtype}, but must be real")
        given = given.astype(_lossless_dtype(known.dtype, given.data))
        stack = sparse.csr_array(sparse.vstack([known, given], format="csr"))
        self._values = np.append(stack.data, stack.dtype.type(0))
        # Each entry is its own position plus one, so that an absent one is 0.
        stack.data = np.arange(1, stack.nnz + 1)
        self._entries = stack
        self.width = 8 * int(np.diff(stack.indptr).max(initial=1))

    def differences(self) -> tuple[Indices, Indices]:
        n_rows = self._entries.shape[0] - self.n_background
        row, other = np.divmod(np.arange(n_rows * self.n_background), self.n_background)
        pair, column, ours, theirs = self._union(row + self.n_background, other)
        first, second = self._values[ours], self._values[theirs]
        differs = (first != second) & ((first == first) | (second == second))
        differs |= (ours < 0) != (theirs < 0)
        cells = np.unique(pair[differs] * self._n_players + self._player_of[column[differs]])
        return cells // self._n_players, cells % self._n_players

    def mix(self, own: Indices, other: Indices, players: Indices, members: Members) -> Any:
        pair, column, ours, theirs = self._union(own, other)
        (n_pairs, n_slots), n_coalitions = players.shape, members.shape[1]
        entries = np.repeat(theirs[:, None], n_coalitions, axis=1)
        if n_slots:
            cells = (np.arange(n_pairs)[:, None] * self._n_players + players).ravel()
            wanted = pair * self._n_players + self._player_of[column]
            order = np.argsort(cells)
            found = order.take(np.searchsorted(cells, wanted, sorter=order), mode="clip")
            is_own = members[found % n_slots] & (cells[found] == wanted)[:, None]
            np.copyto(entries, ours[:, None], where=is_own)
        entry, coalition = np.nonzero(entries >= 0)
        # scikit-learn's trees and SVMs take only 32-bit indices.
        rows = (pair[entry] * n_coalitions + coalition).astype(np.int32)
        return self._kind(
            (self._values[entries[entry, coalition]], (rows, column[entry].astype(np.int32))),
            shape=(n_pairs * n_coalitions, len(self._player_of)),
        )

    def _union(self, own: Indices, other: Indices) -> tuple[Indices, Indices, Indices, Indices]:
        """For each cell that either row of a pair stores: the pair, the column, and the position
        of each row's entry, or -1."""
        base = len(self._values)
        both = (self._entries[own] * base + self._entries[other]).tocoo()
        ours, theirs = np.divmod(both.data, base)
        return both.row.astype(np.intp), both.col, ours - 1, theirs - 1


def _array_like(dtype: np.dtype[Any], rows: Table) -> NDArray[Any]:
    values: NDArray[Any] = rows.to_numpy()
    if dtype.kind not in REAL_KINDS:
        return values if values.dtype.kind == dtype.kind else values.astype(object)
    if values.dtype.kind not in REAL_KINDS:
        values = np.asarray(encode(Schema(n_features=rows.n_columns), rows))
    return values.astype(_lossless_dtype(dtype, values), copy=False)


def _lossless_dtype(wanted: np.dtype[Any], values: NDArray[Any]) -> np.dtype[Any]:
    with np.errstate(invalid="ignore", over="ignore"):
        fits = np.array_equal(values.astype(wanted), values, equal_nan=True)
    return wanted if fits else np.result_type(wanted, values.dtype)


def _equality_keys(table: Table) -> NDArray[np.intp]:
    keys = np.empty((table.n_rows, table.n_columns), np.intp)
    for position in range(table.n_columns):
        column = table.column(position)
        if isinstance(column, Labels):
            keys[:, position] = column.codes
            continue
        keys[:, position] = np.unique(column.values, return_inverse=True)[1]
        if column.missing is not None:
            keys[column.missing, position] = -1
    return keys

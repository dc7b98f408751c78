"""Fills games' tables of payoffs by calling a function on batches of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import ModelError
from vecshap._explainers.base import Floats
from vecshap._explainers.function.designs import Design
from vecshap._explainers.function.mixing import Indices, Members, Mixer
from vecshap._explainers.function.prediction import Prediction
from vecshap._support.allocation import allocate

_BATCH_CELLS = 2**22


@dataclass(frozen=True)
class Games:
    """Games of one size, each between a row and a background row, as a `Mixer` numbers them."""

    own: Indices
    other: Indices
    players: Indices
    """(games, slots)."""

    @property
    def size(self) -> int:
        return int(self.players.shape[1])

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> "Games":
        return Games(self.own[part], self.other[part], self.players[part])


class Evaluator:
    """Calls the function for one mixer, whose explained rows start at the caller's `first_row`."""

    def __init__(
        self, prediction: Prediction, n_outputs: int, mixer: Mixer, batch_size: int, first_row: int
    ) -> None:
        self._prediction, self._n_outputs = prediction, n_outputs
        self._mixer, self._first_row = mixer, first_row
        self._rows_per_call = max(1, min(batch_size, _BATCH_CELLS // max(mixer.width, n_outputs)))

    def outputs(self, start: int, stop: int) -> Floats:
        """(rows, outputs) of these rows of the mixer, as they are."""
        outputs = np.empty((stop - start, self._n_outputs))
        for first in range(start, stop, self._rows_per_call):
            rows = np.arange(first, min(first + self._rows_per_call, stop))
            outputs[rows - start] = self._call(self._mixer.unmixed(rows), len(rows))
        self._require_finite(outputs, lambda i: self._describe(start + i))
        return outputs

    def payoffs(
        self, games: Games, design: Design, endpoints: Floats
    ) -> Iterator[tuple[Games, Floats]]:
        """Yields a few games at a time, with their payoffs at `design`'s coalitions. `endpoints`
        holds the outputs of the unmixed rows: the payoffs of the empty and full coalitions."""
        n_coalitions, step = design.n_coalitions, self._rows_per_call
        n_at_once = max(1, step // max(n_coalitions, 1))
        # If the coalitions fit in one call, all the games share one matrix of members.
        whole: Members | None = design.members(0, n_coalitions) if n_coalitions <= step else None
        for first in range(0, len(games), n_at_once):
            part = games[first : first + n_at_once]
            shape = len(part), n_coalitions + 2, self._n_outputs
            payoffs = allocate(shape, "Join features with `groups`, or explain fewer outputs.")
            payoffs[:, 0], payoffs[:, -1] = endpoints[part.other], endpoints[part.own]
            for start in range(0, n_coalitions, step):
                size = min(step, n_coalitions - start)
                members = design.members(start, start + size) if whole is None else whole
                rows = self._mixer.mix(part.own, part.other, part.players, members)
                outputs = self._call(rows, len(part) * size)
                self._require_finite(outputs, partial(self._describe_mix, part, size))
                payoffs[:, 1 + start : 1 + start + size] = outputs.reshape(len(part), size, -1)
            yield part, payoffs

    def _call(self, rows: object, n_rows: int) -> Floats:
        return self._prediction.read(self._prediction.call(rows), n_rows, self._n_outputs)

    def _require_finite(self, outputs: Floats, describe: Callable[[int], str]) -> None:
        if not np.isfinite(outputs).all():
            row, k = np.argwhere(~np.isfinite(outputs))[0].tolist()
            raise ModelError(
                f"{self._prediction.name} returned {outputs[row, k]} for {describe(row)}"
            )

    def _describe(self, row: int) -> str:
        if row < self._mixer.n_background:
            return f"background row {row}"
        return f"row {self._first_row + row - self._mixer.n_background}"

    def _describe_mix(self, games: Games, n_each: int, row: int) -> str:
        own, other = games.own[row // n_each], games.other[row // n_each]
        return f"a mix of {self._describe(own)} and {self._describe(other)}"

"""Chooses the design for a game of each size: enumeration where the budget allows, or a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._errors import InputError, TooLargeError, VecshapError
from vecshap._explainers.base import Query
from vecshap._explainers.function.designs import Design, Enumeration, Permutations, Regression
from vecshap._explainers.function.payoffs import Games
from vecshap._support.running import CoreRun

Sampled = type[Permutations] | type[Regression]

_CACHED_CELLS = 2**24
_MAX_COALITIONS = 2**_core.MAX_ENUMERATED_PLAYERS
# For each row, over the whole background: enough degrees of freedom for a reliable `error_std`.
_MIN_PERMUTATIONS = 64


class Plan:
    """Enumerates every game. `n_games` is the effective sample size of the background."""

    name = "exact enumeration"
    is_sampled = False

    def check(self, query: Query) -> None:
        """Refuse what this plan cannot compute."""

    def size_error(self, size: int, query: Query) -> VecshapError | None:
        """The error to raise if a game of this size cannot be solved."""
        if size <= _core.MAX_ENUMERATED_PLAYERS:
            return None
        return TooLargeError(
            f"at most {_core.MAX_ENUMERATED_PLAYERS} can be enumerated. Join features with "
            "`groups`, or use KernelExplainer or PermutationExplainer."
        )

    def cost(self, size: int, query: Query, n_games: float) -> int:
        """The most evaluations that a game of this size takes."""
        return (1 << size) - 2

    def assign(
        self, games: Games, query: Query, n_games: float, run: CoreRun
    ) -> Iterator[tuple[Games, Design]]:
        """Groups the games by design, with their players in the order of that design's slots."""
        yield games, Enumeration(games.size, query, run)


@dataclass
class PermutationPlan(Plan):
    seed: int
    name = "permutation sampling"
    is_sampled = True
    budget_name = "max_evals"
    _designs: dict[tuple[int, int, int], Design] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed is {self.seed!r}, but must be a whole number")

    def check(self, query: Query) -> None:
        if query.interactions:
            raise InputError(f"{self.name} gives no interactions: use ExactExplainer")

    def size_error(self, size: int, query: Query) -> VecshapError | None:
        if query.budget is None:
            return None
        given = f"{self.budget_name} is {query.budget:,}"
        if query.budget < Permutations.cost(size):
            return InputError(f"{given}, but must be at least {Permutations.cost(size):,}")
        if min(query.budget, 1 << size) > _MAX_COALITIONS:
            return TooLargeError(f"{given}, but can be at most {_MAX_COALITIONS:,}")
        return None

    def cost(self, size: int, query: Query, n_games: float) -> int:
        return min(query.budget or self._default_budget(size, n_games), (1 << size) - 2)

    def assign(
        self, games: Games, query: Query, n_games: float, run: CoreRun
    ) -> Iterator[tuple[Games, Design]]:
        budget = self.cost(games.size, query, n_games)
        if budget == (1 << games.size) - 2:
            yield from super().assign(games, query, n_games, run)
            return
        kind, games = self._kind(games.size, budget), self._shuffle_players(games)
        variants = games.other % kind.n_variants
        for variant in np.unique(variants).tolist():
            yield games[variants == variant], self._design(kind, games.size, budget, variant)

    def _design(self, kind: Sampled, size: int, budget: int, variant: int) -> Design:
        if (design := self._designs.get((size, budget, variant))) is None:
            design = kind(size, budget, np.random.default_rng([self.seed, size, variant]))
            if sum(each.n_cells for each in list(self._designs.values())) > _CACHED_CELLS:
                self._designs.clear()
            self._designs[size, budget, variant] = design
        return design

    def _shuffle_players(self, games: Games) -> Games:
        # A hash, and not a stream of draws, so that no row's result depends on the other rows.
        salt = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)
        keys = _splitmix64((games.other[:, None] << 32 | games.players).astype(np.uint64) + salt)
        return replace(games, players=np.take_along_axis(games.players, keys.argsort(axis=1), 1))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_designs": {}}

    def _default_budget(self, size: int, n_games: float) -> int:
        return max(500, Permutations.cost(size) * max(2, round(_MIN_PERMUTATIONS / n_games)))

    def _kind(self, size: int, budget: int) -> Sampled:
        return Permutations


class KernelPlan(PermutationPlan):
    name = "kernel sampling"
    budget_name = "nsamples"

    def _default_budget(self, size: int, n_games: float) -> int:
        budget = 2048 + 2 * size
        if Regression.suits(size, budget):
            return budget
        return max(budget, super()._default_budget(size, n_games))

    def _kind(self, size: int, budget: int) -> Sampled:
        return Regression if Regression.suits(size, budget) else Permutations


def _splitmix64(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hashes each key to the output of SplitMix64 at that step."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)

"""Chooses the design for a game of each size: enumeration where the budget allows, or a sample."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._designs import Design, Enumeration, Orders, Regression
from vecshap._errors import InputError, TooLargeError, VecshapError
from vecshap._explainer import Query
from vecshap._mixing import Indices
from vecshap._running import CoreRun

_CACHED_CELLS = 2**23
# Spread over the background, these give `error_std` enough degrees of freedom to be trusted.
_FEWEST_ORDERS = 64


class Plan:
    """Enumerates every game. `n_games` is how many, in effect, are averaged for a row."""

    name = "exact enumeration"
    is_sampled = False

    def check(self, query: Query) -> None:
        """Refuse what this plan cannot compute."""

    def obstacle(self, size: int, query: Query) -> VecshapError | None:
        """Why a game of this size cannot be solved."""
        if size <= _core.MAX_ENUMERATED_PLAYERS:
            return None
        return TooLargeError(
            f"at most {_core.MAX_ENUMERATED_PLAYERS} can be enumerated. Join features with "
            "`groups`, or use KernelExplainer or PermutationExplainer."
        )

    def cost(self, size: int, query: Query, n_games: float) -> int:
        """The most evaluations that a game of this size takes."""
        return (1 << size) - 2

    def design(self, size: int, query: Query, n_games: float, run: CoreRun) -> Design:
        return Enumeration(size, query, run)

    def seat(self, players: Indices, background_rows: Indices) -> Indices:
        """Each game's players, in the order of the design's slots."""
        return players


@dataclass
class PermutationPlan(Plan):
    seed: int
    name = "permutation sampling"
    is_sampled = True
    budget_name = "max_evals"
    _designs: dict[tuple[int, int], Design] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed is {self.seed!r}, but must be a whole number")

    def check(self, query: Query) -> None:
        if query.interactions:
            raise InputError(f"{self.name} gives no interactions: use ExactExplainer")

    def obstacle(self, size: int, query: Query) -> VecshapError | None:
        if query.budget is None or query.budget >= Orders.cost(size):
            return None
        return InputError(
            f"{self.budget_name} is {query.budget}, but must be at least {Orders.cost(size)}"
        )

    def cost(self, size: int, query: Query, n_games: float) -> int:
        return min(query.budget or self._usual_budget(size, n_games), (1 << size) - 2)

    def design(self, size: int, query: Query, n_games: float, run: CoreRun) -> Design:
        budget = self.cost(size, query, n_games)
        if budget == (1 << size) - 2:
            return Enumeration(size, query, run)
        if (design := self._designs.get((size, budget))) is None:
            design = self._draw(size, budget, np.random.default_rng([self.seed, size]))
            if sum(each.n_cells for each in list(self._designs.values())) > _CACHED_CELLS:
                self._designs.clear()
            self._designs[size, budget] = design
        return design

    def seat(self, players: Indices, background_rows: Indices) -> Indices:
        # A hash, and not a stream of draws, so that no row's result depends on the other rows.
        salt = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)
        keys = (background_rows[:, None] << 32 | players).astype(np.uint64)
        return np.take_along_axis(players, _scrambled(keys + salt).argsort(axis=1), axis=1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_designs": {}}

    def _usual_budget(self, size: int, n_games: float) -> int:
        return max(500, Orders.cost(size) * max(2, round(_FEWEST_ORDERS / n_games)))

    def _draw(self, size: int, budget: int, random: np.random.Generator) -> Design:
        return Orders(size, budget, random)


class KernelPlan(PermutationPlan):
    name = "kernel sampling"
    budget_name = "nsamples"

    def _usual_budget(self, size: int, n_games: float) -> int:
        budget = 2048 + 2 * size
        if Regression.suits(size, budget):
            return budget
        return max(budget, super()._usual_budget(size, n_games))

    def _draw(self, size: int, budget: int, random: np.random.Generator) -> Design:
        kind = Regression if Regression.suits(size, budget) else Orders
        return kind(size, budget, random)


def _scrambled(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output at each of these steps."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)

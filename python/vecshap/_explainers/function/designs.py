"""Which coalitions of a game to evaluate, and how to get values from their payoffs.

A design is a list of coalitions over numbered slots, shared by all games with that many players.
Each game assigns its players to the slots in its own random order, which makes the sampled designs
unbiased, and their errors independent from one background row to the next.
"""

from abc import ABC, abstractmethod
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._explainers.base import Floats, Query
from vecshap._explainers.function.mixing import Members
from vecshap._explainers.games import coalitions
from vecshap._support.running import CoreRun

_LEVERAGE_TOLERANCE = 1e-4
_MAX_REWEIGHTINGS = 20
# Fitting is cubic in the players, and is repeated for each size of game.
_MAX_REGRESSION_SLOTS = 256
_MAX_REGRESSION_CELLS = 2**22


class Design(ABC):
    n_slots: int
    n_coalitions: int
    """Not counting the empty and the full one, whose payoffs are known."""
    n_cells = 0
    """How many numbers it stores, which bounds the cache of designs."""
    n_variants = 1
    """How many independent designs of this kind the background rows take turns to use."""

    @abstractmethod
    def members(self, start: int, stop: int) -> Members: ...

    @abstractmethod
    def solve(self, payoffs: Floats) -> tuple[Floats, Floats | None]:
        """From payoffs (games, 1 + n_coalitions + 1, outputs), the empty coalition's being first
        and the full one's last: values (games, slots[, slots], outputs) and their variances."""


class Enumeration(Design):
    def __init__(self, n_slots: int, query: Query, run: CoreRun) -> None:
        self.n_slots, self.n_coalitions = n_slots, 2**n_slots - 2
        self._request = query.interactions, query.banzhaf, run

    def members(self, start: int, stop: int) -> Members:
        return np.ascontiguousarray(coalitions(start + 1, stop + 1, self.n_slots).T)

    def solve(self, payoffs: Floats) -> tuple[Floats, None]:
        return _core.solve_games(payoffs, self.n_slots, *self._request), None


class _PairedDesign(Design):
    """Paired sampling: the second half of the coalitions are the complements of the first. That
    cancels all the error that comes from interactions of two players."""

    @abstractmethod
    def _first_half(self, numbers: NDArray[np.intp]) -> Members: ...

    @abstractmethod
    def _estimate(self, contrasts: Floats, total: Floats) -> tuple[Floats, Floats]:
        """Values and variances (games, slots). `contrasts` (games, pairs) is
        (v(S) - v(complement of S)) / 2, and `total` (games, 1) is v(all) - v(none)."""

    def members(self, start: int, stop: int) -> Members:
        is_complement, numbers = np.divmod(np.arange(start, stop), self.n_coalitions // 2)
        return np.ascontiguousarray(self._first_half(numbers) ^ is_complement.astype(bool))

    def solve(self, payoffs: Floats) -> tuple[Floats, Floats]:
        n_games, size, n_outputs = payoffs.shape
        games = payoffs.swapaxes(1, 2).reshape(-1, size)
        contrasts = (games[:, 1 : size // 2] - games[:, size // 2 : -1]) / 2
        values, variances = (
            each.reshape(n_games, n_outputs, -1).swapaxes(1, 2)
            for each in self._estimate(contrasts, games[:, -1:] - games[:, :1])
        )
        return values, variances


class Permutations(_PairedDesign):
    """Marginal contributions along random permutations, each walked forwards and backwards."""

    # A draw of similar permutations has a low variance, however the players are shuffled. If every
    # background row shared that draw, the standard errors would be understated.
    n_variants = 8

    def __init__(self, n_slots: int, budget: int, random: np.random.Generator) -> None:
        n_permutations = budget // self.cost(n_slots)
        self.n_slots, self.n_coalitions = n_slots, n_permutations * self.cost(n_slots)
        self._ranks = random.permuted(np.tile(np.arange(n_slots), (n_permutations, 1)), axis=1)
        self.n_cells = self._ranks.size

    @staticmethod
    def cost(n_slots: int) -> int:
        """The number of coalitions in one permutation and its reverse."""
        return 2 * (n_slots - 1)

    def _first_half(self, numbers: NDArray[np.intp]) -> Members:
        order, last_rank = np.divmod(numbers, self.n_slots - 1)
        return last_rank >= self._ranks[order].T

    def _estimate(self, contrasts: Floats, total: Floats) -> tuple[Floats, Floats]:
        n_permutations = len(self._ranks)
        # Games are the last axis, so that numpy's inner loops are long.
        walks = np.empty((n_permutations, self.n_slots + 1, len(total)))
        walks[:, 1:-1] = contrasts.T.reshape(n_permutations, self.n_slots - 1, -1)
        walks[:, 0], walks[:, -1] = -total.T / 2, total.T / 2
        gains = np.diff(walks, axis=1)[np.arange(n_permutations)[:, None], self._ranks]
        values = gains.mean(axis=0)
        if n_permutations == 1:
            return values.T, np.full_like(values.T, np.nan)
        gains -= values
        squares = np.einsum("psg,psg->gs", gains, gains)
        return values.T, squares / (n_permutations * (n_permutations - 1))


class Regression(_PairedDesign):
    """The Shapley-kernel regression of Lundberg and Lee (2017).

    Every size of coalition has the same leverage in it (Musco and Witter, 2025), so each gets the
    same number of draws, without replacement, and sizes with few coalitions are enumerated.
    """

    def __init__(self, n_slots: int, budget: int, random: np.random.Generator) -> None:
        sizes = np.arange(1, n_slots // 2 + 1)
        # A coalition and its complement span two sizes, or one if each has half of the players.
        self._spans = np.where(2 * sizes == n_slots, 1, 2)
        populations = [
            comb(n_slots, size) // (1 + (2 * size == n_slots)) for size in sizes.tolist()
        ]
        self._counts = _allocate_draws(budget // 2, populations, self._spans.tolist())
        self._starts = np.cumsum(self._counts) - self._counts
        self._undrawn = [1 - n / total for n, total in zip(self._counts, populations, strict=True)]
        self._drawn = np.concatenate(
            [_draw(n_slots, size, n, random) for size, n in enumerate(self._counts, 1)]
        )
        self.n_slots, self.n_coalitions = n_slots, 2 * len(self._drawn)
        self.n_cells = 2 * self._drawn.size

        # Centring takes out the constraint that the values add up.
        self._fraction_present = self._drawn.mean(axis=1)
        self._centred = self._drawn - self._fraction_present[:, None]
        self._fit(self._spans / (sizes * (n_slots - sizes) * self._counts))

    @staticmethod
    def suits(n_slots: int, budget: int) -> bool:
        """Whether there are enough draws for every size, and the fit is affordable."""
        if n_slots > _MAX_REGRESSION_SLOTS:
            return False
        return 3 * n_slots <= budget // 2 <= _MAX_REGRESSION_CELLS // n_slots

    def _fit(self, weights: Floats) -> None:
        """The kernel's weights give each size a leverage of one over all coalitions, but only
        roughly over a sample. Restoring that removes the bias, which would not average out."""
        for _ in range(_MAX_REWEIGHTINGS):
            weighted = self._centred * np.repeat(weights, self._counts)[:, None]
            self._influence = weighted @ np.linalg.inv(self._centred.T @ weighted + 1)
            self._leverage = np.einsum("cs,cs->c", self._influence, self._centred)
            excess = np.add.reduceat(self._leverage, self._starts) / self._spans
            if abs(excess - 1).max() < _LEVERAGE_TOLERANCE:
                break
            weights = weights / excess

    def _first_half(self, numbers: NDArray[np.intp]) -> Members:
        return self._drawn[numbers].T

    def _estimate(self, contrasts: Floats, total: Floats) -> tuple[Floats, Floats]:
        targets = contrasts - total * (self._fraction_present - 0.5)
        values = targets @ self._influence
        # The sandwich estimate within each size, with residuals corrected for leverage (HC2).
        residuals = targets - values @ self._centred.T
        residuals /= np.sqrt(np.maximum(1 - self._leverage, 1e-6))
        variances = np.zeros_like(values)
        for start, n, undrawn in zip(self._starts, self._counts, self._undrawn, strict=True):
            if undrawn:
                errors, influence = residuals[:, start : start + n], self._influence[start:][:n]
                spread = errors**2 @ influence**2 - (errors @ influence) ** 2 / n
                variances += undrawn * n / (n - 1) * spread
        return values + total / self.n_slots, np.maximum(variances, 0)


def _allocate_draws(n_draws: int, populations: list[int], spans: list[int]) -> list[int]:
    """Draws for each size. The single players are all drawn, so the regression has full rank."""
    counts = populations[:1] + [0] * (len(populations) - 1)
    n_draws, n_spans = n_draws - counts[0], sum(spans[1:])
    for i in sorted(range(1, len(counts)), key=lambda i: populations[i] * (2 // spans[i])):
        counts[i] = min(populations[i], n_draws * spans[i] // n_spans)
        n_draws, n_spans = n_draws - counts[i], n_spans - spans[i]
    return counts


def _draw(n_slots: int, size: int, count: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """(count, slots): distinct coalitions of one size, none the complement of another."""
    if 2 * size == n_slots:
        others = _draw(n_slots - 1, size - 1, count, random)
        return np.pad(others, ((0, 0), (0, 1)), constant_values=True)
    if comb(n_slots, size) <= 4 * count:
        chosen = random.permutation(list(combinations(range(n_slots), size)))[:count]
        drawn = np.zeros((count, n_slots), bool)
        np.put_along_axis(drawn, chosen, True, axis=1)
        return drawn
    drawn = np.empty((0, n_slots), bool)
    while len(drawn) < count:
        more = random.permuted(np.tile(np.arange(n_slots) < size, (count - len(drawn), 1)), axis=1)
        drawn = np.concatenate([drawn, more])
        drawn = drawn[np.unique(drawn.view(f"V{n_slots}"), return_index=True)[1]]
    return drawn

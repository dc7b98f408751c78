"""Functions to explain, and their values straight from the definition."""

from itertools import combinations
from math import factorial

import numpy as np

import vecshap

SAMPLERS = [vecshap.KernelExplainer, vecshap.PermutationExplainer]
FUNCTION_EXPLAINERS = [vecshap.ExactExplainer, *SAMPLERS]


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def network(n_features, n_outputs=None):
    hidden = normal(n_features, 8, seed=100) / np.sqrt(n_features)
    last = normal(8, n_outputs, seed=101) if n_outputs else normal(1, 8, seed=101)[0]
    return lambda X: np.tanh(2 * X @ hidden) @ last


class Recorded:
    """A function that keeps what it was given."""

    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, rows):
        self.calls.append(rows)
        return self.function(rows)

    @property
    def n_rows(self):
        return sum(rows.shape[0] for rows in self.calls)


def marginal_game(function, row, background, weights=None):
    def game(coalitions):
        return np.array(
            [
                np.average(function(np.where(known, row, background)), axis=0, weights=weights)
                for known in coalitions
            ]
        )

    return game


def by_definition(game, n_players):
    players = np.arange(n_players)
    sets = [frozenset(s) for size in range(n_players + 1) for s in combinations(players, size)]
    payoffs = game(np.array([np.isin(players, list(s)) for s in sets]))
    payoff = dict(zip(sets, payoffs, strict=True))
    return np.array(
        [
            sum(
                factorial(len(s))
                * factorial(n_players - len(s) - 1)
                * (payoff[s | {i}] - payoff[s])
                for s in sets
                if i not in s
            )
            / factorial(n_players)
            for i in players
        ]
    )


def true_values(function, X, background, weights=None):
    games = (marginal_game(function, row, background, weights) for row in X)
    return np.array([by_definition(game, X.shape[1]) for game in games])

"""Shapley values by their definition, in plain Python. It shares no code with vecshap."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np


@dataclass
class Leaf:
    value: np.ndarray
    cover: float


@dataclass
class Split:
    column: int
    threshold: float
    left: "Leaf | Split"
    right: "Leaf | Split"
    missing_left: bool = False
    members: frozenset | None = None

    @property
    def cover(self):
        return self.left.cover + self.right.cover

    def child_for(self, row):
        x = row[self.column]
        if math.isnan(x):
            goes_left = self.missing_left
        elif self.members is not None:
            goes_left = math.isfinite(x) and math.floor(x) in self.members
        else:
            goes_left = x <= self.threshold
        return self.left if goes_left else self.right


def predict(trees, row):
    total = 0
    for node in trees:
        while isinstance(node, Split):
            node = node.child_for(row)
        total = total + node.value
    return total


def expectation(node, row, known):
    if isinstance(node, Leaf):
        return node.value
    if node.column in known:
        return expectation(node.child_for(row), row, known)
    left, right = expectation(node.left, row, known), expectation(node.right, row, known)
    if node.cover == 0:
        return (left + right) / 2
    return (node.left.cover * left + node.right.cover * right) / node.cover


def path_dependent_game(trees, row):
    """A game maps a set of known columns to its payoff."""
    return lambda known: sum(expectation(tree, row, known) for tree in trees)


def interventional_game(trees, row, background, weights=None, link=lambda raw: raw):
    def payoff(known):
        mixed = [[row[j] if j in known else x for j, x in enumerate(other)] for other in background]
        return np.average([link(predict(trees, each)) for each in mixed], axis=0, weights=weights)

    return payoff


def subsets(players):
    return [frozenset(each) for n in range(len(players) + 1) for each in combinations(players, n)]


def solve(game, players, banzhaf=False):
    """The values and the interaction matrix of `players`, each a list of columns."""
    everyone = set(range(len(players)))
    payoff = {s: game({column for i in s for column in players[i]}) for s in subsets(everyone)}

    def average(others, difference):
        n = len(others)
        return sum(
            difference(s) / (2**n if banzhaf else (n + 1) * math.comb(n, len(s)))
            for s in subsets(others)
        )

    def value(i):
        return average(everyone - {i}, lambda s: payoff[s | {i}] - payoff[s])

    def interaction(i, j):
        return average(
            everyone - {i, j},
            lambda s: payoff[s | {i, j}] - payoff[s | {i}] - payoff[s | {j}] + payoff[s],
        )

    values = np.array([value(i) for i in everyone])
    matrix = np.zeros((len(players), *values.shape))
    for i, j in combinations(everyone, 2):
        matrix[i, j] = matrix[j, i] = interaction(i, j) / 2
    for i in everyone:
        matrix[i, i] = values[i] - matrix[i].sum(axis=0)
    return values, matrix

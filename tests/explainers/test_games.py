import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vecshap
from support import oracle
from support.checks import assert_close
from support.models.random_trees import as_ensemble, random_rows, random_tree


def test_the_glove_game():
    """Two players hold a right glove and one a left; a pair is worth 1."""
    values = vecshap.shapley_values(lambda has: (has[:, 0] | has[:, 1]) & has[:, 2], 3)
    assert_close(values, [1 / 6, 1 / 6, 2 / 3], 1)


def test_the_un_security_council():
    """A resolution needs nine of fifteen votes, all five permanent members' among them."""

    def passes(votes):
        return votes[:, :5].all(axis=1) & (votes.sum(axis=1) >= 9)

    values = vecshap.shapley_values(passes, 15)
    assert_close(values, [421 / 2145] * 5 + [4 / 2145] * 10, 1)
    assert round(values[0], 5) == 0.19627
    assert_close(vecshap.banzhaf_values(passes, 15) * 2**14, [848] * 5 + [84] * 10, 848)


def test_the_airport_game_on_25_players():
    """A runway costs what its most demanding user needs. Littlechild and Owen (1973) showed that
    each stretch is shared equally by those who need it."""
    n = 25
    costs = np.zeros(2**n)
    for i in range(n):
        costs[2**i : 2 ** (i + 1)] = i + 1
    assert_close(vecshap.shapley_values(costs), np.cumsum(1 / np.arange(n, 0, -1)), n)


@given(st.integers(0, 6), st.sampled_from([(), (1,), (3,)]), st.integers(0, 2**32))
def test_random_games_against_the_oracle(n, outputs, seed):
    payoffs = np.random.default_rng(seed).normal(size=(2**n, *outputs))
    players = [[i] for i in range(n)]

    def game(members):
        return payoffs[sum(1 << i for i in members)]

    values, matrix = oracle.solve(game, players)
    assert_close(vecshap.shapley_values(payoffs), values.reshape(n, *outputs), 1)
    assert_close(vecshap.shapley_interactions(payoffs), matrix.reshape(n, n, *outputs), 1)
    banzhaf, _ = oracle.solve(game, players, banzhaf=True)
    assert_close(vecshap.banzhaf_values(payoffs), banzhaf.reshape(n, *outputs), 1)


def test_interactions_of_a_quadratic_game_that_spans_many_slices():
    pairs = np.random.default_rng(0).normal(size=(18, 18))
    pairs += pairs.T
    matrix = vecshap.shapley_interactions(lambda has: 1e3 + ((has @ pairs) * has).sum(axis=1), 18)
    assert_close(matrix, pairs, 100)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 1, 2],), r"shape \(3,\), but a game of n players has 2\*\*n"),
        (([],), r"shape \(0,\)"),
        (([0, 1], 2), "4 for 2"),
        (([0, 1, np.nan, 3],), "payoff of coalition 2 is nan"),
        ((["a", "b"],), "payoffs must be numbers"),
        ((np.sum,), "needs n_players"),
        ((np.sum, 3), r"returned shape .* for 8 coalitions"),
        ((np.sum, -1), "n_players is -1"),
        ((np.sum, 26), r"2\^26 coalitions, and the limit is 25 players. Join"),
    ],
)
def test_bad_games_are_named(arguments, cause):
    with pytest.raises(vecshap.VecshapError, match=cause):
        vecshap.shapley_values(*arguments)


def test_enumerating_trees_counts_only_the_players_that_they_read():
    random = np.random.default_rng(0)
    rows = random_rows(random, 2, 100)
    few = as_ensemble([random_tree(random, 20, 7, stop=0)], 100)
    assert_close(
        vecshap.ExactExplainer(few)(rows).values, vecshap.TreeExplainer(few)(rows).values, 1
    )
    many = as_ensemble([random_tree(random, 100, 7, stop=0)], 100)
    with pytest.raises(vecshap.TooLargeError, match=r"takes 2\^\d+ coalitions.*TreeExplainer"):
        vecshap.ExactExplainer(many)

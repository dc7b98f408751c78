"""Values of any cooperative game, by enumerating its coalitions."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap import _core
from vecshap._errors import InputError, TooLargeError
from vecshap._explainers.base import Floats, as_numbers
from vecshap._support.allocation import allocate
from vecshap._support.running import RunSettings

Game = ArrayLike | Callable[[NDArray[np.bool_]], ArrayLike]
"""The 2**n payoffs, bit i of the index being player i, or a function from a boolean matrix
(coalitions, n) to their payoffs. Either may have a second axis, of outputs."""

_COALITIONS_PER_CALL = 2**16


def shapley_values(
    game: Game, n_players: int | None = None, *, n_threads: int | None = None
) -> Floats:
    """(n,) or (n, k). They sum to the payoff of all the players less that of none."""
    return _solve(game, n_players, n_threads, interactions=False, banzhaf=False)


def shapley_interactions(
    game: Game, n_players: int | None = None, *, n_threads: int | None = None
) -> Floats:
    """(n, n) or (n, n, k): off the diagonal, half of each pair's Shapley interaction index. Each
    row sums to the player's Shapley value."""
    return _solve(game, n_players, n_threads, interactions=True, banzhaf=False)


def banzhaf_values(
    game: Game, n_players: int | None = None, *, n_threads: int | None = None
) -> Floats:
    """(n,) or (n, k): each player's mean marginal contribution over all coalitions of others."""
    return _solve(game, n_players, n_threads, interactions=False, banzhaf=True)


def _solve(
    game: Game, n_players: int | None, n_threads: int | None, *, interactions: bool, banzhaf: bool
) -> Floats:
    run = RunSettings(n_threads).quiet
    if n_players is not None and (not isinstance(n_players, Integral) or n_players < 0):
        raise InputError(f"n_players is {n_players!r}, but must be a whole number")
    if not callable(game):
        payoffs = as_numbers("the payoffs", game)
        n_players = _check_size(len(payoffs).bit_length() - 1 if n_players is None else n_players)
        if payoffs.ndim > 2 or n_players < 0 or len(payoffs) != 2**n_players:
            raise InputError(
                f"the payoffs have shape {payoffs.shape}, but a game of n players has 2**n of them"
                + (f", {2**n_players} for {n_players}" if n_players >= 0 else "")
            )
    elif n_players is None:
        raise InputError("a game that is a function needs n_players")
    else:
        payoffs = _tabulate(game, _check_size(n_players))
    table = payoffs.reshape(1, len(payoffs), payoffs[0].size)
    result: Floats = _core.solve_games(table, n_players, interactions, banzhaf, run)[0]
    return result[..., 0] if payoffs.ndim == 1 else result


def _check_size(n_players: int) -> int:
    try:
        _core.check_enumerable(max(n_players, 0))
    except TooLargeError as error:
        raise TooLargeError(
            f"{error}. Join players into groups, or estimate the values by sampling."
        ) from None
    return int(n_players)


def coalitions(start: int, stop: int, n_players: int) -> NDArray[np.bool_]:
    """(coalitions, players): the members of the coalitions whose bitmasks are in this range."""
    numbers = np.arange(start, stop, dtype="<u4")
    return np.unpackbits(numbers[:, None].view(np.uint8), 1, n_players, "little").view(np.bool_)


def _tabulate(game: Callable[[NDArray[np.bool_]], ArrayLike], n_players: int) -> Floats:
    n_coalitions = 2**n_players
    for first in range(0, n_coalitions, _COALITIONS_PER_CALL):
        members = coalitions(first, min(first + _COALITIONS_PER_CALL, n_coalitions), n_players)
        answer = as_numbers("the game's payoffs", game(members))
        if first == 0:
            payoffs = allocate((n_coalitions, *answer.shape[1:2]), "Return fewer outputs.")
        if answer.shape != (len(members), *payoffs.shape[1:]):
            raise InputError(
                f"the game returned shape {answer.shape} for {len(members)} coalitions, but must "
                "return one payoff, or one row of payoffs, for each"
            )
        payoffs[first : first + len(members)] = answer
    return payoffs

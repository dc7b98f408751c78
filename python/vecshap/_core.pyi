import enum
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._data.encoding import Matrix

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int32]
# (n_threads or 0, a callback that takes the fraction done)
_Run = tuple[int, Callable[[float], None] | None]
# (banzhaf, each player's position, number of positions, targets, run)
_Request = tuple[bool, _Ints | None, int, _Floats | None, _Run]
# To check that values add up: (expected values, or None for a loss; the first row's number)
_Sums = tuple[_Floats | None, int] | None

MAX_ENUMERATED_PLAYERS: int

class Link(enum.Enum):
    # Only those that Python code names. The core has more.
    identity = ...
    least_squares = ...
    probabilities = ...
    logistic = ...
    softmax = ...
    signed_square = ...
    expm1 = ...

class Output(enum.Enum):
    raw = 0
    response = 1
    loss = 2

class Ensemble:
    metadata: bytes
    n_columns: int
    n_outputs: int
    n_trees: int
    n_leaves: int
    n_rounds: int
    has_covers: bool
    link: Link
    base_value: _Floats
    output_bound: float
    bytes_per_background_row: int
    def __init__(self, fields: dict[str, Any]) -> None: ...
    @staticmethod
    def from_bytes(content: bytes) -> Ensemble: ...
    @staticmethod
    def has_saved_signature(content: bytes) -> bool: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: bytes) -> None: ...
    def with_metadata(self, metadata: bytes) -> Ensemble: ...
    def first_rounds(self, n_rounds: int) -> Ensemble: ...
    def with_covers_from(self, rows: Matrix, weights: _Floats | None, run: _Run) -> Ensemble: ...
    def predict(self, rows: Matrix, run: _Run) -> _Floats: ...
    def code_counts(self) -> _Ints: ...
    def probe_rows(self, n_rows: int, n_codes: _Ints | None, with_nan: bool) -> _Floats: ...

class _Explainer:
    n_players: int
    n_outputs: int
    def __init__(
        self,
        ensemble: Ensemble,
        player_of_column: _Ints | None,
        background: Matrix | None,
        weights: _Floats | None,
        output: Output,
        chosen_outputs: _Ints | None,
        run: _Run,
    ) -> None: ...
    def leaf_scales(self, run: _Run) -> tuple[list[float], list[float]]:
        """For each raw output: the limit past which a leaf is outsized, and the others' bound."""
    def expected_value(self, targets: _Floats | None) -> list[float]: ...
    def values(self, rows: Matrix, out: _Floats, request: _Request, sums: _Sums) -> None: ...
    def interactions(self, rows: Matrix, out: _Floats, request: _Request, sums: _Sums) -> None: ...

class TreeExplainer(_Explainer):
    def pair_interactions(
        self, rows: Matrix, pairs: _Ints, out: _Floats, request: _Request
    ) -> None: ...
    def interacting_pairs(self, run: _Run) -> _Ints: ...

class TreeEnumerator(_Explainer):
    n_used_players: int

def read_ubjson(content: bytes) -> Any: ...
def check_enumerable(n_players: int) -> None: ...
def solve_games(
    payoffs: _Floats, n_players: int, interactions: bool, banzhaf: bool, run: _Run
) -> _Floats: ...
def build_info() -> dict[str, Any]: ...

"""Limits on the sizes that a small, hostile file could declare. docs/limits.md lists them."""

from vecshap._errors import ModelError

# The core has these as well, but would see a model only after its arrays had been filled.
MOST_OUTPUTS = 2**20
MOST_COLUMNS = 2**24
MOST_SET_BYTES = 2**28


def require_at_most(most: int, count: int, what: str) -> None:
    if count > most:
        raise ModelError(f"the model has {count:,} {what}, and the limit is {most:,}")


def require_room_for_sets(n_bytes: int) -> None:
    require_at_most(MOST_SET_BYTES, n_bytes, "bytes of category sets")

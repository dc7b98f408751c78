"""What the command tells its user, all on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def say(kind: str, message: str) -> None:
    """One line, whatever a file or a library put in the message."""
    line = "".join(char if char.isprintable() else " " for char in message)
    tqdm.write(f"vecshap: {kind}: {line}", file=sys.stderr)


def progress_bar(n_rows: int | None) -> Any:
    """It shows only in a terminal, and only after a second."""
    return tqdm(total=n_rows, unit="row", unit_scale=True, delay=1, leave=False, disable=None)


class RefusedCell(Exception):
    """Carries the reason for refusing a cell out to where its file and column are known."""

    def __init__(self, feature: int, row: int, reason: str) -> None:
        self.feature = feature
        self.row = row
        self.reason = reason

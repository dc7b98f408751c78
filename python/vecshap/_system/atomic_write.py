"""Writes files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vecshap._errors import InputError
from vecshap._system.paths import system_path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty file to fill, which takes the place of `path` only if the block succeeds."""
    target = Path(os.fsdecode(os.path.realpath(system_path(path))))
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {os.fspath(path)!r}: it is not a regular file")
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        partial.touch(exist_ok=False)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    try:
        if target.exists():
            shutil.copymode(target, partial)
        yield partial
        # Otherwise a power cut after the rename could leave the name with an empty file.
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)

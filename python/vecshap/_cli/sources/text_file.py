"""Opens a text file, which may be compressed, in its encoding."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from vecshap._errors import InputError
from vecshap._support.extras import require

_SAMPLE_BYTES = 2**22

# Unicode is recognised by its bytes. Telling code pages apart needs prose, which tables lack, so
# the commonest stands for them all.
CODE_PAGE = "cp1252"
_CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", CODE_PAGE)


def detected_encoding(path: str) -> str:
    with _opened(path, "rb") as file:
        found: str | None = require("chardet", "cli").detect(
            file.read(_SAMPLE_BYTES),
            max_bytes=_SAMPLE_BYTES,
            include_encodings=_CANDIDATES,
            no_match_encoding=None,
            compat_names=False,
        )["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)


@contextmanager
def open_text(path: str, encoding: str) -> Iterator[IO[str]]:
    """Decoding is strict, and line endings are left as they are."""
    try:
        with _opened(path, "rt", encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        seen = str(error)
        if isinstance(error, UnicodeDecodeError):
            seen = f"it holds {error.object[max(error.start - 20, 0) : error.end + 20]!r}"
        example = "utf-8" if encoding == CODE_PAGE else CODE_PAGE
        raise InputError(
            f"it is not in {encoding} ({seen}): name its encoding, as in --encoding {example}"
        ) from error


@contextmanager
def _opened(path: str, mode: str, **options: Any) -> Iterator[Any]:
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"it cannot be decompressed: {error}") from error

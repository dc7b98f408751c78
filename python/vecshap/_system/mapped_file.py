"""A temporary file that is written once, and then read in place."""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class MappedFile:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def content(self) -> mmap.mmap:
        """All that was written. It stays readable after the file is closed."""
        self.file.flush()
        self._content = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        return self._content

    def release_pages(self) -> None:
        """Stop holding in memory what has been read. It can still be read again."""
        self._content.madvise(mmap.MADV_DONTNEED)


@contextmanager
def mapped_file(folder: Path) -> Iterator[MappedFile]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield MappedFile(file)

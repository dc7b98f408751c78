"""Paths as the system takes them."""

import os

from vecshap._errors import InputError, InputTypeError

FilePath = str | os.PathLike[str]


def system_path(path: FilePath) -> bytes:
    try:
        encoded = os.fsencode(path)
    except TypeError as error:
        raise InputTypeError(f"a path is needed: {error}") from error
    except UnicodeEncodeError as error:
        raise InputError(f"the path {path!r:.200} cannot be encoded") from error
    if b"\0" in encoded:  # The system would cut the path there.
        raise InputError(f"the path {path!r:.200} holds a null character")
    return encoded

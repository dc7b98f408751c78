"""Reads Universal Binary JSON, the format of XGBoost's .ubj files.

Every value takes at least one byte and every length is checked against the bytes that are left, so
time and memory stay in proportion to the input, whatever it claims.
"""

from struct import Struct
from struct import error as StructError
from typing import Any

import numpy as np

from vecshap._errors import ModelError

_MAX_DEPTH = 64

_NUMBERS = {
    ord(marker): Struct(f">{code}") for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)
}
_LENGTHS = {marker: _NUMBERS[marker] for marker in b"iUIlL"}
_DTYPES = {marker: np.dtype(number.format) for marker, number in _NUMBERS.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_ARRAY, _ARRAY_END, _OBJECT, _OBJECT_END, _STRING, _TYPE, _COUNT = b"[]{}S$#"

# XGBoost writes every length as L and eight bytes.
_LONG = _NUMBERS[ord("L")]

_Field = tuple[bytes, str, np.dtype[Any] | None, int]
"""A string or typed array in an object: its bytes up to its length, its key, its type (None for
a string) and the size of an item."""
_NO_FIELD: _Field = (b"", "", None, 0)


def loads(content: bytes) -> Any:
    """Parse a document. Typed arrays become big-endian, read-only numpy views of `content`."""
    try:
        value, end = _Reader(content).value(0, 0)
    except (IndexError, StructError):
        raise ModelError(f"the UBJSON is truncated: it ends at byte {len(content)}") from None
    except UnicodeDecodeError as error:
        raise ModelError(f"the UBJSON is corrupt: {error.object[:40]!r} is not UTF-8") from None
    if end != len(content):
        raise _corrupt(end, "more bytes follow the end of the document")
    return value


def _corrupt(position: int, cause: str) -> ModelError:
    return ModelError(f"the UBJSON is corrupt at byte {position}: {cause}")


class _Reader:
    """Each method returns what is at `position`, and the position after it."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._next_field: dict[str | int, _Field] = {}
        """What last followed each key, or opened an object at each depth."""

    def value(self, position: int, depth: int) -> tuple[Any, int]:
        marker = self._content[position]
        if marker in (_ARRAY, _OBJECT):
            if depth == _MAX_DEPTH:
                raise _corrupt(position, f"it nests more than {_MAX_DEPTH} deep")
            read = self._array if marker == _ARRAY else self._object
            return read(position + 1, depth + 1)
        if marker == _STRING:
            return self._string(position + 1)
        if marker in _NUMBERS:
            number = _NUMBERS[marker]
            return number.unpack_from(self._content, position + 1)[0], position + 1 + number.size
        if marker in _CONSTANTS:
            return _CONSTANTS[marker], position + 1
        raise _corrupt(position, f"{chr(marker)!r} starts no value")

    def _length(self, position: int, item_size: int) -> tuple[int, int]:
        number = _LENGTHS.get(self._content[position])
        if number is None:
            raise _corrupt(position, f"{chr(self._content[position])!r} starts no length")
        (length,) = number.unpack_from(self._content, position + 1)
        start = position + 1 + number.size
        n_left = len(self._content) - start
        if not 0 <= length * item_size <= n_left:
            raise ModelError(
                f"the UBJSON is truncated or corrupt: byte {position} gives a length of {length}, "
                f"and {n_left} bytes are left"
            )
        return length, start

    def _string(self, position: int) -> tuple[str, int]:
        length, start = self._length(position, 1)
        return self._content[start : start + length].decode(), start + length

    def _array(self, position: int, depth: int) -> tuple[Any, int]:
        content = self._content
        if content[position] == _TYPE:
            dtype = _DTYPES.get(content[position + 1])
            if dtype is None or content[position + 2] != _COUNT:
                raise _corrupt(position, "a typed array must hold a stated count of numbers")
            count, start = self._length(position + 3, dtype.itemsize)
            return np.frombuffer(content, dtype, count, start), start + count * dtype.itemsize
        items = []
        if content[position] == _COUNT:
            count, position = self._length(position + 1, 1)
            for _ in range(count):
                item, position = self.value(position, depth)
                items.append(item)
            return items, position
        while content[position] != _ARRAY_END:
            item, position = self.value(position, depth)
            items.append(item)
        return items, position + 1

    def _object(self, position: int, depth: int) -> tuple[dict[str, Any], int]:
        content, next_field, size = self._content, self._next_field, len(self._content)
        fields: dict[str, Any] = {}
        previous: str | int = depth
        while content[position] != _OBJECT_END:
            # Every tree repeats the same fields, and expecting them nearly halves the time.
            head, key, dtype, item_size = next_field.get(previous, _NO_FIELD)
            if head and content.startswith(head, position):
                (count,) = _LONG.unpack_from(content, position + len(head))
                start = position + len(head) + _LONG.size
                end = start + count * item_size
                if start <= end <= size:
                    if dtype is None:
                        fields[key] = content[start:end].decode()
                    else:
                        fields[key] = np.frombuffer(content, dtype, count, start)
                    previous, position = key, end
                    continue
            key, start = self._string(position)
            value, end = self.value(start, depth)
            if content.startswith(b"SL", start):
                next_field[previous] = content[position : start + 2], key, None, 1
            elif isinstance(value, np.ndarray) and content.startswith(b"#L", start + 3):
                next_field[previous] = (
                    content[position : start + 5],
                    key,
                    value.dtype,
                    value.itemsize,
                )
            fields[key], previous, position = value, key, end
        return fields, position + 1

"""CatBoost's hash of a category: the low 32 bits of CityHash64 of its text.

CityHash is the design of Geoff Pike and Jyrki Alakuijala (Google, 2011). CatBoost uses its version
1.0, whose results differ from those of later versions. Here it runs on all texts of one length at
once, and sums and products wrap modulo 2**64.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import InputError

_Words = NDArray[np.uint64]

_K0 = np.uint64(0xC3A5C85C97CB3127)
_K1 = np.uint64(0xB492B66FBE98F273)
_K2 = np.uint64(0x9AE16A3B2F90404F)
_K3 = np.uint64(0xC949D7C7509E6557)
_MERGE = np.uint64(0x9DDFEA08EB382D69)

# Hashing even one text takes scores of array operations, and the same few labels recur.
_remembered: dict[bytes, int] = {}
_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 256


def catboost_hashes(labels: Sequence[object]) -> NDArray[np.uint32]:
    """Hash each label. Those that CatBoost rejects, such as NaN and 1.5, raise InputError."""
    encoded = [_label_bytes(label) for label in labels]
    known = list(map(_remembered.get, encoded))
    if None not in known:
        return np.array(known, dtype=np.uint32)
    hashes = _hash_all(encoded)
    if len(encoded) <= _MOST_REMEMBERED and max(map(len, encoded)) <= _LONGEST_REMEMBERED:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        _remembered.update(zip(encoded, hashes.tolist(), strict=True))
    return hashes


def _hash_all(encoded: list[bytes]) -> NDArray[np.uint32]:
    lengths = np.fromiter(map(len, encoded), dtype=np.intp, count=len(encoded))
    hashes = np.empty(len(encoded), dtype=np.uint32)
    order = np.argsort(lengths)
    for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        texts = _Texts([encoded[index] for index in group.tolist()])
        hashes[group] = _cityhash64(texts).astype(np.uint32)
    return hashes


def labels_with_hashes(hashes: NDArray[np.uint32]) -> list[bytes]:
    """Make up a label for each hash, since a model keeps no names to ask it about a category by.

    With its second word zero, the hash of a 16-byte text is a bijection of its first word.
    """
    inverse = np.uint64(pow(int(_MERGE), -1, 2**64))
    second = _rotate(np.full(len(hashes), 16, dtype=np.uint64), 16)
    inner = (_fold(hashes.astype(np.uint64) * inverse) * inverse) ^ second
    first = (_fold(inner) * inverse) ^ second
    return [word.to_bytes(16, "little") for word in first.tolist()]


def _is_whole_fraction(label: object) -> bool:
    from decimal import Decimal
    from fractions import Fraction

    return isinstance(label, Decimal | Fraction) and float(label).is_integer()


def _label_bytes(label: Any) -> bytes:
    if isinstance(label, str):
        return label.encode()
    if isinstance(label, bytes):
        return label
    if isinstance(label, int | np.integer | np.bool_) or _is_whole_fraction(label):
        return b"%d" % int(label)
    # Even 1.0 is refused, as by CatBoost: training may have seen either "1" or "1.0".
    raise InputError(
        f"CatBoost takes only text and integers as categories, not {label!r}: convert real "
        "numbers and missing values as they were converted for training"
    )


class _Texts:
    """Byte strings of one length."""

    def __init__(self, texts: list[bytes]) -> None:
        self.length = len(texts[0])
        self.lengths = np.full(len(texts), self.length, dtype=np.uint64)
        self._bytes = np.frombuffer(b"".join(texts), np.uint8).reshape(len(texts), self.length)

    def word(self, start: int, size: int = 8) -> _Words:
        """Each text's little-endian integer at a byte, counted from the end if negative."""
        start %= self.length
        return self._bytes[:, start : start + size].view(f"<u{size}")[:, 0].astype(np.uint64)


def _rotate(words: _Words, bits: int) -> _Words:
    return (words >> np.uint64(bits)) | (words << np.uint64(64 - bits))


def _fold(words: _Words) -> _Words:
    """Its own inverse."""
    return words ^ (words >> np.uint64(47))


def _merge(first: _Words, second: _Words) -> _Words:
    return _fold((second ^ _fold((first ^ second) * _MERGE)) * _MERGE) * _MERGE


def _cityhash64(texts: _Texts) -> _Words:
    if texts.length <= 16:
        return _hash_up_to_16(texts)
    if texts.length <= 32:
        return _hash_up_to_32(texts)
    if texts.length <= 64:
        return _hash_up_to_64(texts)
    return _hash_long(texts)


def _hash_up_to_16(texts: _Texts) -> _Words:
    if texts.length > 8:
        last = texts.word(-8)
        return _merge(texts.word(0), _rotate(last + texts.lengths, texts.length)) ^ last
    if texts.length >= 4:
        return _merge(texts.lengths + texts.word(0, 4) * np.uint64(8), texts.word(-4, 4))
    if texts.length > 0:
        front = texts.word(0, 1) + texts.word(texts.length // 2, 1) * np.uint64(256)
        back = texts.lengths + texts.word(-1, 1) * np.uint64(4)
        return _fold((front * _K2) ^ (back * _K3)) * _K2
    return np.full_like(texts.lengths, _K2)


def _hash_up_to_32(texts: _Texts) -> _Words:
    first, second, last = texts.word(0) * _K1, texts.word(8), texts.word(-8) * _K2
    return _merge(
        _rotate(first - second, 43) + _rotate(last, 30) + texts.word(-16) * _K0,
        first + _rotate(second ^ _K3, 20) - last + texts.lengths,
    )


def _hash_up_to_64(texts: _Texts) -> _Words:
    def digest(seed: _Words, start: int) -> tuple[_Words, _Words]:
        one, two, three, four = (texts.word(start + step) for step in (0, 8, 16, 24))
        opening = seed + one
        total = opening + two + three
        turns = _rotate(opening + four, 52) + _rotate(opening, 37) + _rotate(opening + two, 7)
        return total + four, turns + _rotate(total, 31)

    head_sum, head_mix = digest((texts.lengths + texts.word(-16)) * _K0, 0)
    tail_sum, tail_mix = digest(texts.word(16), -32)
    joined = _fold((head_sum + tail_mix) * _K2 + (tail_sum + head_mix) * _K0)
    return _fold(joined * _K0 + head_mix) * _K2


def _hash_long(texts: _Texts) -> _Words:
    def digest(start: int, seed: _Words, salt: _Words | np.uint64) -> tuple[_Words, _Words]:
        one, two, three, four = (texts.word(start + step) for step in (0, 8, 16, 24))
        opening = seed + one
        total = opening + two + three
        return total + four, _rotate(salt + opening + four, 21) + _rotate(total, 44) + opening

    y = texts.word(-16) ^ _K1
    head_sum, head_mix = digest(-64, texts.lengths, y)
    tail_sum, tail_mix = digest(-32, texts.lengths * _K1, _K0)
    z = (texts.word(-56) ^ _K0) + _fold(head_mix) * _K1
    x = _rotate(z + texts.word(0), 39) * _K1
    y = _rotate(y, 33) * _K1
    for block in range(0, texts.length - 64, 64):
        x, y, z = (
            _rotate(z ^ tail_sum, 33),
            (_rotate(y + head_mix + texts.word(block + 48), 42) * _K1) ^ head_sum,
            (_rotate(x + y + head_sum + texts.word(block + 16), 37) * _K1) ^ tail_mix,
        )
        head_sum, head_mix = digest(block, head_mix * _K1, z + tail_sum)
        tail_sum, tail_mix = digest(block + 32, x + tail_mix, y)
    return _merge(_merge(head_sum, tail_sum) + _fold(y) * _K1 + z, _merge(head_mix, tail_mix) + x)

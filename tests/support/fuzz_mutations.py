"""Seeded damage that keeps most of a format's structure, so that it gets past the first checks."""

import copy
import math
import re
import struct

EDGES = [2**bits + step for bits in (5, 8, 16, 20, 24, 27, 31, 32, 40, 63, 64) for step in (-1, 0)]
INTEGERS = [*range(-3, 9), *range(-3, 9), *EDGES, *(-edge for edge in EDGES[::3]), 10**400]
REALS = [0.5, -0.0, 1e-320, 1e-40, 1e30, 1e39, 1e289, -1e308, math.inf, -math.inf, math.nan]
TEXTS = ["", " ", "x", "c", "f0", "é", "\0", "\ud800", "[]", "{}", "null", "[" * 20_000]
OTHERS = [None, True, False, [], {}, [[]], [0], [[0, 1]], [None], ["x"], [{}], {"x": 1}]


def _places(value):
    if isinstance(value, dict):
        return list(value)
    return range(len(value)) if isinstance(value, list) else ()


def _pick(random, root):
    """A container and a key in it. Walking down gives a lone field the odds of a long array."""
    parent, key = root, 0
    while (places := _places(parent[key])) and random.random() < 0.88:
        parent, key = parent[key], random.choice(places)
    return parent, key


def _like(random, value):
    """Another value of the same type. Formats also keep numbers as text."""
    if isinstance(value, str):
        numbers = list(re.finditer(r"-?\d[\d.eE+-]*", value))
        if not numbers or random.random() < 0.2:
            return random.choice([*TEXTS, value[:-1], value * 2])
        at = random.choice(numbers)
        number = _like(random, int(at[0]) if re.fullmatch(r"-?\d+", at[0]) else 0.5)
        return f"{value[: at.start()]}{number}{value[at.end() :]}"
    if isinstance(value, float):
        return random.choice([*REALS, -value, 0.0])
    if isinstance(value, int):
        return random.choice([*INTEGERS, *[value + 1, value - 1] * 8])
    if isinstance(value, list) and value:
        first, last = _like(random, value[0]), value[-1]
        choices = [[], value[1:], value[:-1], [*value, last], value[::-1], [first] * len(value)]
        return random.choice([*choices, [last] * len(value), [[each] for each in value]])
    return random.choice(OTHERS)


def _n_changes(random):
    return random.choice([1, 1, 1, 2, 2, 3, 5])


def damaged_document(random, document, extras=()):
    """For nested lists and dictionaries. `extras` are values that the format's caller can pass."""
    root = [copy.deepcopy(document)]
    for _ in range(_n_changes(random)):
        parent, key = _pick(random, root)
        lot = random.random()
        if lot < 0.6:
            value = _like(random, parent[key])
        elif lot < 0.8:
            value = random.choice(random.choice([INTEGERS, REALS, TEXTS, OTHERS, extras or OTHERS]))
        elif lot < 0.9 or parent is root:
            other, other_key = _pick(random, root)
            value = other[other_key]
        else:
            del parent[key]
            continue
        parent[key] = copy.deepcopy(value)
    return root[0]


def damaged_lines(random, text):
    lines = text.split("\n")
    for _ in range(_n_changes(random)):
        at, lot = random.randrange(len(lines)), random.random()
        if lot < 0.7:
            lines[at] = _like(random, lines[at])
        elif lot < 0.85:
            words = re.split(r"([ =,:<\[\]{}])", lines[at])
            words[random.randrange(len(words))] = random.choice([*TEXTS, *words])
            lines[at] = "".join(words)
        else:
            lines[at : at + 1] = random.choice([[""], [lines[at]] * 2, [random.choice(lines)]])
    return "\n".join(lines)


def damaged_bytes(random, content):
    """Mostly whole aligned numbers, which in a binary format are its sizes and offsets."""
    result = bytearray(content)
    for _ in range(_n_changes(random)):
        size = random.choice([1, 2, 4, 4, 4, 8])
        at = random.randrange(len(content)) // size * size
        old = int.from_bytes(result[at : at + size], "little")
        near = [old + step for step in (-8, -4, -1, 1, 4, 8)]
        number = random.choice(random.choice([INTEGERS, near, [random.getrandbits(64)]]))
        result[at : at + size] = (number % 256**size).to_bytes(size, "little")
    return bytes(result[: random.randrange(len(result))] if random.random() < 0.03 else result)


def as_ubjson(value):
    """As XGBoost writes it, with a list of like numbers as a typed array."""

    def counted(size):
        return b"L" + struct.pack(">q", size)

    def text(string):
        encoded = string.encode(errors="surrogatepass")
        return counted(len(encoded)) + encoded

    def packed(numbers):
        if type(numbers[0]) is float:
            return b"D", struct.pack(f">{len(numbers)}d", *numbers)
        return b"L", b"".join((number % 2**64).to_bytes(8) for number in numbers)

    if isinstance(value, dict):
        return b"{" + b"".join(text(key) + as_ubjson(each) for key, each in value.items()) + b"}"
    if isinstance(value, list):
        if set(map(type, value)) in ({int}, {float}):
            marker, items = packed(value)
            return b"[$" + marker + b"#" + counted(len(value)) + items
        return b"[#" + counted(len(value)) + b"".join(map(as_ubjson, value))
    if isinstance(value, str):
        return b"S" + text(value)
    if value is None or isinstance(value, bool):
        return {None: b"Z", True: b"T", False: b"F"}[value]
    return b"".join(packed([value]))

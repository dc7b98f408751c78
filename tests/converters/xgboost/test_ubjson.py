import json
import struct
import tracemalloc

import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st

from vecshap import ModelError
from vecshap._core import read_ubjson as loads


def length(number):
    return b"L" + struct.pack(">q", number)


@pytest.fixture(scope="module")
def booster():
    X = np.random.default_rng(0).normal(size=(40, 2))
    return xgb.train({"max_depth": 2}, xgb.DMatrix(X, X[:, 0], feature_names=["größe", "b"]), 1)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"Z", None),
        (b"[TF]", [True, False]),
        (b"i\xff", -1),
        (b"U\xff", 255),
        (b"I\x01\x00", 256),
        (b"l\xff\xff\xff\xfe", -2),
        (length(2**40), 2**40),
        (b"d\x3f\xc0\x00\x00", 1.5),
        (b"D" + struct.pack(">d", 0.1), 0.1),
        (b"SU\x02\xc3\xa9", "é"),
        (b"[#i\x02i\x01[]", [1, []]),
        (b"{i\x01a{}i\x00Z}", {"a": {}, "": None}),
    ],
)
def test_values(content, expected):
    assert loads(content) == expected


@pytest.mark.parametrize(
    ("marker", "dtype"),
    list(zip("iUIlLdD", [">i1", ">u1", ">i2", ">i4", ">i8", ">f4", ">f8"], strict=True)),
)
@pytest.mark.parametrize("count", [0, 3])
def test_typed_arrays(marker, dtype, count):
    numbers = np.array([1, -2, 100][:count]).astype(dtype)
    array = loads(f"[${marker}#".encode() + length(count) + numbers.tobytes())
    np.testing.assert_array_equal(array, numbers, strict=True)


def test_a_typed_array_keeps_its_content_alive_and_unchanged():
    array = loads(b"[$U#" + length(2) + bytes([8, 9]))
    assert (array.tolist(), array.flags.writeable) == ([8, 9], False)


def assert_same_document(binary, text):
    if isinstance(text, dict):
        assert binary.keys() == text.keys()
        for key in text:
            assert_same_document(binary[key], text[key])
    elif isinstance(binary, np.ndarray):
        np.testing.assert_array_equal(binary, np.array(text, dtype=binary.dtype))
    elif isinstance(text, list):
        for pair in zip(binary, text, strict=True):
            assert_same_document(*pair)
    else:
        assert binary == text


def test_reads_what_xgboost_writes_as_json(booster):
    assert_same_document(
        loads(bytes(booster.save_raw("ubj"))), json.loads(booster.save_raw("json"))
    )


def test_every_truncation_is_refused(booster):
    content = bytes(booster.save_raw("ubj"))
    for end in range(len(content)):
        with pytest.raises(ModelError, match="truncated"):
            loads(content[:end])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[$d#" + length(2**62), f"length of {2**62}"),
        (b"[#" + length(2**40), f"length of {2**40}"),
        (b"[$U#" + length(-1) + b"abc", "length of -1"),
        (b"{" + length(-9) + b"Z}", "length of -9"),
        (b"[$Z#" + length(2**40), "typed array"),
        (b"[$di\x01]", "typed array"),
        (b"[" * 100_000, "nests more than"),
        (b"Sd\x00\x00\x00\x00", "byte 1: 'd' starts no length"),
        (b"[?]", "byte 1: '.' starts no value"),
        (b"[\xff]", "byte 1: 'ÿ' starts no value"),
        (b"Si\x01\xff", "not UTF-8"),
        (b"ZZ", "byte 1: more bytes follow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_refused_in_little_memory(content, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ModelError, match=cause):
            loads(content)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(list(b"[]{}$#SZiULd\x00\x01\x02\xff")), max_size=24).map(bytes))
def test_any_bytes_are_a_whole_document_or_a_model_error(content):
    try:
        loads(content)
    except ModelError:
        return
    with pytest.raises(ModelError):
        loads(content[:-1])

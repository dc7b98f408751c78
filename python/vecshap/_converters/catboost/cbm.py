"""Reads CatBoost's binary form of a model: FlatBuffers, laid out by CatBoost's model.fbs.

Live models are read through it. It is far quicker to make than their JSON, and unlike the JSON it
holds every CTR table.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vecshap._converters.catboost.ctr import (
    CTR_TYPES,
    EMPTY_KEY,
    FREQUENCY_TYPES,
    MEAN_TYPES,
    Ctr,
    CtrTable,
    Projection,
)
from vecshap._converters.catboost.model import (
    NAN_TREATMENTS,
    Feature,
    StoredModel,
    numeric_feature,
    unsupported_features,
)
from vecshap._converters.catboost.outputs import class_params_of, loss_of
from vecshap._converters.catboost.trees import Nodes, stepped_nodes, symmetric_nodes
from vecshap._errors import UnsupportedModelError

_FORMAT_VERSION = "FlabuffersModel_v1"  # CatBoost's spelling.

# The fields of each kind of record, in the order of the schema.
_CORE = "version trees metadata parts"
_PAIR = "key value"
_TREES = (
    "n_outputs splits sizes starts categorical numeric one_hot ctrs values weights steps leaves "
    "text estimated scale bias biases packed_splits embedding"
)
_NUMERIC = "has_nans index position borders name nan_treatment"
_CATEGORICAL = "index position name is_used"
_ONE_HOT = "index values labels"
_CTR_FEATURE = "ctr borders"
_CTR = "base target_class prior_numerator prior_denominator shift scale"
_CTR_BASE = "projection type target"
_PROJECTION = "categorical borders matches"
_CTR_TABLE = "base slots counts denominator n_classes"

_TableName = tuple[str, Projection, int]


class _Buffer:
    """One FlatBuffer, with a budget of bytes to read. Records may point to the same data, so a
    small corrupt file could otherwise take unbounded time and memory."""

    def __init__(self, content: memoryview) -> None:
        self.content = content
        self._budget = 64 * len(content)

    def note_read(self, n_bytes: int) -> None:
        self._budget -= n_bytes
        if self._budget < 0:
            raise ValueError("its records point to the same data over and over")


class _Record:
    """A FlatBuffers table. It begins with the offset of its vtable, which locates its fields."""

    def __init__(self, buffer: _Buffer, pointer: int, fields: str) -> None:
        self._buffer, self._content = buffer, buffer.content
        start = self._follow(pointer)
        vtable = start - self._read("i", start)
        size = self._read("H", vtable)
        offsets = struct.unpack_from(f"<{size // 2}H", self._content, vtable)[2:]
        buffer.note_read(4 + size)
        if any(offsets[len(fields.split()) :]):
            raise UnsupportedModelError(
                "the CatBoost model has fields that are unknown here, so it is corrupt or from a "
                "newer release"
            )
        self._offsets = {
            name: start + offset
            for name, offset in zip(fields.split(), offsets, strict=False)
            if offset
        }

    def _read(self, code: str, offset: int) -> Any:
        return struct.unpack_from("<" + code, self._content, offset)[0]

    def _follow(self, pointer: int) -> int:
        return pointer + int(self._read("I", pointer))

    def _span(self, field: str) -> tuple[int, int]:
        """Where a vector's items start, and their number."""
        if field not in self._offsets:
            return 0, 0
        start = self._follow(self._offsets[field])
        return start + 4, self._read("I", start)

    def number(self, field: str, code: str, default: float = 0) -> Any:
        return self._read(code, self._offsets[field]) if field in self._offsets else default

    def array(self, field: str, dtype: DTypeLike) -> NDArray[Any]:
        start, count = self._span(field)
        items = np.frombuffer(self._content, dtype, count, start)
        self._buffer.note_read(items.nbytes)
        return items

    def blob(self, field: str) -> bytes:
        return self.array(field, np.uint8).tobytes()

    def record(self, field: str, fields: str) -> "_Record":
        return _Record(self._buffer, self._offsets[field], fields)

    def records(self, field: str, fields: str) -> Iterator["_Record"]:
        start, count = self._span(field)
        return (_Record(self._buffer, start + 4 * index, fields) for index in range(count))


class _Stream:
    """The .cbm file: a sequence of FlatBuffers, each preceded by its size."""

    def __init__(self, content: bytes) -> None:
        self._content = memoryview(content)
        self._offset = len(b"CBM1")

    def _take(self, count: int) -> memoryview:
        start, self._offset = self._offset, self._offset + count
        if self._offset > len(self._content):
            raise ValueError(f"it ends after {len(self._content)} bytes of at least {self._offset}")
        return self._content[start : self._offset]

    def size(self) -> int:
        size = int.from_bytes(self._take(4), "little")
        return int.from_bytes(self._take(8), "little") if size == 2**32 - 1 else size

    def record(self, fields: str) -> _Record:
        return _Record(_Buffer(self._take(self.size())), 0, fields)


def read_cbm(content: bytes) -> StoredModel:
    try:
        return _read_model(_Stream(content))
    except struct.error as error:
        raise ValueError("an offset in it points past its end") from error


def _read_model(stream: _Stream) -> StoredModel:
    core = stream.record(_CORE)
    if (version := core.blob("version").decode()) != _FORMAT_VERSION:
        raise UnsupportedModelError(f"unknown version of CatBoost's format: {version!r}")
    trees = core.record("trees", _TREES)
    for kind in ("text", "embedding", "estimated"):
        if len(trees.array(kind, "<u4")):
            raise unsupported_features(kind)
    metadata = {
        pair.blob("key").decode(): pair.blob("value") for pair in core.records("metadata", _PAIR)
    }
    n_tables = stream.size() if len(core.array("parts", "<u4")) else 0
    tables = dict(_table(stream.record(_CTR_TABLE)) for _ in range(n_tables))
    return StoredModel(
        numeric={
            entry.number("index", "i", -1): numeric_feature(
                entry.number("position", "i", -1),
                entry.blob("name").decode(),
                entry.array("borders", "<f4"),
                bool(entry.number("has_nans", "B")),
                _name_of(entry.number("nan_treatment", "B"), NAN_TREATMENTS),
            )
            for entry in trees.records("numeric", _NUMERIC)
        },
        categorical={
            entry.number("index", "i", -1): Feature(
                entry.number("position", "i", -1), entry.blob("name").decode()
            )
            for entry in trees.records("categorical", _CATEGORICAL)
        },
        one_hot={
            entry.number("index", "i", -1): entry.array("values", "<u4")
            for entry in trees.records("one_hot", _ONE_HOT)
        },
        ctrs=[_ctr(entry, tables) for entry in trees.records("ctrs", _CTR_FEATURE)],
        nodes=_nodes(trees),
        scale=trees.number("scale", "d", 1.0),
        bias=trees.array("biases", "<f8").tolist() or [trees.number("bias", "d")],
        loss=loss_of(metadata),
        class_params=class_params_of(metadata),
    )


def _name_of(number: int, names: tuple[str, ...]) -> str:
    return names[number] if number < len(names) else f"number {number}"


def _nodes(trees: _Record) -> Nodes:
    n_outputs = trees.number("n_outputs", "i")
    sizes = trees.array("sizes", "<u4").astype(np.int64)
    splits = trees.array("splits", "<i4").astype(np.int64)
    if not np.array_equal(trees.array("starts", "<i4"), np.cumsum(sizes) - sizes):
        raise ValueError("the sizes of its trees do not fit where they start")
    values = trees.array("values", "<f8").reshape(-1, n_outputs)
    weights = trees.array("weights", "<f8")
    steps = trees.array("steps", "(2,)<u2").astype(np.int64)
    if not len(steps):
        return symmetric_nodes(sizes, splits, values, weights)
    leaves = trees.array("leaves", "<u4").astype(np.int64) // n_outputs
    return stepped_nodes(sizes, steps, splits, leaves, values, weights)


def _table_name(owner: _Record) -> _TableName:
    base = owner.record("base", _CTR_BASE)
    parts = base.record("projection", _PROJECTION)
    projection = Projection(
        tuple(parts.array("categorical", "<i4").tolist()),
        tuple(parts.array("borders", "<i4,<f4").tolist()),
        tuple(parts.array("matches", "<i4,<u4").tolist()),
    )
    return _name_of(base.number("type", "B"), CTR_TYPES), projection, base.number("target", "i")


def _table(stored: _Record) -> tuple[_TableName, CtrTable]:
    ctr_type, projection, _ = name = _table_name(stored)
    slots = stored.array("slots", np.uint8).view([("key", "<u8"), ("row", "<u4")])
    slots = slots[slots["key"] != EMPTY_KEY]
    words = stored.array("counts", np.uint8).view("<i4")
    counts: NDArray[Any]
    if ctr_type in MEAN_TYPES:
        counts = np.column_stack([words[::2].view("<f4"), words[1::2]])
    else:
        width = 1 if ctr_type in FREQUENCY_TYPES else stored.number("n_classes", "i")
        counts = words.reshape(-1, width)
    if len(slots) > len(counts):
        raise ValueError(f"a CTR table has {len(slots)} keys but {len(counts)} rows of counts")
    denominator = stored.number("denominator", "i")
    return name, CtrTable(ctr_type, projection, slots["key"], counts[slots["row"]], denominator)


def _ctr(feature: _Record, tables: Mapping[_TableName, CtrTable]) -> Ctr:
    ctr = feature.record("ctr", _CTR)
    return Ctr(
        table=tables[_table_name(ctr)],
        target_class=ctr.number("target_class", "i"),
        prior_numerator=ctr.number("prior_numerator", "f"),
        prior_denominator=ctr.number("prior_denominator", "f", 1.0),
        shift=ctr.number("shift", "f"),
        scale=ctr.number("scale", "f", 1.0),
        borders=feature.array("borders", "<f4").copy(),
    )

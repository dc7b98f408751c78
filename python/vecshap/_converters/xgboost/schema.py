"""Reads the features of an XGBoost model document: their names and their categories."""

from itertools import pairwise
from typing import Any

import numpy as np

from vecshap._converters.xgboost.objectives import Version
from vecshap._converters.xgboost.trees import Nodes, make_schema
from vecshap._data.schema import Categories, CutLabels, Label, Schema
from vecshap._errors import ModelError, UnsupportedModelError

# By XGBoost's type number. UBJSON stores the unsigned ones as signed numbers of the same width.
_INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))

_BYTE_OFFSETS_SINCE = (3, 4)


def read_schema(
    learner: dict[str, Any], model: dict[str, Any], nodes: Nodes, version: Version
) -> Schema:
    n_features = int(learner["learner_model_param"]["num_feature"])
    names, types = learner["feature_names"], learner["feature_types"]
    encodings = model["cats"]["enc"] if "cats" in model else []
    for field, entries in {"names": names, "types": types, "encodings": encodings}.items():
        if len(entries) not in (0, n_features):
            raise ModelError(f"the model has {n_features} features but {len(entries)} {field}")
    categories, cut_labels = {}, {}
    for feature, encoding in enumerate(encodings):
        labels = _read_labels(feature, encoding, version)
        if isinstance(labels, CutLabels):
            cut_labels[feature] = labels
        elif labels:
            categories[feature] = Categories(labels, lookup="labelled", unknown="error")
    categorical = {feature for feature, kind in enumerate(types) if kind == "c"}
    categorical.update(cut_labels, nodes.column[nodes.set_nodes].tolist())
    return make_schema(
        n_features=n_features,
        names=tuple(names) or None,
        categories=categories,
        uses_frame_codes=tuple(sorted(categorical - categories.keys())),
        cut_labels=cut_labels,
    )


def _read_labels(
    feature: int, encoding: dict[str, Any], version: Version
) -> tuple[Label, ...] | CutLabels:
    if "offsets" not in encoding:
        if encoding["type"] not in _INTEGER_TYPES:
            raise UnsupportedModelError(
                f"feature {feature} has categories of the unknown type {encoding['type']}"
            )
        values = np.asarray(encoding["values"], np.int64).astype(_INTEGER_TYPES[encoding["type"]])
        return tuple(values.tolist())
    if len(encoding["offsets"]) == 0:
        return ()
    offsets = np.asarray(encoding["offsets"], np.int64)
    stored = encoding["utf8_bytes" if "utf8_bytes" in encoding else "values"]
    text = np.asarray(stored, np.int64).astype(np.uint8).tobytes()
    lengths = np.diff(offsets)
    if offsets[0] != 0 or offsets[-1] != len(text) or (offsets[1:] < offsets[:-1]).any():
        raise ModelError(f"the category names of feature {feature} are corrupt")
    # Earlier releases counted characters instead of bytes, which shifts and truncates non-ASCII
    # names. The damaged text may still decode, and a later release saves it unchanged.
    if text.isascii() or version >= _BYTE_OFFSETS_SINCE:
        pieces = [text[start:stop] for start, stop in pairwise(offsets.tolist())]
        labels = tuple(piece.decode(errors="ignore") for piece in pieces)
        if "".join(labels).encode() == text and len(set(labels)) == len(labels):
            return labels
    return CutLabels(lengths=tuple(lengths.tolist()), start=text.decode(errors="ignore"))

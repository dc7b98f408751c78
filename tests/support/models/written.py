"""Model files written field by field, in shapes that no library would train."""

import json
import struct

import numpy as np

from support.fuzz_mutations import as_ubjson
from vecshap import TreeEnsemble

DUMP_FACTS = {"objective": "reg:squarederror", "base_score": 0, "n_outputs": 1, "features": 3}


def chain(n_splits, n_columns=3):
    """Split i is node 2 i. Below i + 0.5 a row ends in the next node, a leaf worth i % 7."""
    nodes = np.arange(2 * n_splits + 1)
    is_split = (nodes % 2 == 0) & (nodes < 2 * n_splits)
    return {
        "left": np.where(is_split, nodes + 1, -1),
        "right": np.where(is_split, nodes + 2, -1),
        "column": nodes // 2 % n_columns,
        "threshold": nodes // 2 + 0.5,
        "cover": np.where(is_split, n_splits + 1 - nodes // 2, 1),
        "value": (nodes // 2 % 7).astype(float),
    }


def from_arrays(tree, n_columns=3, **fields):
    whole = {"n_columns": n_columns, "base_value": [0], "tree_offsets": [0, len(tree["left"])]}
    return TreeEnsemble.from_arrays(**whole | tree | fields)


def xgboost_tree(tree, **fields):
    size = len(tree["left"])
    return {
        "tree_param": {"num_nodes": str(size), "size_leaf_vector": "1"},
        "left_children": tree["left"].tolist(),
        "right_children": tree["right"].tolist(),
        "split_indices": tree["column"].tolist(),
        "split_conditions": np.where(tree["left"] < 0, tree["value"], tree["threshold"]).tolist(),
        "sum_hessian": tree["cover"].tolist(),
        **{key: [0] * size for key in ("split_type", "default_left")},
        **{f"categories{suffix}": [] for suffix in ("", "_nodes", "_segments", "_sizes")},
    } | fields


def xgboost_document(trees, tree_info=None, iteration_indptr=None, **parameters):
    model = {
        "gbtree_model_param": {"num_trees": str(len(trees))},
        "trees": trees,
        "tree_info": tree_info or [0] * len(trees),
        "iteration_indptr": iteration_indptr or [0, len(trees)],
    }
    usual = {"num_class": "0", "num_target": "1", "num_feature": "3", "base_score": "0"}
    learner = {
        "attributes": {},
        "feature_names": [],
        "feature_types": [],
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": usual | parameters,
        "objective": {"name": "reg:squarederror"},
    }
    return {"learner": learner, "version": [3, 0, 0]}


def lightgbm_text(tree, **fields):
    is_split = tree["left"] >= 0
    number = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split))
    lines = {
        "num_leaves": [(~is_split).sum()],
        "split_feature": tree["column"][is_split],
        "threshold": tree["threshold"][is_split],
        "decision_type": [0] * is_split.sum(),
        "left_child": number[tree["left"][is_split]],
        "right_child": number[tree["right"][is_split]],
        "leaf_value": tree["value"][~is_split],
        "leaf_count": tree["cover"][~is_split],
        "internal_count": tree["cover"][is_split],
    } | fields
    body = "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in lines.items())
    return (
        "tree\nversion=v4\nnum_tree_per_iteration=1\nmax_feature_idx=2\nfeature_names=a b c\n"
        f"feature_infos=none none none\n\nTree=0\n{body}\nend of trees\n\npandas_categorical:null\n"
    )


def _rows_of(tree):
    return enumerate(zip(*(values.tolist() for values in tree.values()), strict=True))


def text_dump(tree):
    return "".join(
        f"{node}:leaf={value},cover={cover}\n"
        if yes < 0
        else f"{node}:[f{column}<{threshold}] yes={yes},no={no},missing={no},cover={cover}\n"
        for node, (yes, no, column, threshold, cover, value) in _rows_of(tree)
    )


def json_dump(chain):
    nodes = [
        f'{{"nodeid":{node},"cover":{cover},"leaf":{value}}},'
        if yes < 0
        else f'{{"nodeid":{node},"cover":{cover},"split":"f{column}","split_condition":{threshold},'
        f'"yes":{yes},"no":{no},"missing":{no},"children":['
        for node, (yes, no, column, threshold, cover, value) in _rows_of(chain)
    ]
    return "".join(nodes)[:-1] + "]}" * (len(nodes) // 2)


def catboost_json(chain, position=2):
    features = [
        {
            "feature_index": column,
            "flat_feature_index": place,
            "borders": chain["threshold"][::2].tolist(),
            "has_nans": False,
            "nan_value_treatment": "AsIs",
        }
        for column, place in enumerate([0, 1, position])
    ]
    n_borders = len(features[0]["borders"])
    nodes = [
        f'{{"value":{value},"weight":{cover}}},"right":'
        if left < 0
        else f'{{"split":{{"split_type":"FloatFeature",'
        f'"split_index":{column * n_borders + node // 2}}},"left":'
        for node, (left, _, column, _, cover, value) in _rows_of(chain)
    ]
    tree = "".join(nodes).removesuffix(',"right":') + "}" * (len(nodes) // 2)
    return f'{{"features_info":{json.dumps({"float_features": features})},"trees":[{tree}]}}'


def cbm_of_one_entry_repeated(n_repeats, n_bytes):
    """A FlatBuffer whose metadata lists the same long value over and over."""
    version = b"FlabuffersModel_v1\0\0"
    vector = 60
    pair = vector + 4 + 4 * n_repeats + 8
    parts = [
        struct.pack("<I5H2x", 16, 10, 16, 4, 8, 12),  # The root's place, and its layout.
        struct.pack("<iIII", 12, 36 - 20, 32 - 24, vector - 28),
        struct.pack("<i", 32 - 14),  # No trees: their layout is the padding above, of size 0.
        struct.pack("<I", len(version) - 2) + version,
        struct.pack("<I", n_repeats),
        (pair - vector - 4 - 4 * np.arange(n_repeats)).astype("<u4").tobytes(),
        struct.pack("<4HiII", 8, 8, 0, 4, 8, 4, n_bytes) + bytes(n_bytes),
    ]
    return b"CBM1" + struct.pack("<I", sum(map(len, parts))) + b"".join(parts)


def load(path, content):
    if isinstance(content, dict):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return TreeEnsemble.from_model(path)


def load_dump(text, **facts):
    return TreeEnsemble.from_xgboost_dump([text], **DUMP_FACTS | facts)


READERS = {
    "arrays": lambda tree, path: from_arrays(tree),
    "xgboost json": lambda tree, path: load(path, xgboost_document([xgboost_tree(tree)])),
    "ubjson": lambda tree, path: load(path, as_ubjson(xgboost_document([xgboost_tree(tree)]))),
    "lightgbm": lambda tree, path: load(path, lightgbm_text(tree)),
    "text dump": lambda tree, path: load_dump(text_dump(tree)),
    "json dump": lambda tree, path: load_dump(json_dump(tree)),
    "catboost json": lambda tree, path: load(path, catboost_json(tree)),
}

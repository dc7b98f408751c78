"""Damage that would otherwise load, and fail only in a later call."""

import json

import pytest

from support.fuzz_targets import TWO_TREES, metadata_of, with_metadata
from support.models.catboost import fit_combinations
from support.models.written import DUMP_FACTS, load, xgboost_document
from support.paths import FIXTURES
from vecshap import InputError, InputTypeError, ModelError, TreeEnsemble

SAVED = (FIXTURES / "format_1" / "lightgbm.vecshap").read_bytes()
NESTED = {"values": [[1]], "lookup": "all", "unknown": "error"}


@pytest.mark.parametrize(
    ("part", "changes", "cause"),
    [
        ("labels", {"output_names": True}, "outputs, but the output names True"),
        ("labels", {"classes": list(range(9))}, r"outputs, but the classes \[0, 1"),
        ("labels", {"units": 3}, "units must be text"),
        ("labels", {"units": "\ud800"}, "units must be text"),
        ("schema", {"categories": {"0": NESTED}}, "categories must be single values"),
        ("schema", {"uses_frame_codes": [0.5]}, "feature 0.5 is categorical"),
        ("schema", {"cut_labels": {"0": {"lengths": [], "start": 1}}}, "names must be text"),
    ],
)
def test_saved_metadata_behind_a_correct_checksum(part, changes, cause, tmp_path):
    metadata = metadata_of(SAVED)
    metadata[part] |= changes
    with pytest.raises(ModelError, match=rf"damaged: .*{cause}"):
        load(tmp_path / "damaged", with_metadata(SAVED, json.dumps(metadata).encode()))


def test_feature_names_that_are_not_text(tmp_path):
    document = xgboost_document([])
    document["learner"]["feature_names"] = ["a", None, "c"]
    with pytest.raises(ModelError, match="feature names must be text"):
        load(tmp_path / "model", document)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"target_border_idx": 7}, "reads count 7 of 2"), ({"elements": []}, "no category column")],
)
def test_a_combination_that_could_not_be_looked_up(changes, cause, tmp_path):
    path = tmp_path / "model"
    fit_combinations(iterations=4, learning_rate=1).save_model(path, format="json")
    document = json.loads(path.read_bytes())
    for ctr in document["features_info"]["ctrs"]:
        ctr.update(changes)
    path.write_text(json.dumps(document))
    with pytest.raises(ModelError, match=cause):
        TreeEnsemble.from_model(path, combinations="share")


def test_unknown_and_absent_arrays_are_named():
    with pytest.raises(InputTypeError, match="no field 'weights'"):
        TreeEnsemble.from_arrays(**TWO_TREES, weights=[1])
    with pytest.raises(InputTypeError, match="needs base_value, tree_offsets"):
        TreeEnsemble.from_arrays(n_columns=1)


@pytest.mark.parametrize(
    ("path", "error", "cause"),
    [
        ("a\0b", InputError, "null character"),
        ("\ud800", InputError, "cannot be encoded"),
        (3, InputTypeError, "a path is needed"),
        (FIXTURES, ModelError, "Is a directory"),
    ],
    ids=["null", "surrogate", "number", "folder"],
)
def test_paths_that_cannot_be_read(path, error, cause):
    with pytest.raises(error, match=cause):
        TreeEnsemble.load(path)


def test_an_absent_dump_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"absent.*No such file"):
        TreeEnsemble.from_xgboost_dump(tmp_path / "absent", **DUMP_FACTS)

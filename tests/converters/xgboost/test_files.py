"""Saved XGBoost models: those of each release, and damaged ones."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import vecshap
from support import paths
from support.checks import assert_explains
from support.models.xgboost import (
    TOLERANCE,
    assert_close,
    boundary_rows,
    margin,
    model_of,
    numeric_data,
    reverse_categories,
    total,
    train,
)
from vecshap import TreeEnsemble, TreeExplainer
from vecshap._converters.xgboost.booster import convert_ubjson

FIXTURES = paths.FIXTURES / "xgboost"
RELEASES = ["1.7.6", "2.1.4", "3.1.3", "3.2.0", "3.3.0", "3.4.1", "3.5.0"]
CATEGORIES = "dart_categories.json"


def load_expected(release, name):
    expected = json.loads((FIXTURES / release / "expected.json").read_text())
    return np.array(expected["rows"]), np.array(expected["margins"][name])


def load_frame(release):
    """Those of the stored rows that hold sound codes, with their labels."""
    labels = json.loads((FIXTURES / release / "expected.json").read_text())["labels"]
    rows, margins = load_expected(release, CATEGORIES)
    frame = pd.DataFrame(rows[:16], columns=["a", "b", *labels])
    for name in labels:
        frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), labels[name])
    return frame, margins[:16]


def edited(tmp_path, edit, release="3.5.0"):
    document = json.loads((FIXTURES / release / CATEGORIES).read_text())
    edit(document)
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["stopped.json", CATEGORIES, "forest.ubj"])
def test_files_of_each_release(release, name):
    rows, margins = load_expected(release, name)
    # Only 1.7 stores the wrapper's sentinel.
    missing = -999 if name == "stopped.json" and release != "1.7.6" else None
    ensemble = TreeEnsemble.from_model(FIXTURES / release / name, codes=True, missing=missing)
    assert_explains(ensemble, rows, margins, tolerance=TOLERANCE)


@pytest.mark.parametrize("name", ["stopped.json", "dart.json", "forest.ubj"])
def test_files_of_the_oldest_release(name):
    rows, margins = load_expected("1.6.0", name)
    assert_explains(FIXTURES / "1.6.0" / name, rows, margins, tolerance=TOLERANCE)


@pytest.mark.parametrize("start", [b"", b"binf\0", b"[", b"{", b" ", b"\x80"])
def test_the_old_binary_format_is_named_whatever_its_base_score(start, tmp_path):
    content = (FIXTURES / "binary-0.90.model").read_bytes()
    (tmp_path / "old").write_bytes(start + content[bool(start) :])
    with pytest.raises(vecshap.ModelError, match="old binary format"):
        TreeExplainer(tmp_path / "old")


@pytest.mark.parametrize("release", RELEASES[3:])
def test_vector_leaves(release):
    rows, margins = load_expected(release, "vector.ubj")
    assert_explains(FIXTURES / release / "vector.ubj", rows, margins, tolerance=TOLERANCE)


@pytest.mark.parametrize("release", ["2.1.4", "3.1.3"])
def test_vector_leaves_without_covers_need_data(release):
    rows, margins = load_expected(release, "vector.ubj")
    path = FIXTURES / release / "vector.ubj"
    for method in ("interventional", "tree_path_dependent"):
        assert_close(total(TreeExplainer(path, rows, feature_perturbation=method)(rows)), margins)
    with pytest.raises(vecshap.VecshapError, match="cover"):
        TreeExplainer(path)(rows)


def test_rounds_of_a_forest_without_round_offsets():
    content = (FIXTURES / "1.7.6" / "forest.ubj").read_bytes()
    assert list(convert_ubjson(content, missing=None).arrays.tree_round) == [0] * 6 + [1] * 6


@pytest.mark.parametrize("release", RELEASES)
def test_frames_with_the_training_categories(release):
    frame, margins = load_frame(release)
    assert_close(TreeEnsemble.from_model(FIXTURES / release / CATEGORIES).predict(frame), margins)


@pytest.mark.parametrize("release", RELEASES[2:])
def test_stored_labels_are_matched_by_value_unless_cut_short(release):
    frame, margins = load_frame(release)
    ensemble = TreeEnsemble.from_model(FIXTURES / release / CATEGORIES)
    assert_close(ensemble.predict(reverse_categories(frame, "colour", "code")), margins)
    if release >= "3.4":
        assert_close(ensemble.predict(reverse_categories(frame, "city")), margins)
    else:
        with pytest.raises(vecshap.InputError, match=r"city.*cut short"):
            ensemble.predict(reverse_categories(frame, "city"))


def test_labels_cut_short_and_saved_again_by_a_later_release(tmp_path):
    frame, margins = load_frame("3.2.0")
    path = edited(tmp_path, lambda document: document.update(version=[3, 4, 1]), "3.2.0")
    assert_close(TreeEnsemble.from_model(path).predict(frame), margins)


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_saved_thresholds_are_exact_whatever_the_files_name(raw_format, tmp_path):
    X, y = numeric_data()
    booster = train(X * [1e-20, 1, 1e9, 1e30], y)
    (tmp_path / "saved.model").write_bytes(booster.save_raw(raw_format))
    rows = boundary_rows(booster, X * [1e-20, 1, 1e9, 1e30])
    ensemble = TreeEnsemble.from_model(str(tmp_path / "saved.model"))
    assert_close(ensemble.predict(rows), margin(booster, rows))


def test_a_threshold_of_minus_infinity(tmp_path):
    X, y = numeric_data()
    booster = train(X, y)
    document = json.loads(booster.save_raw("json"))
    model_of(document)["trees"][0]["split_conditions"][0] = -np.inf
    (tmp_path / "model.json").write_text(json.dumps(document))
    booster.load_model(tmp_path / "model.json")
    rows = boundary_rows(booster, X)
    ensemble = TreeEnsemble.from_model(tmp_path / "model.json")
    assert_close(ensemble.predict(rows), margin(booster, rows))


@pytest.mark.parametrize("name", [CATEGORIES, "forest.ubj"])
def test_files_are_read_without_xgboost(name):
    rows, margins = load_expected("3.5.0", name)
    script = (
        "import json, sys; sys.modules['xgboost'] = None; import vecshap;"
        "model = vecshap.TreeEnsemble.from_model(sys.argv[1], codes=True);"
        "print(model.predict(json.load(sys.stdin)).tolist())"
    )
    command = [sys.executable, "-c", script, FIXTURES / "3.5.0" / name]
    printed = subprocess.check_output(command, input=json.dumps(rows.tolist()), text=True)
    assert_close(json.loads(printed), margins)


@pytest.mark.parametrize("name", [CATEGORIES, "forest.ubj"])
def test_truncated_files(name, tmp_path):
    content = (FIXTURES / "3.5.0" / name).read_bytes()
    for end in range(2, len(content), 97):
        (tmp_path / name).write_bytes(content[:end])
        with pytest.raises(vecshap.ModelError, match=f"{name}.*truncated"):
            TreeExplainer(tmp_path / name)


@pytest.mark.parametrize("name", [CATEGORIES, "forest.ubj", "vector.ubj"])
def test_an_altered_byte_gives_a_model_or_an_error_that_names_the_file(name, tmp_path):
    content = (FIXTURES / "3.5.0" / name).read_bytes()
    rng = np.random.default_rng(0)
    messages = []
    for position in rng.integers(len(content), size=300):
        altered = bytearray(content)
        altered[position] = rng.choice(list(b"\x00\x01\x7f\xff019-"))
        (tmp_path / name).write_bytes(altered)
        try:
            TreeEnsemble.from_model(tmp_path / name)
        except vecshap.ModelError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert [message for message in messages if name not in message] == []


def setting(place, value):
    """An edit of the field at a path that starts from the document, its model or its first tree."""

    def edit(document):
        model = model_of(document)
        start, *keys, last = (int(key) if key.isdigit() else key for key in place.split("/"))
        part = {**document, "top": document, "model": model, "tree": model["trees"][0]}[start]
        for key in keys:
            part = part[key]
        if value is None:
            del part[last]
        else:
            part[last] = value

    return edit


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("top/version", [1, 5, 2], "XGBoost 1.5.2.*save it again"),
        ("top/version", [1, 7, 2], "XGBoost 1.7.2.*unseen categories"),
        ("top/version", [3, 6, 0], "XGBoost 3.6.0.*pass the model"),
        ("learner/objective/name", "reg:new", "objective 'reg:new' is unknown"),
        ("learner/gradient_booster/name", "gbnew", "booster 'gbnew' is unknown"),
        ("learner/gradient_booster/name", "gblinear", "not a sum of trees"),
        ("model/weights", [1, 1, 1], "unknown field 'weights'"),
        ("tree/split_type/0", 2, "tree 0, node 0: split_type 2"),
        ("tree/tree_param/size_leaf_vector", "2", "different widths"),
        ("model/cats/enc/4/type", 99, "feature 4 .* unknown type 99"),
    ],
)
def test_what_is_unknown_is_refused(place, value, cause, tmp_path):
    with pytest.raises(vecshap.UnsupportedModelError, match=f"edited.json.*{cause}"):
        TreeExplainer(edited(tmp_path, setting(place, value)))


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        ("tree/sum_hessian", None, "sum_hessian"),
        ("tree/default_left/0", None, "tree 0 .* default_left has"),
        ("tree/left_children/0", 999, "tree 0, node 0"),
        ("tree/right_children/0", 0, "tree 0"),
        ("tree/split_indices/0", 5, "tree 0, node 0"),
        ("tree/categories/0", -1, "tree 0, node 0: -1 is not a category code"),
        ("tree/categories/0", 2**31, "is not a category code"),
        ("tree/categories_sizes/0", 2**40, "tree 0 .* category sets"),
        ("tree/categories_nodes/0", 999, "tree 0 .* category sets"),
        ("tree/categories_nodes/0", 1, "tree 0, node 0: a categorical split needs one set"),
        ("model/trees/0", None, "trees has 2 entries, not 3"),
        ("model/weight_drop/0", None, "weight_drop has 2 entries, not 3"),
        ("model/tree_info/0", 1, "1 outputs, and trees for 2"),
        ("model/iteration_indptr/3", 2**40, "iteration_indptr"),
        ("model/cats/enc/2/offsets/1", 99, "names of feature 2"),
        ("learner/feature_names/0", None, "5 features but 4 names"),
        ("learner/learner_model_param/num_class", "2000000000", "2000000000 outputs"),
        ("learner/learner_model_param/base_score", "[1,2]", "base_score '.1,2.'"),
        ("learner/learner_model_param/base_score", "NaN", "no finite margin"),
    ],
)
def test_corrupt_fields(place, value, cause, tmp_path):
    with pytest.raises(vecshap.ModelError, match=f"edited.json.*{cause}"):
        TreeExplainer(edited(tmp_path, setting(place, value)))

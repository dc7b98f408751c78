"""Text and JSON tree dumps, against the Booster that made them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import vecshap
from support.checks import assert_explains
from support.models.xgboost import (
    IGNORE_DEPRECATION,
    RELEASE,
    TOLERANCE,
    as_codes,
    assert_close,
    boundary_rows,
    category_data,
    document_of,
    margin,
    model_of,
    numeric_data,
    total,
    train,
)
from vecshap import TreeEnsemble, TreeExplainer

pytestmark = IGNORE_DEPRECATION

X, y = numeric_data()
ROWS = X[:12]
THREE_CLASSES = np.digitize(y, [-1, 2])
SOFTMAX = {"objective": "multi:softprob", "num_class": 3}


@pytest.fixture(params=["text", "json"])
def dump_format(request):
    return request.param


def read(booster, dump, **stated):
    """Read a dump with the facts that the Booster reports, unless others are stated."""
    learner = json.loads(booster.save_config())["learner"]
    sizes = learner["learner_model_param"]
    facts = {
        "objective": learner["objective"]["name"],
        "base_score": sizes["base_score"],
        "n_outputs": max(int(sizes["num_class"]), int(sizes["num_target"])),
        "features": booster.feature_names or booster.num_features(),
    }
    return TreeEnsemble.from_xgboost_dump(dump, **facts | stated)


def round_trip(booster, dump_format, **stated):
    return read(booster, booster.get_dump(with_stats=True, dump_format=dump_format), **stated)


@pytest.mark.parametrize(
    ("target", "parameters"),
    [
        (y, {}),
        (y, {"gamma": 1e9}),
        (y, {"tree_method": "exact", "max_depth": 6, "gamma": 30}),
        (y > 1, {"objective": "binary:logistic"}),
        (np.exp(y / 4), {"objective": "count:poisson"}),
        (THREE_CLASSES, SOFTMAX),
        (THREE_CLASSES, SOFTMAX | {"num_parallel_tree": 2, "subsample": 0.6}),
        (np.column_stack([y, X[:, 3] + 10]), {}),
    ],
    ids=["plain", "no split", "pruned", "logistic", "poisson", "classes", "forest", "targets"],
)
def test_a_dump_explains_as_its_booster_does(target, parameters, dump_format):
    booster = train(X, target, **parameters)
    ensemble = round_trip(
        booster, dump_format, num_parallel_tree=parameters.get("num_parallel_tree", 1)
    )
    assert_explains(ensemble, ROWS, margin(booster, ROWS), tolerance=TOLERANCE)
    for limit in (None, 2):
        actual, expected = (TreeExplainer(m, tree_limit=limit)(ROWS) for m in (ensemble, booster))
        np.testing.assert_array_equal(actual.values, expected.values)


def test_several_outputs_need_the_number_of_parallel_trees(dump_format):
    forest = xgb.XGBRFClassifier(n_estimators=4, max_depth=2, n_jobs=1).fit(X, THREE_CLASSES)
    with pytest.raises(vecshap.InputError, match="num_parallel_tree: n_estimators"):
        round_trip(forest.get_booster(), dump_format)
    ensemble = round_trip(forest.get_booster(), dump_format, num_parallel_tree=4)
    assert_close(ensemble.predict(ROWS), margin(forest, ROWS))


def test_a_stated_missing_value(dump_format):
    booster = train(X, y)
    ensemble = round_trip(booster, dump_format, missing=-9)
    assert_close(ensemble.predict(np.nan_to_num(X, nan=-9)), margin(booster, X))


def test_routing_at_thresholds_nan_and_infinity(dump_format):
    scaled = X * [1e-20, 1, 1e9, 1e30]
    booster = train(scaled, y)
    rows = boundary_rows(booster, scaled)
    assert_close(round_trip(booster, dump_format).predict(rows), margin(booster, rows))


def test_a_threshold_of_minus_infinity(dump_format):
    booster = train(X, y)
    document = document_of(booster)
    model_of(document)["trees"][0]["split_conditions"][0] = -np.inf
    booster.load_model(bytearray(json.dumps(document), "utf-8"))
    rows = boundary_rows(booster, X)
    assert_close(round_trip(booster, dump_format).predict(rows), margin(booster, rows))


@pytest.mark.parametrize("base_score", [0.25, "2.5E-1", "[2.5E-1]", [0.25], np.float32([0.25])])
def test_the_base_score_is_in_the_units_of_the_prediction(base_score):
    booster = train(X, y > 1, objective="binary:logistic", base_score=0.25)
    ensemble = round_trip(booster, "text", base_score=base_score)
    explanation = TreeExplainer(ensemble, X[20:30], "probability")(ROWS)
    assert_close(total(explanation), booster.inplace_predict(ROWS))


def test_dart_weights(dump_format):
    booster = train(X, y, booster="dart", rate_drop=0.5, one_drop=1)
    document = document_of(booster)
    weights = (document["learner"]["gradient_booster"] | model_of(document))["weight_drop"]
    ensemble = round_trip(booster, dump_format, tree_weights=weights)
    assert_close(ensemble.predict(X), margin(booster, X))


@pytest.mark.skipif(RELEASE < (3, 5), reason="XGBoost cannot dump their covers yet")
def test_vector_leaves(dump_format):
    booster = train(X, THREE_CLASSES, multi_strategy="multi_output_tree", **SOFTMAX)
    ensemble = round_trip(booster, dump_format)
    assert_explains(ensemble, ROWS, margin(booster, ROWS), tolerance=TOLERANCE)
    with pytest.raises(vecshap.InputError, match="leaves hold 3 values"):
        round_trip(booster, dump_format, n_outputs=2, base_score=0)


def test_categories_are_taken_as_codes_only(dump_format):
    frame, target = category_data()
    booster = train(frame, target)
    ensemble, codes = round_trip(booster, dump_format), as_codes(frame)
    codes[:4, 1:] = [[-0.5], [1.5], [99], [2**24]]
    assert_close(ensemble.predict(codes), margin(booster, codes))
    with pytest.raises(vecshap.InputError, match="colour"):
        ensemble.predict(frame)


def test_dump_files(dump_format, tmp_path):
    names = ["größe", 'a "b" \\c', "x:{1}", "f0"]
    frame = pd.DataFrame(X, columns=names)
    booster = train(frame, THREE_CLASSES, **SOFTMAX)
    path = tmp_path / "trees.dump"
    booster.dump_model(path, with_stats=True, dump_format=dump_format)
    assert_close(
        read(booster, path, num_parallel_tree=1).predict(frame[names[::-1]]), margin(booster, frame)
    )
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_close(
        read(booster, str(path), num_parallel_tree=1).predict(frame), margin(booster, frame)
    )


def test_names_can_be_given_to_a_dump_without_any(dump_format):
    booster = train(X, y)
    ensemble = round_trip(booster, dump_format, features=list("abcd"))
    frame = pd.DataFrame(X, columns=list("abcd"))[list("dcba")]
    assert_close(ensemble.predict(frame), margin(booster, X))


def test_without_stats_only_a_background_can_explain(dump_format):
    booster = train(X, y)
    ensemble = read(booster, booster.get_dump(dump_format=dump_format))
    assert_close(total(TreeExplainer(ensemble, X[20:30])(ROWS)), margin(booster, ROWS))
    with pytest.raises(vecshap.VecshapError, match="with_stats=True"):
        TreeExplainer(ensemble)(ROWS)


def test_integer_columns(dump_format):
    frame = pd.DataFrame({"count": np.random.default_rng(0).integers(-9, 9, 300)})
    booster = train(frame, frame["count"] % 4, tree_method="exact")
    assert_close(round_trip(booster, dump_format).predict(frame), margin(booster, frame))


def test_integer_thresholds_past_32_bits_are_never_misread(dump_format):
    frame = pd.DataFrame({"time": 2**40 + 2**30 * np.arange(300)})
    booster = train(frame, np.arange(300) // 50)
    if RELEASE < (3, 5):
        with pytest.raises(vecshap.UnsupportedModelError, match="'time' overflowed"):
            round_trip(booster, dump_format)
        booster.feature_types = None
    assert_close(round_trip(booster, dump_format).predict(frame), margin(booster, frame))


def test_boolean_columns_are_refused_with_advice_that_works(dump_format):
    frame = pd.DataFrame({"flag": y > 0, "x": X[:, 3]})
    booster = train(frame, y)
    with pytest.raises(vecshap.UnsupportedModelError, match=r"'flag'.*feature_types = None"):
        round_trip(booster, dump_format)
    booster.feature_types = None
    assert_close(round_trip(booster, dump_format).predict(frame), margin(booster, frame))


@pytest.mark.filterwarnings("ignore:.*gblinear")
def test_a_linear_booster_is_refused(dump_format, tmp_path):
    booster = xgb.train({"booster": "gblinear"}, xgb.DMatrix(X, y), 1)
    booster.dump_model(tmp_path / "linear", dump_format=dump_format)
    for dump in (tmp_path / "linear", booster.get_dump(dump_format=dump_format)):
        with pytest.raises(vecshap.UnsupportedModelError, match="not a sum of trees"):
            read(booster, dump)


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"objective": "reg:new"}, "'reg:new' is unknown"),
        ({"objective": "multi:softprob"}, "n_outputs is 1"),
        ({"n_outputs": 3, "num_parallel_tree": 1}, "rounds of 3 trees, but the dump has 4"),
        ({"n_outputs": 0}, "n_outputs must be at least 1"),
        ({"num_parallel_tree": 1.5}, "num_parallel_tree must be an integer"),
        ({"base_score": [1, 2]}, "one for each of the 1 outputs"),
        ({"base_score": None}, "base_score None"),
        ({"objective": "reg:gamma", "base_score": -1}, "no finite margin"),
        ({"objective": "binary:logistic", "base_score": 1e-9}, "releases clip"),
        ({"features": 3}, "splits on f3"),
        ({"features": "abcd"}, "features.*must be an integer"),
        ({"features": list("abca")}, "'a' more than once"),
        ({"tree_weights": [1, 1]}, "each of the 4 trees"),
    ],
)
def test_facts_that_do_not_fit(stated, cause):
    with pytest.raises(vecshap.VecshapError, match=cause):
        round_trip(train(X, y), "text", **stated)


@pytest.mark.parametrize("features", [4, list("abcz")])
def test_a_named_dump_needs_its_names(features):
    booster = train(pd.DataFrame(X, columns=list("abcd")), y)
    with pytest.raises(vecshap.InputError, match="feature names"):
        round_trip(booster, "json", features=features)


def test_a_model_is_not_a_dump(tmp_path):
    booster = train(X, y)
    with pytest.raises(vecshap.InputTypeError, match="not this Booster"):
        read(booster, booster)
    with pytest.raises(vecshap.InputTypeError, match="the whole list"):
        read(booster, booster.get_dump()[0])
    for name in ("model.json", "model.ubj"):
        booster.save_model(tmp_path / name)
        with pytest.raises(vecshap.ModelError, match=f"{name}: it is not a tree dump"):
            read(booster, tmp_path / name)


def test_truncated_files(dump_format, tmp_path):
    booster = train(X, y, n_rounds=1, max_depth=2)
    path = tmp_path / "trees.dump"
    booster.dump_model(path, with_stats=True, dump_format=dump_format)
    content = path.read_bytes()
    for end in range(len(content)):
        path.write_bytes(content[:end])
        with pytest.raises(vecshap.ModelError, match=r"trees\.dump: .*(truncated|not a tree dump)"):
            read(booster, path)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"yes=1\b", "yes=77", "tree 0 .* no node 77"),
        (r"yes=1\b", "yes=0", "tree 0 is corrupt at node"),
        (r"missing=\d", "missing=3", "tree 0 is corrupt at node 0"),
        (r"leaf=", "leaf=x", "corrupt.*'x"),
        (r"leaf=[^,]*", "leaf=[1, 2]", "from 1 to 2 values"),
        (r",cover=\d+", "", "corrupt"),
        (r"no=", "nay=", "tree 0 .* is no node"),
    ],
)
def test_corrupt_text(pattern, replacement, cause):
    booster = train(X, y, n_rounds=1)
    (tree,) = booster.get_dump(with_stats=True)
    with pytest.raises(vecshap.ModelError, match=cause):
        read(booster, [re.sub(pattern, replacement, tree, count=1)])


def test_a_json_node_without_a_field():
    booster = train(X, y, n_rounds=1)
    (tree,) = booster.get_dump(dump_format="json")
    with pytest.raises(vecshap.ModelError, match=r"tree 0 .* no field 'yes'"):
        read(booster, [tree.replace('"yes"', '"aye"')])

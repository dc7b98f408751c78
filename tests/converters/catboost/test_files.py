import json
import sys

import numpy as np
import pytest

import vecshap
from support.models.catboost import (
    MANY_ROWS,
    TARGET,
    TRAIN,
    assert_close,
    fit,
    fit_classifier,
    raw,
    rows_at_borders,
)
from vecshap import TreeEnsemble, TreeExplainer

FORMATS = ["json", "cbm"]


@pytest.fixture(scope="module")
def model():
    return fit()


def saved(model, folder, file_format):
    path = folder / f"churn.{file_format}"
    model.save_model(path, format=file_format)
    return path


def edited(model, folder, edit):
    path = saved(model, folder, "json")
    document = json.loads(path.read_bytes())
    edit(document)
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    ("fitter", "options"),
    [
        (fit, {"nan_mode": "Max"}),
        (fit, {"depth": 0}),
        (fit, {"grow_policy": "Depthwise"}),
        (fit, {"simple_ctr": ["Buckets", "BinarizedTargetMeanValue:TargetBorderCount=6"]}),
        (fit, {"loss_function": "MultiQuantile:alpha=0.1,0.9"}),
        (fit_classifier, {}),
        (fit_classifier, {"grow_policy": "Lossguide"}),
    ],
)
@pytest.mark.parametrize("file_format", FORMATS)
def test_files_are_read_without_catboost(fitter, options, file_format, tmp_path, monkeypatch):
    model = fitter(**options)
    model.set_scale_and_bias(0.5, np.atleast_1d(model.get_scale_and_bias()[1]).tolist())
    rows = rows_at_borders(model)
    live, expected = TreeExplainer(model)(rows), raw(model, rows)
    path = saved(model, tmp_path, file_format)
    monkeypatch.setitem(sys.modules, "catboost", None)
    explanation = TreeExplainer(path)(rows)
    assert_close(explanation.base_values + explanation.values.sum(axis=1), expected)
    np.testing.assert_allclose(explanation.values, live.values, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(explanation.output_names, live.output_names)
    assert explanation.units == live.units


def test_saved_ensemble_keeps_the_categories(model, tmp_path):
    TreeEnsemble.from_model(model).save(tmp_path / "model.vecshap")
    ensemble = TreeEnsemble.load(tmp_path / "model.vecshap")
    assert_close(ensemble.predict(MANY_ROWS), raw(model, MANY_ROWS))


def test_a_missing_value_counts_as_infinity_which_is_not_above_an_infinite_border(tmp_path):
    def raise_borders(document):
        age = document["features_info"]["float_features"][0]
        age["borders"] = [1e39] * len(age["borders"])

    model = fit(nan_mode="Max")
    path = edited(model, tmp_path, raise_borders)
    reloaded = type(model)().load_model(path, format="json")
    assert_close(TreeEnsemble.from_model(reloaded).predict(MANY_ROWS), raw(reloaded, MANY_ROWS))


@pytest.mark.parametrize(
    ("simple_type", "gpu_type"),
    [("Counter", "FeatureFreq"), ("BinarizedTargetMeanValue", "FloatTargetMeanValue")],
)
def test_ctr_types_that_only_a_gpu_trains(simple_type, gpu_type, tmp_path):
    model = fit(simple_ctr=[simple_type], combinations_ctr=[simple_type], iterations=30)
    path = saved(model, tmp_path, "json")
    path.write_bytes(path.read_bytes().replace(simple_type.encode(), gpu_type.encode()))
    renamed = type(model)().load_model(path, format="json")
    for source in (path, renamed):
        assert_close(TreeEnsemble.from_model(source).predict(MANY_ROWS), raw(renamed, MANY_ROWS))


@pytest.mark.parametrize(
    "options",
    [
        {"target": np.c_[TARGET, TRAIN["shop"] % 2], "loss_function": "MultiRMSE"},
        {"simple_ctr": ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4"]},
    ],
    ids=["targets", "binnings"],
)
def test_json_that_lost_ctr_tables_is_refused(options, tmp_path):
    model = fit(iterations=30, **options)
    path = saved(model, tmp_path, "json")
    reloaded = type(model)().load_model(path, format="json")
    assert np.abs(raw(reloaded, MANY_ROWS) - raw(model, MANY_ROWS)).max() > 0.01
    with pytest.raises(vecshap.UnsupportedModelError, match=r"drops CTR tables.*\.cbm"):
        TreeExplainer(path)
    ensemble = TreeEnsemble.from_model(saved(model, tmp_path, "cbm"))
    assert_close(ensemble.predict(MANY_ROWS), raw(model, MANY_ROWS))


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.999])
def test_truncated_files(model, file_format, kept, tmp_path):
    path = saved(model, tmp_path, file_format)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(vecshap.ModelError, match=rf"{path.name}.* truncated"):
        TreeExplainer(path)


def first_split(document):
    return document["oblivious_trees"][0]["splits"][0]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.pop("ctr_data"), "no field 'ctr_data'"),
        (lambda d: d["oblivious_trees"][2]["leaf_values"].pop(), "tree 2 has 4 splits but 15"),
        (lambda d: d["oblivious_trees"][2].pop("leaf_weights"), "leaf weights"),
        (lambda d: first_split(d).update(split_index=9999), "condition 9999"),
        (lambda d: first_split(d).update(split_index=-1), "condition -1"),
        (lambda d: first_split(d).update(split_type="Oblique"), "split: 'Oblique'"),
        (lambda d: [c.update(ctr_type="Median") for c in d["features_info"]["ctrs"]], "'Median'"),
        (lambda d: d["features_info"]["float_features"][0].update(nan_value_treatment="X"), "'X'"),
        (lambda d: d["features_info"]["float_features"][0].update(flat_feature_index=1), "column"),
        (lambda d: d.update(scale_and_bias=[1, [1, 2]]), "2 biases"),
    ],
)
def test_corrupt_json(model, edit, cause, tmp_path):
    with pytest.raises(vecshap.ModelError, match=rf"churn\.json.*{cause}"):
        TreeExplainer(edited(model, tmp_path, edit))


def test_newer_binary_format(model, tmp_path):
    path = saved(model, tmp_path, "cbm")
    path.write_bytes(path.read_bytes().replace(b"Model_v1", b"Model_v2"))
    with pytest.raises(vecshap.UnsupportedModelError, match=r"churn\.cbm.*Model_v2"):
        TreeExplainer(path)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Lossguide"])
def test_altered_cbm_is_read_or_refused_by_name(policy, tmp_path):
    """The format has no checksum, so an altered leaf or border still makes a sound model."""
    model = fit(grow_policy=policy, iterations=4)
    for key in list(model.get_metadata()):
        del model.get_metadata()[key]
    path = saved(model, tmp_path, "cbm")
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    refusals = []
    for place in rng.integers(4, len(content), 300):
        path.write_bytes(content[:place] + rng.bytes(1) + content[place + 1 :])
        try:
            TreeEnsemble.from_model(path)
        except vecshap.ModelError as error:
            refusals.append(str(error))
    assert 30 < len(refusals) < 250
    assert all(path.name in refusal for refusal in refusals)

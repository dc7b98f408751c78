import errno
import json
import os
import pickle
import stat
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import vecshap
from support.models.random_trees import cases, random_rows
from support.paths import FIXTURES
from vecshap import ModelError, TreeEnsemble

FORMAT_1 = FIXTURES / "format_1"
CONTENT = (FORMAT_1 / "xgboost.vecshap").read_bytes()


def resealed(body):
    return body + zlib.crc32(body).to_bytes(8, "little")


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn"])
def test_format_1_files_give_their_librarys_output(library):
    """The fixtures are frozen: every release must read these very bytes."""
    expected = json.loads((FORMAT_1 / "expected.json").read_text())
    rows = pd.DataFrame(expected["rows"]).astype({"size": float, "weight": float})
    result = vecshap.TreeExplainer(FORMAT_1 / f"{library}.vecshap")(rows.iloc[:, ::-1])
    totals = result.base_values + result.values.sum(axis=1)
    np.testing.assert_allclose(totals, expected[library]["raw"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        result.values[:, ::-1], expected[library]["values"], rtol=0, atol=1e-12
    )
    assert (result.output_names, result.units) == tuple(expected[library]["labels"])


def test_format_1_files_keep_their_optional_input_settings():
    """Frozen too. The numbers are XGBoost's own predictions."""
    months = TreeEnsemble.load(FORMAT_1 / "numbers_are_labels.vecshap")
    predicted = months.predict([[1], [2], [3]])
    np.testing.assert_allclose(predicted, [2.3341179, 4.2828918, 7.5362711], atol=1e-6)
    dummies = TreeEnsemble.load(FORMAT_1 / "sparse_dummies.vecshap")
    np.testing.assert_allclose(dummies.predict([[1, np.nan, 1]]), [2.9579911], atol=1e-6)
    with pytest.raises(vecshap.InputError, match="missing=0"):
        dummies.predict([[1, 0, 1]])


@given(case=cases())
def test_saving_and_pickling_change_no_bit(case, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "model.vecshap"
    case.ensemble.save(path)
    rows = random_rows(case.random, 50, case.n_columns)
    expected = vecshap.TreeExplainer(case.ensemble).shap_values(rows)
    for copy in (TreeEnsemble.load(path), path, pickle.loads(pickle.dumps(case.ensemble))):
        np.testing.assert_array_equal(vecshap.TreeExplainer(copy).shap_values(rows), expected)


def test_every_truncation_and_every_altered_byte_is_refused(tmp_path):
    path = tmp_path / "model.bin"
    for size in range(8, len(CONTENT), 7):
        path.write_bytes(CONTENT[:size])
        with pytest.raises(ModelError, match=r"model\.bin: it is truncated"):
            TreeEnsemble.load(path)
    for at in [*range(8, 40), *range(40, len(CONTENT), 5), len(CONTENT) - 1]:
        path.write_bytes(CONTENT[:at] + bytes([CONTENT[at] ^ 16]) + CONTENT[at + 1 :])
        with pytest.raises(ModelError, match=r"model\.bin: it is (altered|truncated)"):
            TreeEnsemble.load(path)


def test_damage_behind_a_correct_checksum_is_validated(tmp_path):
    path, random = tmp_path / "model.bin", np.random.default_rng(0)
    n_refused = 0
    for at in random.integers(24, len(CONTENT) - 8, 600):
        path.write_bytes(resealed(CONTENT[:at] + random.bytes(1) + CONTENT[at + 1 : -8]))
        try:
            ensemble = TreeEnsemble.load(path)
        except vecshap.VecshapError:
            n_refused += 1
        else:
            assert np.isfinite(ensemble.predict(np.zeros(ensemble.n_features))).all()
    assert n_refused > 100


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (resealed(CONTENT[:8] + b"\2" + CONTENT[9:-8]), "format 2.*a newer vecshap"),
        (CONTENT + b"\n", "altered"),
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a model file"),
        (b'{"name": 1}', "not a model file"),
        (pickle.dumps({"a": 1}), "never unpickles"),
    ],
    ids=["newer", "longer", "empty", "csv", "json", "pickle"],
)
def test_other_files_are_refused_by_name(tmp_path, content, cause):
    (tmp_path / "model.bin").write_bytes(content)
    with pytest.raises(ModelError, match=rf"model\.bin: .*{cause}"):
        vecshap.TreeExplainer(tmp_path / "model.bin")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"absent\.json.*No such file"):
        vecshap.TreeExplainer(tmp_path / "absent.json")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        TreeEnsemble.load(FORMAT_1 / "xgboost.vecshap").save(tmp_path / "nowhere" / "model")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    script = f"""
import resource, vecshap
ensemble = vecshap.TreeEnsemble.load({str(FORMAT_1 / "xgboost.vecshap")!r})
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
try:
    ensemble.save("model")
except OSError as error:
    print(error.errno)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert int(output) == errno.EFBIG
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model": b"old"}


def test_saving_keeps_a_files_permissions_and_its_links(tmp_path):
    (tmp_path / "model").touch(0o600)
    os.symlink("model", tmp_path / "link")
    TreeEnsemble.load(FORMAT_1 / "xgboost.vecshap").save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == 0o600
    assert TreeEnsemble.load(tmp_path / "model").n_trees > 0


def test_a_path_is_not_cut_at_a_null_character(tmp_path):
    with pytest.raises(vecshap.InputError, match="null character"):
        TreeEnsemble.load(FORMAT_1 / "xgboost.vecshap").save(f"{tmp_path}/a\0b")
    assert not list(tmp_path.iterdir())

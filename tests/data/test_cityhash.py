import json
from decimal import Decimal

import catboost
import numpy as np
import pandas as pd
import pytest

from vecshap._data.cityhash import catboost_hashes, labels_with_hashes
from vecshap._errors import InputError


def pool_of(labels):
    column = np.array([*labels, "another"], dtype=object)[:, None]
    return catboost.Pool(column, np.arange(len(column)), cat_features=[0], thread_count=1)


def hashes_by_catboost(labels, folder):
    """CatBoost's hash of each text that it made of the labels."""
    pool = pool_of(labels)
    model = catboost.CatBoostRegressor(
        iterations=1, depth=1, verbose=False, allow_writing_files=False, thread_count=1
    ).fit(pool)
    model.save_model(folder / "model.json", format="json", pool=pool)
    entries = json.loads((folder / "model.json").read_bytes())["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] for entry in entries if entry["value"] != "another"}


def test_texts_of_every_length_hash_as_in_catboost(tmp_path):
    rng = np.random.default_rng(0)
    lengths = rng.permutation([*range(261), 1000, 1024, 1025] * 3)
    labels = ["".join(map(chr, rng.integers(32, 127, length))) for length in lengths]
    labels += ["é" * count + "日本🌲"[: count % 4] for count in range(1, 80)]
    expected = hashes_by_catboost(labels, tmp_path)
    assert catboost_hashes(labels).tolist() == [expected[label] for label in labels]


def test_labels_become_text_as_in_catboost(tmp_path):
    texts = {"1": True, "0": np.False_, "-3": np.int8(-3), "7": 7, "2": Decimal(2), "b": b"b"}
    texts |= {"s": np.str_("s"), str(2**63 + 5): np.uint64(2**63 + 5)}
    labels = list(texts.values())
    hashes = dict(zip(texts, catboost_hashes(labels).tolist(), strict=True))
    assert hashes == hashes_by_catboost(labels, tmp_path)


@pytest.mark.parametrize("label", [np.nan, 1.5, 1.0, np.float32(2), None, pd.NA, Decimal("2.5")])
def test_labels_that_catboost_rejects_are_rejected(label):
    with pytest.raises((catboost.CatBoostError, TypeError)):
        pool_of([label])
    with pytest.raises(InputError, match="only text and integers") as error:
        catboost_hashes(["a", label])
    assert repr(label) in str(error.value)


def test_no_labels():
    hashes = catboost_hashes([])
    assert (hashes.shape, hashes.dtype) == ((0,), np.uint32)


def test_made_up_labels_have_the_wanted_hashes():
    hashes = np.random.default_rng(0).integers(0, 2**32, 1000, dtype=np.uint32)
    hashes[:2] = 0, 2**32 - 1
    np.testing.assert_array_equal(catboost_hashes(labels_with_hashes(hashes)), hashes)

import pytest

from vecshap._data.cityhash import catboost_hashes
from vecshap._data.schema import Categories
from vecshap._data.spelling import known_labels


@pytest.mark.parametrize(
    ("labels", "texts", "expected"),
    [
        (("01", "1", ""), ["1", "01", "001", ""], ["1", "01", None, ""]),
        (
            (1, 2**60 + 1),
            ["01", "1.0", "1.5", str(2**60 + 1), str(2**60)],
            [1, 1, None, 2**60 + 1, None],
        ),
        ((0.5, 2.0), [".5", "2", "5e-1", "nan"], [0.5, 2.0, 0.5, None]),
        ((False, True), ["TRUE", "False", "yes"], [True, False, None]),
    ],
)
def test_a_text_is_its_own_label_or_that_of_its_value(labels, texts, expected):
    assert repr(known_labels(texts, Categories(labels, "labelled", "missing"))) == repr(expected)


def test_catboost_spells_booleans_and_integers_as_digits():
    hashes = tuple(catboost_hashes([True, 2, "02", "red"]).tolist())
    texts = ["True", "False", "01", "2.0", "02", "red", "2.5", "9" * 5000]
    found = known_labels(texts, Categories(hashes, "catboost_hash", "other"))
    assert found == [None, None, "1", "2", "02", "red", None, None]
    booleans = Categories(hashes[:1], "catboost_hash", "other")
    assert known_labels(["True", "False"], booleans) == ["1", None]
    assert known_labels([], Categories(hashes, "catboost_hash", "other")) == []

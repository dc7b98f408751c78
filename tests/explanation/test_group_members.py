import numpy as np
import pandas as pd
import pytest

from vecshap import InputError, LinearExplainer

X = pd.DataFrame(np.arange(36).reshape(3, 12) * 1.1, [7, 8, 9], list("abcdefghijkl"))
GROUPS = {"few": ["b", "d"], "many": list("cefghijkl")}


@pytest.fixture
def e():
    return LinearExplainer((np.ones(12), 0), X[:1] - 1, groups=GROUPS)(X)


def test_a_member_can_be_kept(e):
    pd.testing.assert_frame_equal(e.to_frame(keep=["d", "a"])[["d", "a"]], X[["d", "a"]])
    assert e[1].to_frame(long=True, keep=["d"])["d"].tolist() == [X["d"][8]] * 3
    with pytest.raises(InputError, match="'c' of the group 'many'"):
        e.to_frame(keep=["c"])


def test_reasons_round_the_members_values(e):
    assert str(X["d"][7]) == "3.3000000000000003"
    assert e[0, ["few"]].top_reasons()["value"].tolist() == ["b = 1.1, d = 3.3"]

"""The first cases of each fuzz target. `python tests/fuzz.py` runs many more."""

import re
from pathlib import Path

import pytest

from fuzz import fuzz
from support.children import in_a_child
from support.fuzz_targets import TARGETS

N_CASES = 1000


def report_outcomes(target):
    print(dict(fuzz(target, range(N_CASES), float("inf"), Path())))


@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_model_is_explained_or_refused(target, tmp_path):
    result = in_a_child(report_outcomes, target, folder=tmp_path)
    assert result.returncode == 0, result.stderr + (tmp_path / "case").read_text()
    counts = dict(re.findall(r"'([^']+)': (\d+)", result.stdout.splitlines()[-1]))
    assert counts.keys() == {"loaded", "refused"}, result.stdout
    assert min(map(int, counts.values())) > N_CASES / 20

"""The pages for those who build on the core show what `.ci/cpp` compiles, and omit no field."""

import dataclasses
import inspect
import re

from support.paths import ROOT
from vecshap import TreeEnsemble
from vecshap._model.tree_arrays import TreeArrays


def test_the_programs_shown_are_the_ones_that_are_built():
    page = (ROOT / "docs/embedding.md").read_text()
    shown = re.findall(r"^```(?:cmake|cpp|c)\n(.*?)^```", page, re.M | re.S)
    built = ["cpp/CMakeLists.txt", "cpp/explain.cpp", "c/explain.c"]
    assert shown == [(ROOT / "tests/consumer" / name).read_text() for name in built]


def test_each_field_of_from_arrays_is_described():
    page = (ROOT / "docs/flat-arrays.md").read_text().split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|.*?\| \S.* \| \S.* \|$", page, re.M)
    described = set(re.findall(r"\w+", " ".join(rows)))
    named = set(inspect.signature(TreeEnsemble.from_arrays).parameters) - {"arrays"}
    fields = {field.name for field in dataclasses.fields(TreeArrays)} - {"sets"}
    assert described == named | fields

"""The Python examples of these pages run as written, each page from top to bottom."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import vecshap
from drawn import closed_figures as closed_figures

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_examples(page, names):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    exec("\n".join(blocks), names)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/flat-arrays.md"])
def test_examples_run(page):
    run_examples(page, {})


def assumed_names():
    """What the reference pages take their reader to have already."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 60), "income": rng.normal(size=60)})
    y = np.where(X["age"] / 40 + X["income"] > 1, "yes", "no")
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    values = vecshap.TreeExplainer(model).shap_values(X)
    names = {
        "model": model,
        "X": X,
        "y": y,
        "X_train": X,
        "X_test": X,
        "values": values,
        "coef": [1, 2],
        "intercept": 0,
    }
    return names | {"vecshap": vecshap, "shap": shap, "LogisticRegression": LogisticRegression}


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("page", ["any-model", "results", "plots", "moving-from-shap"])
def test_fragments_run(page):
    run_examples(f"docs/{page}.md", assumed_names())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_every_public_name_is_listed():
    names = [*vecshap.__all__, *vecshap._MODULE_OF, *(f"plots.{n}" for n in vecshap.plots.__all__)]
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []

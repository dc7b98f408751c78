"""The Python examples of these pages run as written, each page from top to bottom."""

import re

import pytest

import vecshap
from support.doc_examples import assumed_names, run_examples
from support.drawn import closed_figures as closed_figures
from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/flat-arrays.md"])
def test_examples_run(page):
    run_examples(page, {})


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

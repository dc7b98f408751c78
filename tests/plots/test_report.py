import runpy
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import vecshap
from support.drawn import loans, pairs, with_outputs
from support.paths import ROOT
from vecshap import Explanation, InputError


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip():
            self._texts.append((self.lasttag, data))

    def texts(self, wanted):
        return [text for tag, text in self._texts if tag == wanted]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def test_report_holds_every_part_and_loads_nothing(path):
    e, before = loans(600), (dict(matplotlib.rcParams), pyplot.get_fignums())
    assert vecshap.report(e, str(path), n_dependence=2) == path
    assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == before
    page = Page(path)
    assert page.texts("dd")[:3] == ["600 rows, 5 features", "euros", "10.0"]
    assert len(page.texts("h2")) == 4
    assert page.texts("figcaption") == [
        "income",
        "job",
        "Highest output",
        "Median output",
        "Lowest output",
    ]
    order = np.argsort(e.values.sum(axis=1))
    rows = [text for text in page.texts("text") if text.startswith("Row ")]
    assert rows == [f"Row loan {order[at]}" for at in (-1, 300, 0)]
    assert f"{e.importance()['income']:.2f}" in page.texts("text")
    links = [
        to for _, given in page.tags for name, to in given.items() if name.endswith(("href", "src"))
    ]
    assert {link[:5] if link[0] != "#" else "#" for link in links} == {"#", "data:"}
    assert "://" not in path.read_text("utf-8")


@pytest.mark.filterwarnings("error")
def test_names_and_values_stay_text(path):
    name, value, title = '"><script>x</script>', "--><b>&amp;", "</title><i>年齢"
    X = pd.DataFrame({name: [value, "$a$"], "年齢": [1, 2]}, index=["<u>", "v"])
    e = Explanation([[2, 1], [-2, 0]], 0, X, output_names=["<em>"], units="<s>", method="<q>")
    vecshap.report(e, path, title=title, n_dependence=1, rows=0)
    page = Page(path)
    assert not {"script", "b", "i", "u", "em", "s", "q"} & {tag for tag, _ in page.tags}
    assert page.texts("h1") == [title]
    assert {name, value, "$a$", "年齢", f"{name} = {value}"} <= set(page.texts("text"))


def test_rows_and_output_are_chosen_as_in_indexing(path):
    e = with_outputs(loans(20), [1, 2, 3])
    vecshap.report(e, path, n_dependence=0, rows=[3, 1], output="c2")
    rows = [text for text in Page(path).texts("text") if text.startswith("Row ")]
    assert rows == [f"Row {row} \N{MIDDLE DOT} output: c2" for row in (3, 1)]


def test_each_output_has_its_sections(path):
    vecshap.report(with_outputs(loans(20), [1, 2]), path, n_dependence=0, rows=[])
    assert Page(path).texts("h2")[1:] == ["c0: Which way they push", "c1: Which way they push"]
    assert Page(path).texts("a") == ["Which features matter", "c0", "c1"]


def test_one_row_of_interactions(path):
    vecshap.report(pairs()[0], path)
    assert Page(path).texts("h2")[2:] == ["Which features act together", "Single rows"]


def test_size_does_not_grow_with_the_rows(path):
    data = np.random.default_rng(0).normal(size=(1_000_000, 2))
    vecshap.report(Explanation(data * data[:, ::-1], 0, data), path, n_dependence=1, rows=[])
    assert path.stat().st_size < 400_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_display": 0}, "max_display is 0"),
        ({"n_dependence": -1}, "n_dependence is -1"),
        ({"rows": [200]}, "no row at position 200"),
        ({"rows": slice(None)}, "at most 100 waterfalls"),
        ({"output": "yes"}, "has only one"),
    ],
)
def test_a_failure_leaves_the_old_file(path, options, message):
    path.write_text("old")
    with pytest.raises(InputError, match=message):
        vecshap.report(loans(), path, **options)
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_quickstart_ends_with_a_report(path, monkeypatch, capsys):
    monkeypatch.chdir(path.parent)
    names = runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    assert names["gap"] < 1e-9
    assert capsys.readouterr().out.endswith(f"{path.as_uri()}\n")
    assert "body mass index" in Page(path).texts("figcaption")

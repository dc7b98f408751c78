"""Files as people save them."""

import gzip
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vecshap
from support.models.command import Case, assert_same, saved
from vecshap._cli import main
from vecshap._cli.sources import csv_file, text_file
from vecshap._explanation import arrow_columns


def with_line(rows, at, line):
    lines = saved(rows).splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def with_grouping(rows, mark):
    grouped = rows["net income"].map("{:,}".format).str.replace(",", mark)
    return rows.assign(**{"net income": grouped})


def in_german(rows):
    return saved(rows, sep=";", decimal=",").replace("True", "WAHR").replace("False", "FALSCH")


SAME = {
    "named booleans": (in_german, ["--true=wahr", "--false=FALSCH"]),
    "semicolons": (lambda r: saved(r, sep=";"), []),
    "tabs": (lambda r: saved(r, sep="\t"), []),
    "named tab": (lambda r: saved(r, sep="\t"), ["--delimiter", "\\t"]),
    "BOM and CRLF": (lambda r: "\ufeff" + saved(r, lineterminator="\r\n"), []),
    "all quoted": (lambda r: saved(r, quoting=1), []),
    "spaces": (lambda r: saved(r).replace(",", " , "), []),
    "padded title": (lambda r: "Report,,,,\n,,,,\n" + saved(r), []),
    "skipped title": (lambda r: "Report\n\n" + saved(r), ["--skip", "2"]),
    "skipped title, tabs": (lambda r: "Report, May\n" + saved(r, sep="\t"), ["--skip", "1"]),
    "empty lines": (lambda r: with_line(r, 3, "") + "\n", []),
    "empty rows beside ids": (lambda r: with_line(r.assign(id=1), 3, ",,,,,\n , ,, , ,"), []),
    "skipped empty rows": (lambda r: with_line(r, 3, ",,,,"), ["--empty-rows", "skip"]),
    "header case": (lambda r: saved(r.rename(columns=str.upper)), []),
    "loose accent": (lambda r: saved(r).replace("ü", "u\N{COMBINING DIAERESIS}"), []),
    "N/A": (lambda r: saved(r, na_rep="#N/A"), []),
    "own spelling": (lambda r: saved(r, na_rep="-999"), ["--na=-999"]),
    "own number, respelt": (
        lambda r: saved(r.fillna({"ratio": -999}), float_format="%.2f"),
        ["--na=-999"],
    ),
    "own number in Parquet": (lambda r: r.fillna({"ratio": -999}), ["--na=-999"]),
    "labels as floats": (lambda r: saved(r.astype({"plan": float})), []),
    "capital truth": (lambda r: saved(r).replace("True", "TRUE"), []),
    "decimal commas": (lambda r: saved(r, sep=";", decimal=","), ["--decimal", ","]),
    "thousands": (lambda r: saved(with_grouping(r, ",")), ["--decimal", "."]),
    "German": (lambda r: saved(with_grouping(r, "."), sep=";", decimal=","), ["--decimal", ","]),
    "UTF-16": (lambda r: saved(r).encode("utf-16"), ["--encoding", "utf-16"]),
    "Latin-1": (lambda r: saved(r).encode("latin-1"), ["--encoding", "latin-1"]),
    "any codec": (lambda r: saved(r).encode("mac_roman"), ["--encoding", "mac_roman"]),
    "BOM of a named codec": (lambda r: saved(r).encode("utf-8-sig"), ["--encoding", "utf-8"]),
    "found UTF-16": (lambda r: saved(r, sep="\t").encode("utf-16"), []),
    "found UTF-16, big-endian": (lambda r: ("\ufeff" + saved(r)).encode("utf-16-be"), []),
    "found UTF-16, unmarked": (lambda r: saved(r).encode("utf-16-le"), []),
    "found Windows-1252": (lambda r: saved(r.assign(note="5 \u20ac")).encode("cp1252"), []),
    "title": (lambda r: "Report\n" + saved(r), []),
    "title over tabs": (lambda r: "Report\n" + saved(r, sep="\t"), []),
    "title with commas": (lambda r: "a, b, c, d, e\n\n" + saved(r, sep=";"), []),
    "title that names a feature": (lambda r: "ratio\n" + saved(r), []),
    "metadata": (lambda r: '# Rows,20\nYear,2024,,,\n"By\nJo" Doe\n\n' + saved(r), []),
    "stated delimiter": (lambda r: "sep=;\r\n" + saved(r, sep=";"), []),
    "stated odd delimiter": (lambda r: "sep=^\n" + saved(r, sep="^"), []),
    "long delimiter": (lambda r: saved(r).replace(",", "||"), ["--delimiter", "||"]),
    "spaces for delimiters": (lambda r: saved(r, sep=" "), ["--delimiter", " "]),
    "spaces around quotes": (lambda r: saved(r, quoting=1).replace(",", " , "), []),
    "mixed line endings": (lambda r: saved(r).replace("\n", "\r\n", 7), []),
    "old Mac line endings": (lambda r: saved(r, lineterminator="\r"), []),
    "a line of spaces": (lambda r: with_line(r, 3, "   ") + " ", []),
    "inch marks": (lambda r: saved(r.assign(n="@")).replace("@", '5" pipe'), []),
    "cells of two lines": (lambda r: saved(r.assign(n="a\nb")), []),
    "found decimal commas": (lambda r: saved(r, sep=";", decimal=","), []),
    "quoted decimal commas": (lambda r: saved(r, decimal=","), []),
    "labels with decimal commas": (
        lambda r: saved(r.astype({"plan": float}), sep=";", decimal=","),
        [],
    ),
    "French": (lambda r: saved(with_grouping(r, "\xa0"), sep=";", decimal=","), []),
    "Swiss": (lambda r: saved(with_grouping(r, "'"), sep=";"), []),
    "found thousands": (lambda r: saved(with_grouping(r, ",")), []),
    "found German": (lambda r: saved(with_grouping(r, "."), sep=";", decimal=","), []),
    "hash in a cell": (lambda r: saved(r.assign(n="#1")[["n", *r]]), []),
    "late quotes": (lambda r: saved(r.assign(n=["a"] * 19 + ['b,"c'])), []),
}


@pytest.mark.parametrize(("save", "options"), SAME.values(), ids=SAME)
def test_gives_the_clean_result(case, explain, save, options):
    written, said = explain(case.path, save(case.rows), *options)
    assert written is not None, said
    assert_same(written, case.expected())


REFUSED = {
    "sorted with its header": (
        lambda r: "".join(sorted(saved(r).splitlines(keepends=True))),
        "above its header.* looks like data",
    ),
    "empty or all missing": (lambda r: with_line(r, 3, ",,,,"), "row 3 is empty.*--empty-rows"),
    "short line": (lambda r: with_line(r, 5, "1,2"), "line 6 has fewer fields"),
    "long line": (lambda r: with_line(r, 21, "1,2,NA,1,True,6"), "line 22 has more fields"),
    "open quote": (lambda r: with_line(r, 5, '"1,2,NA,1,True'), "quote"),
    "both decimal marks": (
        lambda r: saved(r.assign(ratio=["0,5"] * 19 + ["1.25"]), sep=";"),
        "'0,5' in row 1.*mark '.' of its cell '1.25'",
    ),
    "commas": (
        lambda r: saved(with_grouping(r, ",").assign(ratio=1)),
        r"'\d,\d{3}' in row 1.*decimals or thousands",
    ),
    "open quote in the last cell": (
        lambda r: saved(r.assign(n="a")).replace(",a\n", ',"a\n', 1),
        "line 2 has an unclosed quote",
    ),
    "two stray quotes": (
        lambda r: saved(r.assign(n="a")).replace(",a\n", ',"a\n', 2),
        "line 2 has an unclosed quote",
    ),
    "points": (
        lambda r: saved(with_grouping(r, ".").assign(ratio=1), sep=";"),
        "decimals or thousands",
    ),
    "percent": (lambda r: with_line(r, 2, "1,5%,NA,1,True"), "'5%' in row 2.*Write the number"),
    "date": (lambda r: with_line(r, 2, "1,2024-05-01,NA,1,True"), "row 2.*Write the number"),
    "word among numbers": (lambda r: with_line(r, 2, "1,k.A.,NA,1,True"), "pass --na=k.A."),
    "only words": (in_german, "Write the number.*--true and --false"),
    "label's case": (lambda r: saved(r).replace("North", "NORTH"), "knows as 'North'"),
    "label's full stop": (lambda r: saved(r).replace("North", "North."), "knows as 'North'"),
    "totals": (
        lambda r: with_line(r, 21, f"{r['net income'].sum()},{r['ratio'].sum():.2f},,,"),
        "last row, 21, holds the totals",
    ),
    "padded label": (lambda r: saved(r).replace("North", "North\0"), "knows as 'North'"),
    "lost zeros": (lambda r: saved(r).replace(",007,", ",7,"), "knows as '007'"),
    "text for a number": (lambda r: saved(r.assign(plan="gold")), "categories for it are 1, 2, 30"),
    "absent column": (lambda r: saved(r.drop(columns="plan")), "lack column 'plan'"),
    "repeated column": (lambda r: saved(r[[*r, "ratio"]]), "'ratio' more than once"),
    "no header": (lambda r: saved(r, header=False), "looks like data"),
    "another code page": (lambda r: saved(r).encode("mac_roman"), "another encoding.*--encoding"),
    "nothing": (lambda r: "", "it is empty"),
}


@pytest.mark.parametrize(("save", "cause"), REFUSED.values(), ids=REFUSED)
def test_names_the_cause(case, explain, save, cause):
    written, said = explain(case.path, save(case.rows))
    assert written is None
    assert re.fullmatch(f"vecshap: error: rows.csv: .*{cause}.*\n", said)
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_CHARS", 100)
    monkeypatch.setattr(arrow_columns, "_MAX_BATCH_ROWS", 7)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("last", ["1,2\n", '"1,2,NA,1,True\n1,2,NA,1,True\n'])
def test_a_late_broken_line_is_named(case, explain, last):
    lines = "1,2,NA,1,True\r\n\n \n" + "1,2,NA,1,True\r" * 150 + "1,2,NA,1,True\n" * 150
    written, said = explain(case.path, "Title\n" + saved(case.rows) + lines + last)
    assert written is None
    assert "line 326 has" in said


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(20))
def test_no_row_is_lost_or_shifted_between_blocks(case, explain, seed):
    rng = np.random.default_rng(seed)
    pieces = ["a", "b c", '"', ",", ";", "\n", "\r\n", "ü", "\n" * 120]
    ids = ["x" + "".join(rng.choice(pieces, rng.integers(4))) + "x" for _ in range(20)]
    rows = case.rows.assign(id=ids).iloc[:, rng.permutation(6)]
    content = saved(rows, sep=rng.choice([",", ";", "\t"]), lineterminator="\r\n") + " \n"
    written, said = explain(case.path, content, "--keep=id")
    assert written is not None, said
    assert written.pop("id").tolist() == ids
    assert_same(written, case.expected(rows))


@pytest.mark.usefixtures("small_blocks")
def test_na_may_not_take_every_value_of_a_feature(case, explain):
    content, options = in_german(case.rows), ["--na=WAHR", "--na=FALSCH"]
    assert "no value in column 'member'" in explain(case.path, content, *options)[1]
    assert "column 'plan'" in explain(case.path, saved(case.rows.assign(plan="-")), "--na=-")[1]
    assert "go together" in explain(case.path, content, "--true=WAHR")[1]
    assert "only one of" in explain(case.path, content, *options, "--true=WAHR", "--false=x")[1]
    # One late value is enough, and a column that was missing anyway is no fault of --na.
    for last, spelling in (0.5, "-"), (np.nan, "NaN"), (np.nan, ""):
        rows = case.rows.assign(ratio=[np.nan] * 19 + [last])
        written, _ = explain(case.path, saved(rows, na_rep=spelling), "--na=-")
        assert_same(written, case.expected(rows))


@pytest.mark.parametrize("block_chars", [1, 1000])
def test_a_footnote_is_no_row(case, explain, monkeypatch, block_chars):
    monkeypatch.setattr(csv_file, "_BLOCK_CHARS", block_chars)
    rows = case.rows.assign(id="x")[["id", *case.rows]]
    content = saved(rows) + "y,,,,,\n,,,,,\nSource: Office,,,,,\nMay,,,,,\n"
    assert re.search("only 'Source: Office'.*--empty-rows skip", explain(case.path, content)[1])
    for choice, last in ("skip", []), ("explain", ["", "Source: Office", "May"]):
        written, _ = explain(case.path, content, "--keep=id", "--empty-rows", choice)
        assert written["id"].fillna("").tolist() == ["x"] * 20 + ["y", *last]
    assert len(explain(case.path, with_line(rows, 3, ",,,,,") + "y,,,,,\n")[0]) == 21


@pytest.mark.parametrize(
    "option",
    [
        "--sheet=x",
        "--delimiter=;",
        "--encoding=ascii",
        "--skip=1",
        "--no-header",
        "--empty-rows=skip",
    ],
)
def test_an_option_for_another_kind_of_file_is_refused(case, explain, option):
    content = saved(case.rows) if "sheet" in option else case.rows
    assert (
        f"{option.split('=')[0]} does nothing for rows." in explain(case.path, content, option)[1]
    )


def test_an_option_may_be_for_the_background_alone(case, explain):
    pytest.importorskip("openpyxl")
    case.rows.to_excel("b.xlsx", sheet_name="May")
    assert len(explain(case.path, case.rows, "--background=b.xlsx", "--sheet=May")[0]) == 20
    assert "but it has 'May'" in explain(case.path, None, "--sheet=June", name="b.xlsx")[1]


def test_a_late_letter_of_a_code_page_asks_for_the_encoding(case, explain, monkeypatch):
    monkeypatch.setattr(text_file, "_SAMPLE_BYTES", 30)
    content = saved(case.rows).encode("cp1252")
    assert "--encoding cp1252" in explain(case.path, content)[1]
    assert_same(explain(case.path, content, "--encoding", "cp1252")[0], case.expected())


def test_kept_text_of_a_guessed_encoding_is_shown(case, explain):
    name = "M\u00fcller\u2019s 5 \u20ac"
    written, said = explain(case.path, saved(case.rows.assign(n=name)).encode("cp1252"), "--keep=n")
    assert set(written["n"]) == {name}
    assert f"read as cp1252, so column 'n' holds {name!r}" in said


def test_a_cut_archive_is_refused(case, explain):
    packed = gzip.compress(saved(case.rows).encode())[:-20]
    assert "cannot be decompressed" in explain(case.path, packed, name="rows.csv.gz")[1]


@pytest.mark.parametrize("options", [[], ["--decimal", ","], ["--skip", "3"]])
def test_a_workbook_is_read_from_the_sheet_with_the_features(case, explain, options):
    pytest.importorskip("openpyxl")
    rows = case.rows.assign(id=range(20), ratio=case.rows["ratio"].fillna(1.234).shift())
    with pd.ExcelWriter("rows.xlsx") as workbook:
        pd.DataFrame({"Read me": ["Hello"]}).to_excel(workbook, sheet_name="notes")
        pd.DataFrame().to_excel(workbook, sheet_name="empty")
        rows.to_excel(workbook, sheet_name="rows", startrow=3, startcol=1, index=False)
        workbook.sheets["rows"]["B2"] = "Customers"
    written, said = explain(case.path, None, "--keep=id", *options, name="rows.xlsx")
    assert written is not None, said
    assert written.pop("id").tolist() == list(map(str, range(20)))
    assert_same(written, case.expected(rows))


def test_a_workbook_s_numbers_do_not_tell_the_mark_of_its_text(case, explain):
    pytest.importorskip("openpyxl")
    with_grouping(case.rows, ".").to_excel("rows.xlsx")
    assert "--decimal ," in explain(case.path, None, name="rows.xlsx")[1]
    written, _ = explain(case.path, None, "--decimal", ",", "--keep=ratio", name="rows.xlsx")
    assert written.pop("ratio")[0] == str(case.rows["ratio"][0])
    assert_same(written, case.expected())


def test_a_workbook_s_errors_and_rival_sheets_are_refused(case, explain):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter("rows.xlsx") as workbook:
        case.rows.to_excel(workbook, sheet_name="May")
        case.rows.assign(ratio="#DIV/0!").to_excel(workbook, sheet_name="June")
    assert "'May', 'June': choose with --sheet" in explain(case.path, None, name="rows.xlsx")[1]
    assert_same(explain(case.path, None, "--sheet=May", name="rows.xlsx")[0], case.expected())
    assert "'#DIV/0!' in row 1" in explain(case.path, None, "--sheet=June", name="rows.xlsx")[1]


def test_json_lines_may_leave_out_missing_values_and_keep_long_ids(case, explain):
    rows = case.rows.iloc[1:].assign(id=2**70 + 1)
    records = [{k: v for k, v in row.items() if v == v} for row in rows.to_dict("records")]
    content = "\ufeff" + "".join(json.dumps(record) + "\r\n\n" for record in records)
    written, _ = explain(case.path, content, "--keep=id", name="rows.jsonl")
    assert set(written.pop("id")) == {str(2**70 + 1)}
    assert_same(written, case.expected(rows))
    assert "surrogates" in explain(case.path, content + '{"region": "\\ud800"}', name="r.jsonl")[1]
    for last in ("[1]", '{"ratio":'):
        assert "line 39 is not a JSON" in explain(case.path, content + last, name="rows.jsonl")[1]


def test_a_point_in_the_wrong_place_is_not_dropped(case, explain):
    written, said = explain(case.path, saved(case.rows, sep=";"), "--decimal", ",")
    assert written is None
    assert "no number with the decimal mark ','" in said


def test_three_decimals_need_no_option_between_commas(case, explain):
    rows = case.rows.assign(ratio=1.234)
    assert_same(explain(case.path, saved(rows))[0], case.expected(rows))


def test_compressed_rows_and_no_rows(case, explain):
    packed = gzip.compress(saved(case.rows).encode())
    assert_same(explain(case.path, packed, name="rows.csv.gz")[0], case.expected())
    for nothing in (saved(case.rows[:0]), case.rows[:0]):
        assert_same(explain(case.path, nothing)[0], case.expected()[:0])
        assert explain(case.path, nothing, "--top", "1")[0].shape == (0, 4)


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    xgboost = pytest.importorskip("xgboost")
    rows = np.random.default_rng(0).integers(-2, 3, size=(90, 3)).astype(float)
    model = xgboost.XGBClassifier(n_estimators=3, missing=-2, n_jobs=1)
    path = str(tmp_path_factory.mktemp("unnamed") / "model.ubj")
    model.fit(rows, rows.argmax(axis=1)).save_model(path)
    return Case(path, model, pd.DataFrame(rows[:10]))


def test_a_model_without_names_reads_by_position(unnamed, explain):
    path, rows, expected = unnamed.path, unnamed.rows, unnamed.expected()
    assert list(expected)[:2] == ["shap_0_0", "shap_0_1"]
    assert_same(explain(path, saved(rows), "--missing", "-2")[0], expected)
    assert_same(
        explain(path, saved(rows, header=False), "--missing=-2", "--no-header")[0], expected
    )
    assert "--no-header" in explain(path, saved(rows, header=False))[1]
    with_id = saved(rows, index=True, index_label="id")
    assert "--keep" in explain(path, with_id)[1]
    assert_same(explain(path, with_id, "--missing=-2", "--keep=id")[0].iloc[:, 1:], expected)


@pytest.mark.parametrize("title", ["Report;;\n", "Report, May\n\n", "By;Jo;\n", "sep=;\n"])
def test_a_model_without_names_passes_over_a_title(unnamed, explain, title):
    content = title + saved(unnamed.rows, sep=";", decimal=",")
    written, _ = explain(unnamed.path, content, "--missing=-2")
    assert_same(written, unnamed.expected())


def test_a_delimiter_that_ends_each_line_adds_no_column(unnamed, explain):
    content = saved(unnamed.rows).replace("\n", ",\n")
    assert_same(explain(unnamed.path, content, "--missing=-2")[0], unnamed.expected())
    shifted = "a,b,c,\n" + saved(unnamed.rows, header=False, index=True)
    assert explain(unnamed.path, shifted)[0] is None


def test_a_row_of_missing_values_can_be_explained(unnamed, explain):
    rows = unnamed.rows.reindex([0, -1, 1])
    written, _ = explain(unnamed.path, saved(rows), "--missing=-2", "--empty-rows=explain")
    assert_same(written, unnamed.expected(rows))


def test_a_model_without_names_matches_its_background_to_the_rows(unnamed, explain):
    rows = unnamed.rows.set_axis(list("abc"), axis=1)
    rows[list("cab")].to_csv("background.csv", index=False)
    written, _ = explain(unnamed.path, saved(rows), "--missing=-2", "--background=background.csv")
    assert_same(written, vecshap.TreeExplainer(unnamed.model, rows)(rows).to_frame())


def test_several_outputs_suffix_the_reasons_and_give_probabilities(unnamed, explain):
    path, content = unnamed.path, saved(unnamed.rows)
    written, _ = explain(path, content, "--top", "1", "--direction", "both")
    assert list(written)[:4] == ["reason_1_0", "reason_1_value_0", "reason_1_shap_0", "reason_1_1"]
    options = "--missing=-2", "--background=rows.csv", "--model-output=probability", "--class=2"
    expected = unnamed.model.predict_proba(unnamed.rows.to_numpy())[:, 2]
    np.testing.assert_allclose(explain(path, content, *options)[0].sum(axis=1), expected, atol=1e-6)
    assert "the model has '0', '1', '2'" in explain(path, content, "--class", "yes")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json", "rows.csv", "-o", "o.csv"], "cannot read the model file"),
        (["MODEL", "absent.csv", "-o", "o.csv"], "absent.csv: there is no such file"),
        (["MODEL", "text.doc", "-o", "o.csv"], "suffix"),
        (["MODEL", "text.xlsx", "-o", "o.csv"], "text.xlsx: it cannot be read as a workbook"),
        (["MODEL", "text.parquet", "-o", "o.csv"], "text.parquet: .*not a parquet file"),
        (["MODEL", "rows.csv", "-o", "o.json"], "must end in .csv or .parquet"),
        (["MODEL", "rows.csv", "-o", "absent/o.csv"], "No such file.*absent/o.csv"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--keep", "key"], "--keep names 'key'"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--keep", "base_value"], "name 'base_value'"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--class", "1"], "no classes"),
        (["MODEL", "rows.csv", "-o", "o.csv", "--model-output=response"], "--background"),
    ],
)
def test_bad_arguments_are_one_line(case, explain, capsys, arguments, cause):
    for name in ("rows.csv", "text.doc", "text.xlsx", "text.parquet"):
        Path(name).write_text(saved(case.rows.assign(base_value=0)), "utf-8")
    assert main(["explain", *(case.path if each == "MODEL" else each for each in arguments)]) == 1
    assert re.fullmatch(f"vecshap: error: .*{cause}.*\n", capsys.readouterr().err)


def test_an_absent_library_gives_the_install_command(case, explain, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert 'pip install ".[cli]"' in explain(case.path, saved(case.rows))[1]

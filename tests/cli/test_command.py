"""Runs the installed program."""

import csv
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import vecshap
from support.models.command import assert_same, customers, read_result

PROGRAM = str(Path(sys.executable).with_name("vecshap"))


def run(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=120)


def succeed(*arguments):
    result = run(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_csv_gives_the_layout_of_to_frame_and_keeps_ids_as_typed(case):
    rows = case.rows.iloc[:, ::-1]
    ids = [f"{i:03}" for i in range(len(rows))]
    rows.assign(id=ids, note="unused").to_csv("Jo's rows[1].csv", index=False)
    succeed("explain", case.path, "Jo's rows[1].csv", "-o", "out.csv", "--keep", "id")
    assert_same(
        read_result(Path("out.csv")),
        vecshap.TreeExplainer(case.model)(rows.assign(id=ids)).to_frame(keep="id"),
    )


def test_parquet_streams_in_batches_and_keeps_types(case):
    rows = case.rows.sample(70_000, replace=True, random_state=0, ignore_index=True)
    kept = pd.DataFrame(
        {"n": np.arange(len(rows), dtype=np.uint32), "day": pd.Timestamp(0, tz="UTC")}
    )
    rows.join(kept).to_parquet("rows.parquet")
    succeed("explain", case.path, "rows.parquet", "-o", "out.parquet", "--keep", "n,day")
    written = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(written[["n", "day"]], kept)
    assert_same(written.iloc[:, 2:], case.expected(rows))


def test_reasons_for_one_class_against_a_background():
    rows, target = customers()
    rows = rows[["net income", "ratio"]]
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    forest.fit(rows, np.where(target > target.median(), "yes", "no"))
    vecshap.TreeEnsemble.from_model(forest).save("forest.vecshap")
    rows.to_parquet("rows.parquet")
    rows.tail(9).iloc[:, ::-1].to_csv("background.csv", index=False)
    options = "--top", "2", "--class", "yes", "--background", "background.csv", "--threads", "1"
    succeed("explain", "forest.vecshap", "rows.parquet", "-o", "out.parquet", *options)
    written = pd.read_parquet("out.parquet")
    reasons = vecshap.TreeExplainer(forest, rows.tail(9))(rows)[..., "yes"].top_reasons(2)
    for rank in (1, 2):
        columns = [f"reason_{rank}{suffix}" for suffix in ("", "_value", "_shap")]
        expected = reasons[reasons["rank"] == rank].set_index("row")[["feature", "value", "shap"]]
        expected = expected.astype({"feature": "str"}).set_axis(columns, axis=1)
        assert_same(written[columns], expected.reindex(rows.index))
    assert list(written)[6:] == ["base_value"]


def test_no_text_in_a_csv_can_run_as_a_formula(case):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1", "-5", "a=b"]
    case.rows.head(8).assign(**{"=id": texts}).to_csv("rows.csv", index=False)
    succeed("explain", case.path, "rows.csv", "-o", "out.csv", "--keep", "=id")
    with open("out.csv", newline="", encoding="utf-8") as file:
        written = [line[0] for line in csv.reader(file)]
    assert written == ["'=id", *(f"'{text}" for text in texts[:6]), "-5", "a=b"]


def test_a_late_error_is_one_line_and_leaves_the_old_output(case):
    header, line = case.rows.head(1).to_csv(index=False).splitlines(keepends=True)
    Path("rows.csv").write_text(header + line * 70_000 + '"ma\nny",1,North,1,True\n', "utf-8")
    Path("out.csv").write_text("old")
    result = run("explain", case.path, "rows.csv", "-o", "out.csv")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "rows.csv: column 'net income' holds 'ma\\nny' in row 70001" in result.stderr
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["out.csv", "rows.csv"]


def test_an_input_is_never_replaced(case):
    Path("rows.csv").write_text("rows")
    Path("link.csv").symlink_to("rows.csv")
    result = run("explain", case.path, "rows.csv", "-o", "link.csv")
    assert (result.returncode, Path("rows.csv").read_text()) == (1, "rows")
    assert "would replace the input rows.csv" in result.stderr


def test_a_terminal_sees_progress_and_a_signal_leaves_no_file(case):
    case.rows.sample(3_000_000, replace=True, random_state=0).to_parquet("rows.parquet")
    terminal, attached = pty.openpty()
    termios.tcsetwinsize(attached, (24, 80))
    command = [PROGRAM, "explain", case.path, "rows.parquet", "-o", "out.csv", "--top", "4"]
    with subprocess.Popen(command, stderr=attached) as process:
        os.close(attached)
        shown, deadline = b"", time.monotonic() + 60
        while b"row/s" not in shown and time.monotonic() < deadline:
            shown += os.read(terminal, 1024)
        process.terminate()
    os.close(terminal)
    assert b"/3.00M" in shown
    assert process.returncode == 128 + signal.SIGTERM
    assert os.listdir() == ["rows.parquet"]


def test_a_report_samples_a_long_file_but_has_the_chosen_row(case):
    case.rows.assign(id=[f"customer {i}" for i in range(20)]).to_csv("rows.csv", index=False)
    options = "--id", "id", "--row", "customer 13", "--max-rows", "5"
    result = run("report", case.path, "rows.csv", "-o", "report.html", *options)
    assert result.returncode == 0, result.stderr
    page = Path("report.html").read_text("utf-8")
    assert all(text in page for text in ("customer 13", "a random 5 of 20 rows", "net income"))


def test_info_describes_the_build_and_the_model(case):
    facts = dict(line.split(maxsplit=1) for line in succeed("info", case.path).splitlines())
    assert facts["isa"] == vecshap.build_info()["isa"]
    assert (facts["trees"], facts["categorical"]) == ("15", "2: 'region', 'plan'")


def test_python_m_runs_the_command_and_a_usage_error_is_one_line():
    command = [sys.executable, "-m", "vecshap", "explain", "model"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "required: DATA, -o" in result.stderr

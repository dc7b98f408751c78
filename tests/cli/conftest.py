from pathlib import Path

import pandas as pd
import pytest

from support.models.command import lightgbm_case, read_result
from vecshap._cli import main


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    return lightgbm_case(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def explain(capsys):
    """Calls the program's entry point, which is quicker than starting it. Returns the result, or
    None after an error, and what was said. With no `content`, the file `name` must exist."""

    def run(model, content, *options, name="rows.csv", out="out.parquet"):
        if isinstance(content, pd.DataFrame):
            content.to_parquet(name := "rows.parquet")
        elif content is not None:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["explain", model, name, "-o", out, *options])
        return None if status else read_result(Path(out)), capsys.readouterr().err

    return run

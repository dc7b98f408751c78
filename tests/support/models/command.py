"""A table with every kind of column, and model files trained on it, for the command's tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import vecshap


class Case(NamedTuple):
    path: str
    model: object
    rows: pd.DataFrame

    def expected(self, rows=None):
        return vecshap.TreeExplainer(self.model)(self.rows if rows is None else rows).to_frame()


def customers():
    rng = np.random.default_rng(0)
    n = 300
    rows = pd.DataFrame(
        {
            "net income": rng.integers(500, 9000, n),
            "ratio": np.where(np.arange(n) % 7 == 1, np.nan, rng.normal(size=n).round(2)),
            "region": pd.Categorical(rng.choice(["North", "NA", "Zürich", "007"], n)),
            "plan": pd.Categorical(rng.choice([2, 1, 30], n)),
            "member": rng.random(n) > 0.5,
        }
    )
    rows.loc[2, "region"] = np.nan
    effects = rows["region"].cat.codes, rows["plan"].cat.codes, rows["member"]
    return rows, rows["net income"] / 3000 + rows["ratio"].fillna(2) + sum(effects)


def lightgbm_case(folder, rows=None):
    import lightgbm

    usual, target = customers()
    rows = usual if rows is None else rows
    model = lightgbm.LGBMRegressor(n_estimators=15, min_data_per_group=5, verbose=-1, n_jobs=1)
    model.fit(rows, target).booster_.save_model(folder / "model.txt")
    return Case(str(folder / "model.txt"), model, rows.head(20))


def saved(rows, **options):
    return rows.to_csv(**{"index": False, "lineterminator": "\n", **options})


def read_result(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, dtype={"id": str})


def assert_same(written, expected):
    pd.testing.assert_frame_equal(
        written, expected.reset_index(drop=True), check_dtype=False, rtol=0, atol=1e-12
    )

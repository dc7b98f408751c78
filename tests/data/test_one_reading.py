"""A row has the same values in any company and any container, and they sum to its library's own
prediction. Where a container cannot say what a number means, the row is refused instead."""

import io
import re
import zlib
from contextlib import redirect_stderr
from functools import cache
from typing import NamedTuple

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vecshap
from support.models.labelled import FITS, LABELS, N_ROWS, category_columns, training_rows
from vecshap._cli import main

# The libraries themselves refuse these labels.
UNTRAINABLE = {
    "xgboost": ("fractions", "booleans"),
    "committee": ("fractions", "booleans"),
    "catboost": ("fractions",),
}


class Case(NamedTuple):
    rows: pd.DataFrame
    explainer: vecshap.TreeExplainer
    expected: pd.DataFrame


@cache
def case_of(library, kind, has_text):
    rows, target = training_rows(LABELS[kind], has_text, has_missing=library != "catboost")
    if library == "lightgbm, ordered":  # Its file then does not say which columns had categories.
        rows["a"] = rows["a"].cat.as_ordered()
    model = FITS[library](rows, target)
    explainer = vecshap.TreeExplainer(model)
    e = explainer(rows)
    assert np.abs(e.values[:, 1]).max() > 0.1
    np.testing.assert_allclose(e.base_values + e.values.sum(axis=1), model.predict(rows), atol=1e-5)
    return Case(rows, explainer, pd.DataFrame(e.values, columns=rows.columns))


def as_objects(rows):
    return pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in as_cells(rows)})


def with_object_labels(rows):
    """Dask turns them into text."""
    return rows.assign(**as_objects(rows[category_columns(rows)]))


def as_cells(rows, missing=np.nan):
    for name, column in rows.items():
        yield name, [missing if pd.isna(cell) else cell for cell in column.astype(object)]


def as_lists(rows):
    return [list(row) for row in zip(*dict(as_cells(rows)).values(), strict=True)]


def as_inferred(rows):
    """With the dtypes that a frame built from these few rows would have."""
    return pd.DataFrame(dict(as_cells(rows)))


def with_own_categories(rows):
    """Each category column lists only the labels in these rows, and backwards."""
    used = {name: rows[name].cat.remove_unused_categories() for name in category_columns(rows)}
    return rows.assign(
        **{n: c.cat.reorder_categories(c.cat.categories[::-1]) for n, c in used.items()}
    )


def as_plain_arrow(rows):
    table = pa.Table.from_pandas(rows, preserve_index=False)
    columns = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table]
    return pa.table(columns, table.column_names)


def as_first_seen_arrow(rows):
    columns = dict(zip(rows, as_plain_arrow(rows), strict=True))
    return pa.table(columns | {n: columns[n].dictionary_encode() for n in category_columns(rows)})


def in_python(make):
    def explain(explainer, rows, folder):
        return explainer.shap_values(make(rows))

    return explain


def in_dask(make):
    def explain(explainer, rows, folder):
        frame = dask.dataframe.from_pandas(make(rows.reset_index(drop=True)), npartitions=2)
        result = vecshap.dask.explain(explainer, frame).compute(scheduler="sync")
        return result[[f"shap_{name}" for name in rows]].to_numpy()

    return explain


def in_a_file(suffix, write):
    def explain(explainer, rows, folder):
        model, given, out = (str(folder / name) for name in ("m", f"rows{suffix}", "out.parquet"))
        explainer.model.save(model)
        write(rows, given)
        options = ["--empty-rows", "explain"] if suffix == ".csv" else []
        with redirect_stderr(io.StringIO()) as said:
            if main(["explain", model, given, "-o", out, *options]):
                raise vecshap.InputError(said.getvalue())
        return pd.read_parquet(out)[[f"shap_{name}" for name in rows]].to_numpy()

    return explain


# Whether it declares which columns hold labels, and how to explain rows in it.
CONTAINERS = {
    "list": (False, in_python(as_lists)),
    "array": (False, in_python(pd.DataFrame.to_numpy)),
    "object array": (False, in_python(lambda rows: np.array(as_lists(rows), object))),
    "pandas": (True, in_python(pd.DataFrame.copy)),
    "pandas, own categories": (True, in_python(with_own_categories)),
    "pandas, objects": (True, in_python(as_objects)),
    "pandas, inferred": (False, in_python(as_inferred)),
    "polars": (False, in_python(lambda rows: pl.from_arrow(as_plain_arrow(rows)))),
    "arrow": (True, in_python(lambda rows: pa.Table.from_pandas(rows, preserve_index=False))),
    "arrow, first seen": (True, in_python(as_first_seen_arrow)),
    "arrow, plain": (False, in_python(as_plain_arrow)),
    "dask": (True, in_dask(pd.DataFrame.copy)),
    "dask, objects": (False, in_dask(with_object_labels)),
    "csv": (True, in_a_file(".csv", lambda rows, path: rows.to_csv(path, index=False))),
    "parquet": (True, in_a_file(".parquet", lambda rows, path: rows.to_parquet(path, index=False))),
}
HAVE_NO_NAMES = ("list", "array", "object array")
FILES = ("csv", "parquet")


def is_applicable(library, kind, container):
    if library == "xgboost without labels":
        # By its library's own rule, numbers are codes, and a frame's order is that of training.
        is_text = isinstance(LABELS[kind][0], str)
        return container in ("pandas", "arrow", "dask") or (is_text and "own" not in container)
    return container not in FILES or library not in ("pipeline", "committee")


def may_refuse(library, kind, container):
    declares_labels, _ = CONTAINERS[container]
    if library == "xgboost without labels":
        return container not in ("pandas", "arrow", "dask")
    if library == "lightgbm, ordered":
        return container not in ("pandas", "pandas, own categories", "arrow", "dask")
    if library == "pipeline":  # Its own `predict` fails on these, or misreads their nulls.
        return container in ("dask, objects", "polars", "pandas, inferred", "list", "array")
    if library == "catboost":  # As in CatBoost, 1.0 is no label.
        return container == "array"
    is_ambiguous = kind in ("from one", "fractions") and library != "histogram"
    is_not_codes = kind == "years" and library != "histogram" and container in HAVE_NO_NAMES
    return (is_ambiguous and not declares_labels) or is_not_codes


@pytest.mark.parametrize("has_text", [False, True], ids=["alone", "beside text"])
@pytest.mark.parametrize(
    ("library", "kind"),
    [
        (lib, kind)
        for lib in FITS
        for kind in LABELS
        if kind not in UNTRAINABLE.get(lib.split()[0], ())
    ],
)
def test_a_row_has_one_explanation(library, kind, has_text, tmp_path):
    rows, explainer, expected = case_of(library, kind, has_text)
    random = np.random.default_rng(zlib.crc32(f"{library} {kind} {has_text}".encode()))
    faults = []
    for container, (_, explain) in CONTAINERS.items():
        if not is_applicable(library, kind, container):
            continue
        # Row 0 lacks `x` and `b`, and row 1 lacks `a`, so alone they show least about the types.
        batches = [[0], [1], *(random.choice(N_ROWS, size) for size in (1, 3, 40))]
        if container in FILES or container.startswith("dask"):
            batches = [batches[random.integers(4)], batches[4]]
        for batch in batches:
            names = rows.columns if container in HAVE_NO_NAMES else random.permutation(rows.columns)
            try:
                values = explain(explainer, rows.iloc[batch][names], tmp_path)
            except (vecshap.InputError, vecshap.InputTypeError) as error:
                if not (
                    may_refuse(library, kind, container)
                    and re.search("column|step|'a'", str(error))
                ):
                    faults.append(f"{container}, {len(batch)} rows: {error}")
                continue
            if not np.allclose(values, expected.iloc[batch][names], rtol=0, atol=1e-12):
                faults.append(f"{container}, rows {batch[:3]}: other values")
    assert not faults, "\n".join(faults)

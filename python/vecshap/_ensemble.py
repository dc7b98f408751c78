"""A converted model: validated trees, and how to read rows for them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vecshap import _core
from vecshap._converters import convert, convert_file, find_file_reader
from vecshap._converters.flat_arrays import convert_arrays
from vecshap._data.dense_zeros import refuse_dense_zeros
from vecshap._data.encoding import Matrix, encode
from vecshap._data.inputs import as_table
from vecshap._data.match_columns import match_columns
from vecshap._data.schema import Schema
from vecshap._data.table import Table
from vecshap._errors import InputError, ModelError, UnsupportedModelError
from vecshap._model.conversion import Conversion, Rounds, no_best_round, with_code_counts
from vecshap._model.labels import OutputLabels, check_labels
from vecshap._model.model_file import reading
from vecshap._model.verify import check_conversion
from vecshap._support.advice import option
from vecshap._support.allocation import allocate
from vecshap._support.arguments import is_count
from vecshap._support.running import Run, RunSettings
from vecshap._system.paths import FilePath, system_path


def _check_model_start(start: bytes) -> None:
    if not _core.Ensemble.has_saved_signature(start):
        find_file_reader(start)


def _check_saved_start(start: bytes) -> None:
    if not _core.Ensemble.has_saved_signature(start):
        _core.Ensemble.from_bytes(start)  # Its refusal says what is wrong.


class TreeEnsemble:
    """An immutable sum of trees that reads rows as the library that trained it does.

    Make one with `from_model`, `from_xgboost_dump`, `from_arrays` or `load`.
    """

    def __init__(self, trees: _core.Ensemble, schema: Schema, labels: OutputLabels) -> None:
        self._trees = trees
        self._schema = with_code_counts(schema, lambda: trees)
        self._labels = labels

    @classmethod
    def from_model(
        cls,
        model: Any,
        *,
        missing: float | None = None,
        rounds: int | Rounds = None,
        combinations: str | None = None,
        codes: bool | None = None,
        new_labels: bool = False,
    ) -> "TreeEnsemble":
        """Convert a live model, a Pipeline or a model file.

        `missing` is the value that an XGBoost model takes for missing, which its files and
        Boosters do not store. `rounds` is a number of boosting rounds, "all", or "best" for those
        up to the best one of early stopping. `combinations="share"` accepts CatBoost's splits on
        combinations of columns, and shares each one's value equally among its categorical columns.
        `codes` says whether plain numbers in XGBoost's and LightGBM's categorical features are
        codes or labels, where the labels leave that open. `new_labels=True` accepts a column in
        which the model knows no label.
        """
        if codes is not None and not isinstance(codes, bool):
            raise InputError(f"codes is {codes!r}, but must be True, False or None")
        options = {
            "missing": missing,
            "combinations": combinations,
            "codes": codes,
            "new_labels": bool(new_labels),
        }
        if rounds is None or (isinstance(rounds, str) and rounds in ("best", "all")):
            return cls._read(model, rounds=rounds, **options)
        if not is_count(rounds):
            raise InputError(
                f'rounds is {rounds!r}, but must be "best", "all" or a positive integer'
            )
        whole = cls._read(model, rounds="all", **options)
        if int(rounds) > whole.n_rounds:
            raise InputError(
                f"{option('rounds', rounds)} is too many: the model has {whole.n_rounds} rounds"
            )
        return whole._with_trees(whole._trees.first_rounds(int(rounds)))

    @classmethod
    def _read(cls, model: Any, **options: Any) -> "TreeEnsemble":
        if isinstance(model, TreeEnsemble):
            return model._with_options(options)
        if not isinstance(model, str | os.PathLike):
            return cls._of(convert(model, **options))
        with reading(model, _check_model_start) as content:
            if _core.Ensemble.has_saved_signature(content):
                return cls._from_bytes(content)._with_options(options)
            return cls._of(convert_file(content, **options))

    @classmethod
    def from_xgboost_dump(
        cls,
        dump: Sequence[str] | FilePath,
        *,
        objective: str,
        base_score: Any,
        n_outputs: int,
        features: int | Sequence[str],
        num_parallel_tree: int | None = None,
        tree_weights: Sequence[float] | None = None,
        missing: float | None = None,
    ) -> Self:
        """Read `Booster.get_dump()`, as text or JSON, or the file that `dump_model` wrote.

        A dump lacks what the other arguments give: `base_score` as XGBoost reports it, the
        features' names or their number, `num_parallel_tree` if there are several outputs, and for
        dart, `tree_weights`.
        """
        from vecshap._converters.xgboost.dump import convert_dump

        return cls._of(
            convert_dump(
                dump,
                objective=objective,
                base_score=base_score,
                n_outputs=n_outputs,
                features=features,
                num_parallel_tree=num_parallel_tree,
                tree_weights=tree_weights,
                missing=missing,
            )
        )

    @classmethod
    def from_arrays(
        cls,
        *,
        feature_names: Sequence[str] | None = None,
        category_sets: Iterable[Iterable[int]] = (),
        **arrays: Any,
    ) -> Self:
        """Take trees from another library. docs/flat-arrays.md describes each field."""
        return cls._of(convert_arrays(arrays, feature_names, category_sets))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file that `save` wrote, in this release or any earlier one."""
        with reading(path, _check_saved_start) as content:
            return cls._from_bytes(content)

    def save(self, path: FilePath) -> None:
        """Write the model in vecshap's own format. The file is replaced whole or not at all."""
        import json

        if self._schema.derivation is not None:
            raise UnsupportedModelError(
                f"this model cannot be saved, since it needs {self._schema.derivation.description} "
                "to read rows, and the format holds no code. Pickle the explainer instead."
            )
        fields = {"schema": self._schema.to_json(), "labels": asdict(self._labels)}
        try:
            metadata = json.dumps(fields).encode()
        except TypeError as error:
            raise UnsupportedModelError(f"a class label cannot be saved: {error}") from error
        try:
            self._trees.with_metadata(metadata).save(system_path(path))
        except OSError as error:
            error.filename = os.fspath(path)
            raise

    @property
    def n_features(self) -> int:
        return self._schema.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._schema.names

    @property
    def n_outputs(self) -> int:
        return self._trees.n_outputs

    @property
    def n_trees(self) -> int:
        return self._trees.n_trees

    @property
    def n_rounds(self) -> int:
        """The most that `tree_limit` can be: 0 if the trees have no rounds."""
        return self._trees.n_rounds

    def predict(self, X: Any, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """The raw output: (n,), or (n, k) for several outputs."""
        table = as_table(X)
        features = table.select(match_columns(self._schema, table))
        out = allocate((table.n_rows, self.n_outputs), "Predict fewer rows at a time.")
        with Run(RunSettings(n_threads, progress=False), table.n_rows) as run:
            for rows, matrix in self._encoded_slices(features, run, self.n_outputs):
                out[rows] = self._trees.predict(matrix, run.for_core)
        result: NDArray[np.float64] = out[:, 0] if self.n_outputs == 1 else out
        return result[0] if table.is_one_row else result

    def __repr__(self) -> str:
        return (
            f"TreeEnsemble(n_trees={self.n_trees}, n_leaves={self._trees.n_leaves}, "
            f"n_features={self.n_features}, n_outputs={self.n_outputs})"
        )

    def __getstate__(self) -> tuple[bytes, Schema, OutputLabels]:
        return self._trees.to_bytes(), self._schema, self._labels

    def __setstate__(self, state: tuple[bytes, Schema, OutputLabels]) -> None:
        content, self._schema, self._labels = state
        self._trees = _core.Ensemble.from_bytes(content)

    def _with_trees(self, trees: _core.Ensemble) -> "TreeEnsemble":
        return TreeEnsemble(trees, self._schema, self._labels)

    def _encoded_slices(
        self, features: Table, run: Run, more_cells_per_row: int = 0
    ) -> Iterator[tuple[slice, Matrix]]:
        # Sparse rows take far less memory than their width suggests, and reading a frame has a cost
        # for each column of each slice. So however wide they are, their slices stay long.
        stays_long = features.is_sparse or features.is_frame or self._schema.derivation is not None
        n_cells = min(self._trees.n_columns, 2**13) if stays_long else self._trees.n_columns
        # Slices bound the memory of copies and checks. Rows that need neither stay whole, since the
        # core's set-up is paid once for each slice.
        schema = refuse_dense_zeros(self._schema, features)
        is_unchecked = schema.allows_nan and schema.allows_infinity
        if features.floats_need_no_copy and schema.reads_floats_as_given and is_unchecked:
            n_cells = 0
        for rows in run.slices(n_cells + more_cells_per_row):
            yield rows, encode(schema, features.rows(rows.start, rows.stop))

    def _with_options(self, options: dict[str, Any]) -> Self:
        if options["missing"] is not None:
            raise InputError(
                f"{option('missing')} applies on conversion, and this model is converted already"
            )
        if options["rounds"] == "best":
            raise no_best_round()
        if options["codes"] is None and not options["new_labels"]:
            return self
        schema = self._schema.as_told(options["codes"], options["new_labels"])
        if schema.derivation is not None:
            raise InputError("`codes` and `new_labels` need the original Pipeline or committee")
        return type(self)(self._trees, schema, self._labels)

    @classmethod
    def _of(cls, conversion: Conversion) -> Self:
        trees = conversion.arrays.validated()
        check_conversion(conversion, trees)
        labels = OutputLabels(conversion.output_names, conversion.classes, conversion.units)
        check_labels(conversion.schema, labels, trees.n_outputs)
        return cls(trees, conversion.schema, labels)

    @classmethod
    def _from_bytes(cls, content: bytes) -> Self:
        import json

        trees = _core.Ensemble.from_bytes(content)
        if not trees.metadata:  # It was saved from C++.
            return cls(trees, Schema(n_features=trees.n_columns), OutputLabels())
        fields = json.loads(trees.metadata)
        schema = Schema.from_json(fields["schema"])
        if schema.n_features != trees.n_columns:
            raise ModelError(f"it has {schema.n_features} features for {trees.n_columns} columns")
        labels = OutputLabels(**fields["labels"])
        check_labels(schema, labels, trees.n_outputs)
        return cls(trees, schema, labels)

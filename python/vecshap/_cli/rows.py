"""A file's rows as a model reads them, beside the columns that the user wants kept."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.emptied import EmptiedColumns
from vecshap._cli.header import Header, find_columns
from vecshap._cli.labels import LabelReader
from vecshap._cli.messages import RefusedCell, say
from vecshap._cli.numbers import NumberReader, with_plain_points
from vecshap._cli.sources import open_source
from vecshap._cli.totals import Totals
from vecshap._data.inputs import as_table
from vecshap._data.schema import Categories
from vecshap._data.table import Table
from vecshap._ensemble import TreeEnsemble
from vecshap._errors import InputError, VecshapError
from vecshap._explanation.arrow_columns import batch_rows
from vecshap._support.wording import abridged


class Batch(NamedTuple):
    features: Any
    """An Arrow batch with the model's features, in the model's order."""
    kept: dict[str, Any]
    first_row: int
    """Rows count from 1, below the header."""

    def table(self) -> Table:
        table = as_table(self.features)
        table.first_row = self.first_row
        return table


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Errors raised in the block are about this file."""
    try:
        yield
    except (VecshapError, pa.ArrowException, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error


class RowFile:
    def __init__(
        self,
        path: str,
        ensemble: TreeEnsemble,
        options: Namespace,
        keep: Sequence[str],
        *,
        is_background: bool = False,
    ) -> None:
        self._path, self._schema = path, ensemble._schema
        header = Header(self._schema)
        self._batch_rows = batch_rows(ensemble.n_features * ensemble.n_outputs)
        self._source = source = open_source(path, header, options)
        if is_background:  # It may or may not have the columns that are kept of the data.
            keep = [name for each in keep for name in each.split(",") if name in source.names]
        self._kept = find_columns(source.names, keep, "--id" if "id" in options else "--keep")
        features = header.features(source.names, list(self._kept.values()))
        self.columns = [column for column, _ in features]
        """For each of the model's features, its column in the file."""
        self.names = [name for _, name in features]
        self.n_rows = source.n_rows
        source.feature_columns = self.columns
        self._numbers = NumberReader(options, source.may_group_with_points)
        with_new_labels = find_columns(self.names, options.new_labels, "--new-labels").values()
        self._labels = {
            feature: LabelReader(
                categories,
                self.names[feature],
                source,
                self._numbers,
                self._warn,
                accepts_new=feature in with_new_labels,
            )
            for feature, categories in self._labelled_features(options).items()
            if categories.values or categories.lookup == "catboost_hash"
        }
        self._emptied = EmptiedColumns(self.names if options.na else [])
        self._has_noted_encoding = False
        if not options.codes:
            self._refuse_lost_labels()

    def _refuse_lost_labels(self) -> None:
        """A frame's labels may be numbers too, and nothing tells those from codes."""
        schema = self._schema
        # LightGBM names the columns even of an array, and stores the labels of any frame.
        if schema.keeps_names and schema.uses_frame_codes:
            names = abridged([self.names[feature] for feature in schema.uses_frame_codes])
            raise InputError(
                f"the model stores no category labels for {names}: write each label's position "
                "among the training categories in its place, and pass --codes"
            )

    def _warn(self, message: str) -> None:
        say("warning", f"{self._path}: {message}")

    def _labelled_features(self, options: Namespace) -> Mapping[int, Categories]:
        """The features whose cells are labels. Where a model lacks the labels of some features,
        `--codes` speaks only of those."""
        schema, named = self._schema, options.categories
        if options.codes and not schema.uses_frame_codes:
            return {j: each for j, each in schema.categories.items() if each.lookup != "labelled"}
        unplaced = schema.unplaced_categories
        if not unplaced or (schema.categories and not named):
            return schema.categories
        features = sorted(set(find_columns(self.names, named, "--categories").values()))
        if len(features) != len(unplaced):
            raise InputError(
                f"the model was trained on {len(unplaced)} category columns, and does not store "
                "which they were: name them all in --categories"
            )
        return dict(zip(features, unplaced, strict=True))

    def batches(self) -> Iterator[Batch]:
        """Some refusals come only after the last batch, so nothing may be published before it."""
        first_row, wanted = 1, [*self.columns, *self._kept.values()]
        totals = Totals()
        for columns in self._source.batches(wanted, self._batch_rows):
            given = list(map(_plain, columns, self.names))
            kept = dict(zip(self._kept, map(self._as_shown, columns[len(given) :]), strict=True))
            try:
                features = pa.record_batch(self._read(given), self.names)
            except RefusedCell as cell:
                raise self._refusal(cell, self._as_shown(given[cell.feature]), first_row) from None
            self._note_guessed_text(kept)
            self._emptied.add(given, features)
            if self._source.may_have_totals:
                totals.add([each for each in features.columns if pa.types.is_floating(each.type)])
            yield Batch(features, kept, first_row)
            first_row += features.num_rows
        totals.refuse(first_row - 1)
        self._emptied.refuse()
        for labels in self._labels.values():
            labels.refuse_if_none_known()

    def _read(self, given: list[Any]) -> list[Any]:
        numbers, labels = self._numbers, self._labels
        texts = {
            feature: column
            for feature, column in enumerate(given)
            if pa.types.is_string(column.type)
            and (feature not in labels or labels[feature].holds_numbers)
        }
        numbers.settle_decimal_mark(texts)
        return [
            labels[feature].read(feature, column if feature in texts else self._as_shown(column))
            if feature in labels
            else numbers.with_nulls(numbers.read(feature, column) if feature in texts else column)
            for feature, column in enumerate(given)
        ]

    def _as_shown(self, column: Any) -> Any:
        return with_plain_points(column) if self._source.has_stored_points else column

    def _refusal(self, cell: RefusedCell, column: Any, first_row: int) -> InputError:
        value = column[cell.row].as_py()
        shown = "nothing" if value is None else repr(str(value)[:100])
        reason = _NEEDS_CODES if cell.feature in self._schema.uses_frame_codes else cell.reason
        name, row = self.names[cell.feature], first_row + cell.row
        return InputError(f"column {name!r} holds {shown} in row {row}, {reason}")

    def _note_guessed_text(self, kept: Mapping[str, Any]) -> None:
        """The model vouches for the letters of its names and labels, but not for those kept."""
        if (encoding := self._source.guessed_encoding) is None or self._has_noted_encoding:
            return
        for name, column in kept.items():
            if (row := pc.index(pc.string_is_ascii(column), False).as_py()) >= 0:
                self._has_noted_encoding = True
                self._warn(
                    f"it was read as {encoding}, so column {name!r} holds "
                    f"{column[row].as_py()[:100]!r}. If that is garbled, pass --encoding"
                )
                return


_NEEDS_CODES = "but the model stores no category names for it: give the training codes as numbers"


def _plain(column: Any, name: str) -> Any:
    """Text or numbers. The codes of a Parquet file's dictionary mean nothing to the model."""
    types = pa.types
    if types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return column
    if types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())  # Directly, it may miss by a bit.
    raise InputError(f"column {name!r} is of type {kind}, but must hold numbers or text")

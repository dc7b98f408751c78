"""A file's rows as a model reads them, beside the columns that the user wants kept."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from vecshap._cli.header import Header, find_columns
from vecshap._cli.labels import LabelReader
from vecshap._cli.messages import RefusedCell, say
from vecshap._cli.numbers import NumberReader
from vecshap._cli.sources import open_source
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
    except (VecshapError, pa.ArrowException) as error:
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
        n_rows = batch_rows(ensemble.n_features * ensemble.n_outputs)
        self._source = source = open_source(path, header, options, n_rows)
        if is_background:  # It may or may not have the columns that are kept of the data.
            keep = [name for each in keep for name in each.split(",") if name in source.names]
        self._kept = find_columns(source.names, keep, "--id" if "id" in options else "--keep")
        features = header.features(source.names, list(self._kept.values()))
        self.columns = [column for column, _ in features]
        """For each of the model's features, its column in the file."""
        self.names = [name for _, name in features]
        self.n_rows = source.n_rows
        source.holds_only_features = sum(map(bool, source.names)) <= len(features)
        self._numbers = NumberReader(options, source.may_group_with_points)
        self._labels = {
            feature: LabelReader(categories, self._numbers, partial(self._warn, feature))
            for feature, categories in self._categories(options.categories).items()
            if categories.values or categories.lookup == "catboost_hash"
        }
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

    def _warn(self, feature: int, message: str) -> None:
        say("warning", f"{self._path}: column {self.names[feature]!r} {message}")

    def _categories(self, named: Sequence[str]) -> Mapping[int, Categories]:
        unplaced = self._schema.unplaced_categories
        if not unplaced or (self._schema.categories and not named):
            return self._schema.categories
        features = sorted(set(find_columns(self.names, named, "--categories").values()))
        if len(features) != len(unplaced):
            raise InputError(
                f"the model was trained on {len(unplaced)} category columns, and does not store "
                "which they were: name them all in --categories"
            )
        return dict(zip(features, unplaced, strict=True))

    def batches(self) -> Iterator[Batch]:
        first_row = 1
        for columns in self._source.batches([*self.columns, *self._kept.values()]):
            given, kept = columns[: len(self.columns)], columns[len(self.columns) :]
            features = pa.record_batch(
                self._read(list(map(_plain, given, self.names)), first_row), self.names
            )
            yield Batch(features, dict(zip(self._kept, kept, strict=True)), first_row)
            first_row += features.num_rows

    def _read(self, given: list[Any], first_row: int) -> list[Any]:
        def refusal(feature: int, row: int, reason: str) -> InputError:
            cell = str(given[feature][row].as_py())[:100]
            place = f"column {self.names[feature]!r} holds {cell!r} in row {first_row + row}"
            return InputError(f"{place}, {reason}")

        columns, were_text = list(given), []
        for feature, column in enumerate(given):
            try:
                if feature in self._labels:
                    columns[feature] = self._labels[feature].read(column)
                    continue
                if pa.types.is_string(column.type):
                    column = self._numbers.read(column)
                    were_text.append(feature)
                columns[feature] = self._numbers.with_nulls(column)
            except RefusedCell as refused:
                has_codes = feature in self._schema.uses_frame_codes
                reason = _NEEDS_CODES if has_codes else refused.reason
                raise refusal(feature, refused.row, reason) from None
        if ambiguous := self._numbers.ambiguous_cell([given[feature] for feature in were_text]):
            reason = "whose point may mark decimals or thousands: pass --decimal . or --decimal ,"
            raise refusal(were_text[ambiguous[0]], ambiguous[1], reason)
        return columns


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

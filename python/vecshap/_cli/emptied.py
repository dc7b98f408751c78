"""Recognises a feature that `--na` has left without a single value."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vecshap._cli.numbers import FOR_BOOLEANS, USUAL_MISSING, lowered
from vecshap._errors import InputError


class EmptiedColumns:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._is_emptied = dict.fromkeys(range(len(names)), False)
        """For each feature that has had no value so far, whether `--na` took any."""

    def add(self, given: Sequence[Any], features: Any) -> None:
        """A batch's columns as the file has them, and as they were read."""
        usual = pa.array([*USUAL_MISSING, None])
        for feature in list(self._is_emptied):
            if pc.is_null(features.column(feature), nan_is_null=True).false_count:
                del self._is_emptied[feature]
            elif pc.is_in(lowered(given[feature].cast(pa.string())), usual).false_count:
                self._is_emptied[feature] = True

    def refuse(self) -> None:
        for feature, is_emptied in self._is_emptied.items():
            if is_emptied:
                raise InputError(
                    f"--na leaves no value in column {self._names[feature]!r}. If all are truly "
                    f"missing, leave its cells empty. {FOR_BOOLEANS} instead"
                )

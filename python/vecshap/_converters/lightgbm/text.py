"""Reads LightGBM's text format into arrays. Damage is reported as a plain ValueError."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecshap._errors import UnsupportedModelError

_VERSIONS = ("v2", "v3", "v4")
# Early files of format v2 go straight on to the importances.
_END_OF_TREES = re.compile(r"\n(?:end of trees\n|(?=\nfeature[ _]importances:\n))")
_LABELS_KEY = "\npandas_categorical:"


@dataclass(frozen=True)
class ModelText:
    header: dict[str, str]
    trees: list[dict[str, str]]
    declared_categorical: list[int]
    """From the training parameters. The header does not mark those that LightGBM could not use."""
    is_from_python: bool
    """Only Python's LightGBM writes the line that holds `pandas_categorical`."""
    pandas_categorical: list[list[Any]] | None

    def one_per_tree(self, key: str) -> NDArray[np.int64]:
        return self.numbers(key, np.int64, np.ones(len(self.trees), dtype=np.int64))

    def numbers(self, key: str, dtype: type, counts: NDArray[np.int64]) -> NDArray[Any]:
        """One field of all the trees, concatenated. Trees whose count is 0 are skipped."""
        lines = []
        for index, (tree, count) in enumerate(zip(self.trees, counts.tolist(), strict=True)):
            if count:
                line = tree.get(key)
                found = line.count(" ") + 1 if line else 0
                if not line or found != count:
                    raise ValueError(f"tree {index} has {found} values of {key}, not {count}")
                lines.append(line)
        if not lines:
            return np.empty(0, dtype)
        try:
            values: NDArray[Any] = np.loadtxt([" ".join(lines)], dtype, None, " ", ndmin=1)
        except ValueError as error:
            raise ValueError(f"a tree's {key} is unreadable: {error}") from error
        return values


def parse(text: str) -> ModelText:
    body, *ends = _END_OF_TREES.split(text.replace("\r\n", "\n"), maxsplit=1)
    head, *blocks = (body + "\n").split("\nTree=")
    header = _fields(head)
    if not ends:
        raise ValueError(f"it stops after {len(blocks)} trees, before their end is marked")
    footer, trees = ends[0], list(map(_fields, blocks))
    if (version := header.get("version", "v1")) not in _VERSIONS:
        raise UnsupportedModelError(
            f"LightGBM's format version {version!r} is not one that vecshap reads "
            f"({', '.join(_VERSIONS)}). If it is older, load it with LightGBM and save it again"
        )
    if "tree_sizes" in header:
        _check_sizes(blocks, list(map(int, header["tree_sizes"].split())))
    _, has_labels, labels = footer.partition(_LABELS_KEY)
    is_whole = footer.rstrip().endswith("\nend of parameters") or (
        version == "v2" and _ends_with_importances(footer, trees)
    )
    if not (has_labels or is_whole):
        raise ValueError("it stops after the trees, so its categories may have been lost")
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", footer, re.MULTILINE)
    return ModelText(
        header=header,
        trees=trees,
        declared_categorical=list(map(int, declared[1].split(","))) if declared else [],
        is_from_python=bool(has_labels),
        pandas_categorical=_read_labels(labels) if has_labels else None,
    )


def _ends_with_importances(footer: str, trees: list[dict[str, str]]) -> bool:
    """Format v2 may have no parameters, and end with a line for each feature that has any gain."""
    listed = re.fullmatch(r"\nfeature[ _]importances:\n((?:.*=\d+\n)*)", footer)
    pairs = (
        zip(tree["split_feature"].split(), tree["split_gain"].split(), strict=True)
        for tree in trees
    )
    gainful = {feature for pair in pairs for feature, gain in pair if float(gain) > 0}
    return listed is not None and listed[1].count("\n") >= len(gainful)


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _check_sizes(blocks: list[str], sizes: list[int]) -> None:
    if len(blocks) != len(sizes):
        raise ValueError(f"it has {len(blocks)} trees, but its header lists {len(sizes)}")
    found = [len(block) + len("\nTree=") for block in blocks]
    if found:
        found[-1] -= 1  # The last block keeps its final line break, which the split cut elsewhere.
    for index, (length, size) in enumerate(zip(found, sizes, strict=True)):
        if length != size:
            raise ValueError(f"tree {index} is {length} bytes long, but its header says {size}")


def _read_labels(line: str) -> list[list[Any]] | None:
    try:
        labels: list[list[Any]] | None = json.loads(line)
    except ValueError as error:
        raise ValueError(f"its pandas_categorical is unreadable: {error}") from error
    return labels

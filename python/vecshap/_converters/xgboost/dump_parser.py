"""Splits XGBoost's text and JSON tree dumps into the fields of their nodes."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from vecshap._converters.xgboost.trees import linear_booster_error
from vecshap._errors import InputTypeError, ModelError
from vecshap._model.model_file import as_text, interpreting, reading

Dump = Sequence[str] | str | os.PathLike[str]


class Fields(NamedTuple):
    """One node, as the text dump spells it. A field that the node lacks is empty."""

    id: str
    leaf: str
    """A number, or several with commas between."""
    feature: str
    threshold: str
    members: str
    """The category set, with its braces, so that an empty set differs from a numeric split."""
    yes: str
    no: str
    missing: str
    cover: str


Tree = list[tuple[str, ...]]
"""Each node's values, in the order of `Fields`."""

_TEXT_NODE = re.compile(
    r"""^[ \t]*(\d+):
    (?: leaf=(?:\[)?((?:[^,\]\s]|,\ )+)\]?
      | \[(.*?)(?:<([^<\]]+)|:(\{[\d,]*\}))?\]\ yes=(\d+),no=(\d+)(?:,missing=(\d+))?
    )(?:,gain=[^,\s]+)?(?:,cover=(\S+))?\r?$""",
    re.MULTILINE | re.VERBOSE,
)
_TEXT_TREE_HEADER = re.compile(r"^booster\[\d+\]:\n", re.MULTILINE)
_LINEAR_DUMP = re.compile(r'\s*(bias:|\{\s*"bias")')
_BARE_INFINITY = re.compile(r'("split_condition": -?)inf')

_NO_DUMP = "it is not a tree dump, which starts with 'booster[0]:' or '['"


@contextmanager
def parsed(dump: Dump) -> Iterator[list[Tree]]:
    """Parses a dump. An error inside the `with` block is reported as a fault of the dump."""
    if isinstance(dump, str) and "\n" in dump:
        raise InputTypeError("dump is one text: pass the whole list from get_dump(), or a path")
    if isinstance(dump, str | os.PathLike):
        with reading(dump, _check_start) as content:
            yield _parse_file(content.decode("utf-8-sig").replace("\r\n", "\n"))
    elif isinstance(dump, Sequence) and all(isinstance(tree, str) for tree in dump):
        with interpreting():
            yield [_parse_tree(index, text) for index, text in enumerate(dump)]
    else:
        raise InputTypeError(
            "dump must be the list of strings from get_dump() or the path of a dump_model() file, "
            f"not this {type(dump).__name__}"
        )


def _check_start(start: bytes) -> None:
    if not as_text(start).startswith(("[", "booster[")):
        raise ModelError(_NO_DUMP)


def _parse_file(text: str) -> list[Tree]:
    if text.lstrip().startswith("["):
        return [_flatten(index, root) for index, root in enumerate(_load_json(text, "the JSON"))]
    before, *trees = _TEXT_TREE_HEADER.split(text)
    if before or not trees:
        raise ModelError(_NO_DUMP)
    if not text.endswith("\n"):
        raise ModelError("it is truncated: its last line does not end")
    return [_parse_tree(index, text) for index, text in enumerate(trees)]


def _parse_tree(index: int, text: str) -> Tree:
    if _LINEAR_DUMP.match(text):
        raise linear_booster_error()
    if text.lstrip().startswith("{"):
        return _flatten(index, _load_json(text, f"tree {index}"))
    nodes = _TEXT_NODE.findall(text)
    lines = text.strip().split("\n")
    if len(nodes) != len(lines):
        line = next((line for line in lines if not _TEXT_NODE.match(line)), lines[0])
        raise ModelError(f"tree {index} is truncated or corrupt: {line.strip()[:80]!r} is no node")
    return nodes


def _load_json(text: str, what: str) -> Any:
    try:
        # Numbers stay text, like those of the other format.
        return json.loads(
            _BARE_INFINITY.sub(r"\1Infinity", text),
            parse_float=str,
            parse_int=str,
            parse_constant=str,
        )
    except ValueError as error:
        raise ModelError(f"{what} is truncated or corrupt: {error}") from None


def _flatten(index: int, root: Any) -> Tree:
    if isinstance(root, dict) and "bias" in root:
        raise linear_booster_error()
    nodes = [root]
    try:
        for node in nodes:
            nodes.extend(node.get("children", ()))
        return [_json_fields(node) for node in nodes]
    except (KeyError, AttributeError, TypeError) as error:
        cause = f"a node has no field {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"tree {index} is corrupt: {cause}") from None


def _json_fields(node: dict[str, Any]) -> Fields:
    cover = node.get("cover", "")
    if "leaf" in node:
        leaf = node["leaf"] if isinstance(node["leaf"], str) else ",".join(node["leaf"])
        return Fields(node["nodeid"], leaf, "", "", "", "", "", "", cover)
    condition = node.get("split_condition", "")
    test = (condition, "") if isinstance(condition, str) else ("", f"{{{','.join(condition)}}}")
    children = node["yes"], node["no"], node.get("missing", "")
    return Fields(node["nodeid"], "", node["split"], *test, *children, cover)

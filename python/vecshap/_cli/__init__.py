"""The `vecshap` command: its arguments, and how it ends."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from vecshap import __version__
from vecshap._cli.messages import say
from vecshap._errors import VecshapError
from vecshap._explanation.tables import DIRECTIONS
from vecshap._support.advice import advising_the_command
from vecshap._support.allocation import reports_memory
from vecshap._support.extras import require
from vecshap._system.signals import INTERRUPTED, exiting_on_termination

_MODEL_HELP = "a model file of XGBoost, LightGBM, CatBoost or vecshap"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say("error", f"{message} (see {self.prog} --help)")
        raise SystemExit(2)


class _WithoutPandas:
    """Arrow imports pandas if it can, which would double the time of a short run. The `cli` extra
    does not install pandas, so this makes every installation behave like that one."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the vecshap command does not use pandas", name=name)


def program() -> int:
    """`main`, in a process of its own."""
    sys.meta_path.insert(0, _WithoutPandas())
    return main()


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with exiting_on_termination(), advising_the_command():
            if options.command != "info":
                require("pyarrow", "cli")
            reports_memory(importlib.import_module(f"vecshap._cli.{options.command}").run)(options)
    except KeyboardInterrupt:
        say("error", "interrupted")
        return INTERRUPTED
    except (VecshapError, OSError) as error:
        say("error", str(error))
        return 1
    return 0


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _rounds(text: str) -> int | str:
    return text if text in ("best", "all") else _count(text)


def _delimiter(text: str) -> str:
    if not text or set(text).intersection('"\r\n\0'):
        raise argparse.ArgumentTypeError(f"{text!r} cannot separate fields")
    return text.replace(r"\t", "\t")


def _word(text: str) -> str:
    if not text.strip().isalpha():
        raise argparse.ArgumentTypeError(f"{text!r} is not a word")
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


def _parser() -> _Parser:
    parser = _Parser(prog="vecshap", description="Exact SHAP values for tree ensembles.")
    parser.add_argument("--version", action="version", version=f"vecshap {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    explain = commands.add_parser("explain", help="write the SHAP values of every row")
    _add_files(explain, "the .csv or .parquet file to write")
    add = explain.add_argument
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy these, as in a,b")
    add("--top", type=_count, metavar="K", help="write each row's K strongest reasons instead")
    add("--direction", choices=DIRECTIONS, help="which way a reason pushes (default: up)")
    _add_model_options(explain)
    _add_reading_options(explain)

    report = commands.add_parser("report", help="write an HTML report")
    _add_files(report, "the .html file to write")
    add = report.add_argument
    add("--id", metavar="COLUMN", help="the column that names the rows (default: their numbers)")
    add("--row", action="append", default=[], metavar="ID", help="draw this row; may be repeated")
    add("--title", help="the report's heading")
    add(
        "--max-rows",
        type=_count,
        default=100_000,
        metavar="N",
        help="sample this many rows of a longer file (default: %(default)s)",
    )
    _add_model_options(report)
    _add_reading_options(report)

    info = commands.add_parser("info", help="describe this installation, and a model")
    info.add_argument("model", metavar="MODEL", nargs="?", help=_MODEL_HELP)
    _add_conversion_options(info)
    return parser


def _add_files(command: argparse.ArgumentParser, output_help: str) -> None:
    command.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    command.add_argument(
        "data", metavar="DATA", help="the rows, as .csv, .parquet, .xlsx or .jsonl"
    )
    command.add_argument("-o", "--output", required=True, metavar="OUT", help=output_help)


def _add_conversion_options(command: "argparse._ActionsContainer") -> None:
    command.add_argument(
        "--rounds", type=_rounds, metavar="N", help="the first N boosting rounds, best or all"
    )
    command.add_argument(
        "--combinations", choices=["share"], help="accept CatBoost's splits on several columns"
    )


def _add_model_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("what to explain")
    add = group.add_argument
    add("--background", metavar="FILE", help="rows to compare with; all are used")
    add("--class", dest="class_name", metavar="LABEL", help="only this class or output")
    add(
        "--model-output",
        choices=["raw", "probability", "response"],
        default="raw",
        help="any but raw needs --background (default: raw)",
    )
    add("--missing", type=float, metavar="NUMBER", help="an XGBoost model's `missing`")
    _add_conversion_options(group)
    add("--threads", type=_count, metavar="N", help="(default: all)")


def _add_reading_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("how to read DATA and the background").add_argument
    add(
        "--delimiter",
        type=_delimiter,
        metavar="TEXT",
        help=r"such as ';' or '\t' (default: detected)",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: detected)")
    add("--encoding", type=_encoding, metavar="CODEC", help="such as cp1250 (default: detected)")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the one with the features)")
    add("--skip", type=_count, default=0, metavar="N", help="ignore the first N lines")
    add("--no-header", action="store_true", help="the file holds only the features, in order")
    add("--na", action="append", default=[], metavar="TEXT", help="another spelling of missing")
    add("--true", action="append", default=[], type=_word, metavar="WORD", help="such as WAHR")
    add("--false", action="append", default=[], type=_word, metavar="WORD", help="such as FALSCH")
    add(
        "--empty-rows",
        choices=["skip", "explain"],
        help="what to do with a row of nothing but delimiters, and a note below it",
    )
    add("--codes", action="store_true", help="categorical columns hold codes, not labels")
    add(
        "--new-labels",
        action="append",
        default=[],
        metavar="COLUMN",
        help="these columns' unknown labels are truly new, and not misspelt",
    )
    add(
        "--categories",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the training frame's category columns, where a LightGBM model does not tell",
    )

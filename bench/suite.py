"""Chooses the jobs, prepares what they need, measures them and writes the pages."""

import compileall
import os
import pickle
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from experiments.growth import GROWTHS, Growth
from experiments.paired import compare, is_paired
from experiments.race import race
from experiments.targets import TARGETS, Target
from measuring import child
from measuring.agreement import DisagreementError
from measuring.smoke import IS_SMOKE
from reporting import chart, pages, report
from reporting.report import Results
from tools import c_library
from tools.tree_tools import MODULES
from workloads.interfaces import SCRATCH_VARIABLE
from workloads.jobs import JOBS, Job
from workloads.models import CACHE, ensure_trained, installed_version, write_atomically

import vecshap

Item = Job | Target | Growth

_PACKAGES = (
    *("numpy", "pandas", "polars", "xgboost", "lightgbm", "catboost", "scikit-learn"),
    *("shap", "shapiq", "woodelf-explainer", "fasttreeshap-fixed"),
)
_OLDEST_XGBOOST = (3, 5)
_SAVED = CACHE / "results.pickle"


def main(options: Namespace) -> int:
    items = _select(options.only or [""])
    if options.list:
        print("\n".join(item.name for item in items))
        return 0
    if options.against:
        return _compare(items, options.against.resolve(), options.longest)
    if options.resume or options.render:
        if not _SAVED.exists():
            sys.exit("there is no saved run: start one with no options")
        results: Results = pickle.loads(_SAVED.read_bytes())
    else:
        results = Results(_setting(), vecshap.build_info()["isa"])
    is_trial = options.only and not options.resume
    if not options.render:
        todo = [item for item in items if options.only or item.name not in results.found]
        todo = _with_c_library(todo, options.c_library)
        with _prepared(todo, [*MODULES, "suite"]):
            _measure_all(todo, results, is_saved=not is_trial)
    parts = report.parts(results)
    if is_trial:
        print(*(part for part in parts.values() if not part.endswith("--- |")), sep="\n\n")
    else:
        pages.fill(parts, "docs/performance.md", "bench/README.md")
        chart.draw(results.cells, pages.ROOT / "docs/images/performance.png")
    return 1 if results.failures else 0


def _select(texts: list[str]) -> list[Item]:
    isas = ["", *vecshap.build_info()["available_isas"]]
    items: list[Item] = [*(job for job in JOBS if job.isa in isas), *TARGETS, *GROWTHS]
    chosen: set[str] = set()
    for text in texts:
        exact = {item.name for item in items if text in (item.name, item.section)}
        if not (matches := exact or {item.name for item in items if text in item.name}):
            sys.exit(f"no job's name contains {text!r}: --list shows them")
        chosen |= matches
    return [item for item in items if item.name in chosen]


def _setting() -> str:
    versions = {name: installed_version(name) for name in _PACKAGES}
    missing = ", ".join(name for name in versions if not versions[name])
    if IS_SMOKE:
        print(f"peers that are not installed, and not run: {missing or 'none'}", file=sys.stderr)
    elif missing:
        sys.exit(f"not installed: {missing}. Run pip install -r bench/requirements.txt")
    elif tuple(map(int, versions["xgboost"].split(".")[:2])) < _OLDEST_XGBOOST:
        sys.exit(
            f"XGBoost {versions['xgboost']} explains several times more slowly than 3.5, so ratios "
            "to it would mislead. Install bench/requirements.txt, with Python 3.12 or later."
        )
    return pages.setting("run.py", versions)


def _with_c_library(items: list[Item], library: Path | None) -> list[Item]:
    others = [item for item in items if not (isinstance(item, Job) and item.interface == "C")]
    if len(others) < len(items):
        if IS_SMOKE and not library:  # Compiling it would double the smoke run's time.
            print("the C interface is not run without --c-library", file=sys.stderr)
            return others
        os.environ[c_library.PATH_VARIABLE] = str((library or c_library.build()).resolve())
    return items


@contextmanager
def _prepared(items: list[Item], modules: list[str]) -> Iterator[None]:
    for name in dict.fromkeys(name for item in items for name in item.workloads):
        ensure_trained(name)
    if not IS_SMOKE:
        compileall.compile_dir(Path(vecshap.__file__).parent, quiet=1)  # As installing it does.
    with TemporaryDirectory() as scratch:
        os.environ[SCRATCH_VARIABLE] = scratch
        child.configure(modules)
        yield


def _compare(items: list[Item], folder: Path, longest: float) -> int:
    if not (folder / "vecshap/__init__.py").exists():
        sys.exit(f"{folder} holds no vecshap: make one with pip install --no-deps --target")
    if not (items := list(filter(is_paired, items))):
        sys.exit("none of these jobs is compared between builds: see bench/README.md")
    with _prepared(items, MODULES):
        return compare(items, folder, longest)


def _measure_all(items: list[Item], results: Results, *, is_saved: bool) -> None:
    for number, item in enumerate(items):
        print(f"{number + 1}/{len(items)} {item.name}", file=sys.stderr)
        results.found.pop(item.name, None)
        results.failures.pop(item.name, None)
        start = monotonic()
        try:
            results.found[item.name] = _measure(item)
        except (DisagreementError, child.NoResultError) as error:
            results.failures[item.name] = str(error)
            print(f"  NO RESULT: {error}", file=sys.stderr)
        results.seconds[item.name] = monotonic() - start
        print(f"  took {results.seconds[item.name]:.1f} s", file=sys.stderr)
        if is_saved:
            write_atomically(_SAVED, pickle.dumps(results))


def _measure(item: Item) -> Any:
    if not isinstance(item, Job):
        return item.measure()
    races = []
    for result in race(item):
        print(report.log_line(result), file=sys.stderr)
        races.append(result)
    return races

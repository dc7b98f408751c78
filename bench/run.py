"""Times vecshap beside other tools, and rewrites the tables and chart of docs/performance.md.

Install bench/requirements.txt first. The first run trains the models. They and the raw results
are kept in bench/cache. The exit status is 1 if some job has no confirmed result; a floor that is
missed shows only in the tables.
"""

import argparse
import compileall
import os
import pickle
import sys
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from experiments.growth import GROWTHS, Growth
from experiments.race import race
from experiments.targets import TARGETS, Target
from measuring import child
from measuring.agreement import DisagreementError
from reporting import chart, pages, report
from reporting.report import Results
from tools import c_library
from tools.tree_tools import MODULES
from workloads.interfaces import SCRATCH_VARIABLE
from workloads.jobs import JOBS, Job
from workloads.models import CACHE, RECIPES, ensure_trained, installed_version, write_whole

import vecshap

Item = Job | Target | Growth

_PACKAGES = (
    "numpy",
    "pandas",
    "polars",
    "xgboost",
    "lightgbm",
    "catboost",
    "scikit-learn",
    "shap",
    "shapiq",
    "woodelf-explainer",
    "fasttreeshap-fixed",
)
_OLDEST_XGBOOST = (3, 5)
_SAVED = CACHE / "results.pickle"


def main() -> int:
    options = _parse_arguments()
    items = _select(options.only or [""])
    if options.list:
        print("\n".join(item.name for item in items))
        return 0
    if options.resume or options.render:
        if not _SAVED.exists():
            sys.exit("there is no saved run: start one with no options")
        results: Results = pickle.loads(_SAVED.read_bytes())
    else:
        results = Results(_setting(), vecshap.build_info()["isa"])
    is_trial = options.only and not options.resume
    if not options.render:
        todo = [item for item in items if options.only or item.name not in results.found]
        with TemporaryDirectory() as scratch:
            os.environ[SCRATCH_VARIABLE] = scratch
            _measure_all(todo, results, is_saved=not is_trial)
    parts = report.parts(results)
    if is_trial:
        print(*(part for part in parts.values() if not part.endswith("--- |")), sep="\n\n")
    else:
        pages.fill(pages.DOCS / "performance.md", parts)
        chart.draw(results.cells, pages.DOCS / "images/performance.png")
    return 1 if results.failures else 0


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="TEXT",
        help="time the jobs with these names, parts of names or sections, and only print them; "
        "with --resume, replace them in the saved run",
    )
    flag = parser.add_mutually_exclusive_group().add_argument
    flag("--resume", action="store_true", help="time only what the saved run lacks")
    flag("--render", action="store_true", help="write the page from the saved run, timing nothing")
    flag("--list", action="store_true", help="print the jobs' names and stop")
    return parser.parse_args()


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
    try:
        versions = {name: installed_version(name) for name in _PACKAGES}
    except PackageNotFoundError as error:
        sys.exit(f"{error.name} is missing: pip install -r bench/requirements.txt")
    if tuple(map(int, versions["xgboost"].split(".")[:2])) < _OLDEST_XGBOOST:
        sys.exit(
            f"XGBoost {versions['xgboost']} explains several times more slowly than 3.5, so ratios "
            "to it would mislead. Install bench/requirements.txt, with Python 3.12 or later."
        )
    return pages.setting("run.py", versions)


def _measure_all(items: list[Item], results: Results, *, is_saved: bool) -> None:
    for name in RECIPES:
        ensure_trained(name)
    if any(isinstance(item, Job) and item.interface == "C" for item in items):
        c_library.build()
    compileall.compile_dir(Path(vecshap.__file__).parent, quiet=1)  # As installing it does.
    child.configure(MODULES)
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
        print(f"  took {results.seconds[item.name]:.0f} s", file=sys.stderr)
        if is_saved:
            write_whole(_SAVED, pickle.dumps(results))


def _measure(item: Item) -> Any:
    if isinstance(item, Target):
        return child.run(item.task)
    if isinstance(item, Growth):
        return item.measure()
    races = []
    for result in race(item):
        print(report.account(result), file=sys.stderr)
        races.append(result)
    return races


if __name__ == "__main__":
    sys.exit(main())

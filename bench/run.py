"""Times vecshap beside other tools, and prints Markdown tables.

Install bench/requirements.txt first. The first run trains the models and caches them in
bench/cache. The exit status is 1 if vecshap's numbers could not be confirmed for some job; a
floor that is missed shows only in the table.
"""

import argparse
import sys
from importlib.metadata import PackageNotFoundError

import child
import report
from agreement import DisagreementError
from jobs import Job, jobs_with_rows, standard_jobs
from race import race
from targets import TARGETS, Target
from tools import MODULES
from workloads import ensure_trained, installed_version

import vecshap

_PACKAGES = (
    "numpy",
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
_FAILURES = (DisagreementError, child.NoResultError)


def main() -> int:
    options = _parse_arguments()
    isa = vecshap.build_info()["isa"]
    jobs, targets = _select(options, isa)
    selected: list[Job | Target] = [*jobs, *targets]
    if options.list:
        print("\n".join(item.name for item in selected))
        return 0
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    print(report.preamble(_versions(), isa, options.threads))
    for name in sorted({item.workload for item in selected if item.workload}):
        ensure_trained(name)
    child.configure(options.threads, MODULES)
    budget = options.budget or (12 if options.rows is None else 60)
    n_failures = _run_races(jobs, options.threads, budget) if jobs else 0
    n_failures += _run_targets(targets) if targets else 0
    return 1 if n_failures else 0


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--threads", type=_positive, default=1, metavar="N", help="for every tool (default: 1)")
    add("--rows", type=_positive, metavar="N", help="race the fastest peer on batches of N rows")
    add("--only", nargs="+", metavar="TEXT", help="the jobs with these names, or parts of names")
    add("--list", action="store_true", help="print the jobs' names and stop")
    add(
        "--budget",
        type=_positive,
        metavar="SECONDS",
        help="stop any peer but the usual tool after this long (default: 12, or 60 with --rows)",
    )
    return parser.parse_args()


def _select(options: argparse.Namespace, isa: str) -> tuple[list[Job], list[Target]]:
    jobs = standard_jobs(isa) if options.rows is None else jobs_with_rows(options.rows)
    targets = TARGETS if options.rows is None else ()
    names = {job.name for job in jobs} | {target.name for target in targets}
    chosen: set[str] = set()
    for text in options.only or [""]:
        matches = {text} if text in names else {name for name in names if text in name}
        if not matches:
            sys.exit(f"no job's name contains {text!r}: --list shows them")
        chosen |= matches
    return [job for job in jobs if job.name in chosen], [t for t in targets if t.name in chosen]


def _versions() -> dict[str, str]:
    try:
        xgboost = installed_version("xgboost")
        if tuple(map(int, xgboost.split(".")[:2])) < _OLDEST_XGBOOST:
            sys.exit(
                f"XGBoost {xgboost} explains several times more slowly than 3.5, so ratios to it "
                "would mislead. Install bench/requirements.txt, with Python 3.12 or later."
            )
        versions = {name: installed_version(name) for name in _PACKAGES}
        return {"vecshap": vecshap.__version__, **versions}
    except PackageNotFoundError as error:
        sys.exit(f"{error.name} is missing: pip install -r bench/requirements.txt")


def _run_races(jobs: list[Job], n_threads: int, budget: float) -> int:
    print(report.table_head(report.RACE_COLUMNS))
    details = []
    for job in jobs:
        try:
            result = race(job, n_threads, budget)
        except _FAILURES as error:
            print(report.failure_line(job.name, error, report.RACE_COLUMNS))
        else:
            print(report.race_line(result))
            details.append(report.race_details(result))
    print(f"\n{report.RACE_LEGEND}\n\nEvery peer, in µs/row:\n", *details, sep="\n")
    return len(jobs) - len(details)


def _run_targets(targets: list[Target]) -> int:
    print(report.table_head(report.TARGET_COLUMNS))
    n_failures = 0
    for target in targets:
        try:
            print(report.target_line(target, child.run(target.task)))
        except _FAILURES as error:
            print(report.failure_line(target.name, error, report.TARGET_COLUMNS))
            n_failures += 1
    return n_failures


if __name__ == "__main__":
    sys.exit(main())

"""Times vecshap beside other tools, and rewrites docs/performance.md and bench/README.md.

Install bench/requirements.txt first. The exit status is 1 if some job has no confirmed result; a
floor that is missed shows only in the tables.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    option, mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    option("--only", nargs="+", metavar="TEXT", help="time and print jobs by name or section")
    option("--c-library", type=Path, metavar="FILE", help="a libvecshap.so, to save building it")
    mode("--resume", action="store_true", help="time what the saved run lacks, or redo --only")
    mode("--render", action="store_true", help="write the pages from the saved run")
    mode("--list", action="store_true", help="print the jobs' names")
    mode("--smoke", action="store_true", help="try every program and job at a tiny size")
    mode("--against", type=Path, metavar="PATH", help="compare with the vecshap in this folder")
    option("--longest", type=float, default=0.6, help="seconds for a call, with --against")
    options = parser.parse_args()
    if options.smoke and "VECSHAP_BENCH_SMOKE" not in os.environ:
        return _smoke()
    import suite  # Here, so that a smoke run leaves no bytecode in the clone.

    return suite.main(options)


def _smoke() -> int:
    """Runs a copy of the benchmark, whose cache and pages are therefore temporary."""
    with TemporaryDirectory() as copy:
        for folder in ("bench", "docs"):
            source = Path(__file__).parents[1] / folder
            shutil.copytree(source, Path(copy, folder), ignore=shutil.ignore_patterns("cache"))
        commands = [["run.py", *sys.argv[1:]], ["scaling.py"], ["sampling.py", "--rows", "1"]]
        environment = os.environ | {"VECSHAP_BENCH_SMOKE": "1", "OMP_NUM_THREADS": "2"}
        for program, *arguments in commands:
            command = [sys.executable, Path(copy, "bench", program), *arguments]
            if subprocess.run(command, env=environment).returncode:
                sys.exit(f"the smoke run of {program} failed")
    return 0


if __name__ == "__main__":
    sys.exit(main())

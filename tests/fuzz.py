"""Loads damaged models through the public calls, and explains those that load.

A finding is any error but a VecshapError, a warning, wrong values, or a case that takes too much
memory or time. A case depends on its number alone, so `--first N --cases 1` repeats it.
"""

import argparse
import faulthandler
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd

from support.caps import cap_memory, cap_seconds
from support.fuzz_targets import TARGETS
from vecshap import AdditivityError, ExactExplainer, TreeEnsemble, TreeExplainer, VecshapError

CASE_BYTES = 2**29
CASE_SECONDS = 3
# A sound model may be wider, but would take most of the run. tests/model/test_limits.py has those.
MOST_CELLS = 2**12


class Stalled(BaseException):
    pass


def _stall(*_):
    raise Stalled(f"the case took over {CASE_SECONDS} s")


@contextmanager
def _may_refuse():
    try:
        yield
    except VecshapError as error:
        if isinstance(error, AdditivityError) or "not enough memory" in str(error):
            raise


def _as_frame(ensemble, rows):
    """With labels in the category columns."""
    schema, frame = ensemble._schema, pd.DataFrame(rows)
    for column in {*schema.categories, *schema.uses_frame_codes} & set(frame):
        known = schema.categories[column].values if column in schema.categories else ()
        label = known[0] if known else "a"
        if isinstance(label, str):  # pandas refuses text that is not valid Unicode.
            label = label.encode(errors="replace").decode()
        frame[column] = pd.Categorical([label] * len(rows))
    return frame.set_axis(pd.Index(ensemble.feature_names or frame.columns, object), axis=1)


def _explain(random, ensemble, path):
    rows = np.array([random.choices([0.0, 1, 2, -1, 40], k=ensemble.n_features) for _ in range(3)])
    with _may_refuse():
        values = TreeExplainer(ensemble, n_threads=1)(rows).values
        if ensemble.n_features <= 6 and ensemble._schema.derivation is None:
            exact = ExactExplainer(ensemble, n_threads=1).shap_values(rows)
            tolerance = 1e-12 * ensemble._trees.output_bound + 1e-300
            assert (np.abs(values - exact) <= tolerance).all(), "the values are not the exact ones"
    with _may_refuse():
        step = random.choice(["frame", "frame", "interactions", "link", "rounds", "save"])
        if step == "frame":
            frame = _as_frame(ensemble, rows)
            TreeExplainer(ensemble, frame, n_threads=1)(frame).to_frame()
        elif step == "interactions" and ensemble.n_features < 100:
            TreeExplainer(ensemble, n_threads=1)(rows, interactions=True)
        elif step == "link":
            output = random.choice(["predict_proba", "log_loss"])
            with suppress(AdditivityError):  # A huge link_scale can overflow.
                TreeExplainer(ensemble, rows, output, n_threads=1)(rows, [0, 1, 0])
        elif step == "rounds":
            TreeExplainer(ensemble, rows, tree_limit=1, n_threads=1)(rows)
        elif step == "save":
            ensemble.save(path)
    if step == "save" and path.exists():
        assert TreeEnsemble.load(path).feature_names == ensemble.feature_names
        path.unlink()


def _run_case(load, number, folder):
    """Returns whether the model loaded."""
    random, ensemble = Random(number), None
    with _may_refuse():
        ensemble = load(random)
    if ensemble is not None and (ensemble.n_features + 1) * ensemble.n_outputs <= MOST_CELLS:
        _explain(random, ensemble, folder / "saved")
    return ensemble is not None


def _kind_of(error):
    while error.__cause__ is not None:
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "vecshap" in Path(frame.filename).parts[-3:]] or frames
    return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"


@contextmanager
def _capped():
    previous = signal.signal(signal.SIGPROF, _stall)
    cap_memory(CASE_BYTES)
    try:
        with warnings.catch_warnings(action="error"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
        cap_memory(None)


def fuzz(target, numbers, seconds, folder):
    """Prints the first case of each kind of finding. Returns the counts of the outcomes."""
    load, outcomes = TARGETS[target](folder / "input"), Counter()
    deadline = time.process_time() + seconds
    with _capped():
        for number in numbers:
            # If the process dies, this names the case.
            (folder / "case").write_text(f"{target} --first {number} --cases 1\n")
            cap_seconds(10 * CASE_SECONDS)
            signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
            try:
                outcomes["loaded" if _run_case(load, number, folder) else "refused"] += 1
            except (Exception, Stalled) as error:
                outcomes[kind := _kind_of(error)] += 1
                if outcomes[kind] == 1:
                    print(f"{target} case {number}: {kind}: {str(error)[:200]!a}", flush=True)
            if time.process_time() > deadline:
                break
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=120, help="processor time for each target")
    parser.add_argument("--cases", type=int, default=10**9, help="the most for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--folder", type=Path, help="keeps the last case's number and input")
    options = parser.parse_args()
    faulthandler.enable()
    numbers, has_findings = range(options.first, options.first + options.cases), False
    with tempfile.TemporaryDirectory() as scratch:
        for target in options.targets or TARGETS:
            outcomes = fuzz(target, numbers, options.seconds, options.folder or Path(scratch))
            print(f"{target}: {dict(outcomes)}", flush=True)
            has_findings |= bool(outcomes.keys() - {"loaded", "refused"})
    raise SystemExit(has_findings)


if __name__ == "__main__":
    main()

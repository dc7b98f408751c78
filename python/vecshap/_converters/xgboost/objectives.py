"""What an XGBoost objective implies: the base margin, the link, and what the outputs are called."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vecshap._data.schema import Label
from vecshap._errors import ModelError, UnsupportedModelError
from vecshap._model.limits import MOST_OUTPUTS, require_at_most
from vecshap._model.tree_arrays import Link, as_array

Version = tuple[int, ...]
Scores = NDArray[np.float32]

_EPSILON = np.float32(1e-6)


def _logit(scores: Scores) -> Scores:
    # XGBoost's own steps, in float32: near 1 their rounding shows in the margin's third digit.
    return -np.log(np.float32(1) / scores - np.float32(1))


def _expectile_margins(scores: Scores) -> Scores:
    """Each expectile is the one before plus the softplus of its margin, so that none cross."""
    steps = np.maximum(np.diff(scores) - _EPSILON, _EPSILON)
    return np.concatenate([scores[:1], steps + np.log(-np.expm1(-steps))])


@dataclass(frozen=True)
class Objective:
    link: Link
    units: str = "model output"
    to_margin: Callable[[Scores], Scores] = np.asarray
    """From the base score, which XGBoost keeps in the units of its prediction."""
    clipped_since: Version | None = None
    """The release from which the base score is first clipped to `clip_range`."""
    clip_range: tuple[float, float] = (1e-6, np.inf)
    classifies: bool = False
    orders_outputs: bool = False
    """XGBoost's prediction forces several outputs into rising order, which no link describes."""
    output_names: tuple[Label, ...] | None = None

    def link_for(self, n_outputs: int) -> Link:
        return "unknown" if self.orders_outputs and n_outputs > 1 else self.link

    def classes_for(self, n_outputs: int) -> tuple[Label, ...] | None:
        if self.link == "softmax":
            return tuple(range(n_outputs))
        return (0, 1) if self.classifies and n_outputs == 1 else None

    def output_names_for(self, n_outputs: int) -> tuple[Label, ...] | None:
        return self.classes_for(n_outputs) if self.link == "softmax" else self.output_names

    def base_margin(
        self, base_score: str | ArrayLike, n_outputs: int, version: Version | None
    ) -> NDArray[np.float64]:
        """Turn a base score, as XGBoost reports it, into the margin that the trees add to."""
        require_at_most(MOST_OUTPUTS, n_outputs, "outputs")
        scores = _read_scores(base_score, n_outputs)
        if self.clipped_since is not None:
            clipped = scores.clip(*np.array(self.clip_range, dtype=np.float32))
            if version is None and (clipped != scores).any():
                raise UnsupportedModelError(
                    f"some XGBoost releases clip a base_score of {base_score!r} and some do not, "
                    "and a dump does not say which made it: use the file from save_model()"
                )
            if version is not None and version >= self.clipped_since:
                scores = clipped
        with np.errstate(all="ignore"):
            margins = self.to_margin(scores)
        if not np.isfinite(margins).all():
            raise ModelError(f"base_score {base_score!r} gives no finite margin for this objective")
        return margins.astype(np.float64)


def _read_scores(base_score: str | ArrayLike, n_outputs: int) -> Scores:
    try:
        if isinstance(base_score, str):
            numbers = json.loads(base_score)
        else:
            numbers = as_array("base_score", base_score, np.float64)
        return np.broadcast_to(np.asarray(numbers, dtype=np.float32), n_outputs)
    except (ValueError, TypeError, OverflowError):
        raise ModelError(
            f"base_score {base_score!r} is neither one number nor one for each of the "
            f"{n_outputs} outputs"
        ) from None


def _logistic(*, classifies: bool) -> Objective:
    return Objective("logistic", "log-odds", _logit, (3, 2), (1e-6, 1 - 1e-6), classifies)


_OBJECTIVES = {
    "reg:squarederror": Objective("least_squares"),
    "reg:linear": Objective("least_squares"),
    "reg:squaredlogerror": Objective("identity"),
    "reg:squaredlog1perror": Objective("expm1", "log(1 + prediction)", np.log1p),
    "reg:pseudohubererror": Objective("identity"),
    "reg:absoluteerror": Objective("identity"),
    "reg:quantileerror": Objective("identity", orders_outputs=True),
    "reg:expectileerror": Objective("identity", to_margin=_expectile_margins, orders_outputs=True),
    "reg:normal": Objective("identity", output_names=("mean", "log variance")),
    "reg:logistic": _logistic(classifies=False),
    "binary:logistic": _logistic(classifies=True),
    "binary:logitraw": Objective("logistic", "log-odds", classifies=True),
    "binary:hinge": Objective("unknown", "margin", classifies=True),
    "multi:softprob": Objective("softmax", "logit"),
    "multi:softmax": Objective("softmax", "logit"),
    "count:poisson": Objective("exp", "log of the prediction", np.log, (3, 5)),
    "reg:tweedie": Objective("exp", "log of the prediction", np.log, (3, 5)),
    "reg:gamma": Objective("exp", "log of the prediction", np.log),
    "survival:cox": Objective("exp", "log hazard ratio", np.log, (3, 5)),
    "survival:aft": Objective("exp", "log survival time", np.log),
    "rank:pairwise": Objective("identity", "ranking score"),
    "rank:ndcg": Objective("identity", "ranking score"),
    "rank:map": Objective("identity", "ranking score"),
}


def find_objective(name: str) -> Objective:
    if not isinstance(name, str) or name not in _OBJECTIVES:
        raise UnsupportedModelError(
            f"XGBoost objective {name!r} is unknown, and so is the meaning of its base score. "
            f"The known ones are {', '.join(sorted(_OBJECTIVES))}."
        )
    return _OBJECTIVES[name]

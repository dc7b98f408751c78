"""Sends an explainer to a cluster's workers."""

import io
import pickle
import threading
from typing import Any

from vecshap._errors import InputTypeError
from vecshap._explainers.base import BaseExplainer
from vecshap._support.running import RunSettings


class Parcel:
    """A pickled explainer, which each process rebuilds once.

    The worker's thread count replaces the driver's during unpickling, and not after it, since
    rebuilding the explainer already runs on threads. Workers show no progress bar.
    """

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled
        self._opened: dict[int, BaseExplainer] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, explainer: BaseExplainer, cloudpickle: Any) -> "Parcel":
        """`cloudpickle` is the cluster library's own, so the workers have it too."""

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, part: Any) -> str | None:
                return "settings" if type(part) is RunSettings else None

        file = io.BytesIO()
        try:
            Pickler(file).dump(explainer)
        except (pickle.PicklingError, TypeError) as error:
            raise InputTypeError(f"the explainer cannot be sent to the workers: {error}") from error
        return cls(file.getvalue())

    def open(self, n_threads: int) -> BaseExplainer:
        class Unpickler(pickle.Unpickler):
            def persistent_load(self, _: Any) -> RunSettings:
                return RunSettings(n_threads, progress=False)

        with self._lock:
            if n_threads not in self._opened:
                self._opened[n_threads] = Unpickler(io.BytesIO(self.pickled)).load()
            return self._opened[n_threads]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.pickled,)

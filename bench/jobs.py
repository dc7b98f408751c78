"""The jobs on which vecshap races other tools, and the ratio it must reach in each."""

from dataclasses import dataclass, replace

# Floors are stated for AVX-512 and shrink with the width of the vectors.
FLOOR_SCALE = {"avx512": 1.0, "avx2": 0.5, "baseline": 0.25}
FLOOR_AGAINST_FASTEST = 2.0

# More rows would take vecshap itself about a minute.
_MOST_ROWS = {"forest": 50_000}


@dataclass(frozen=True)
class Job:
    workload: str
    usual_tool: str
    floor: float
    n_rows: int = 10_000
    interactions: bool = False
    n_background: int = 0
    counts_setup: bool = False
    against_fastest: bool = False
    """Whether the floor is against the fastest peer, and not the usual tool."""

    @property
    def name(self) -> str:
        if self.n_background:
            setup = ", set-up included" * self.counts_setup
            return f"{self.n_background:,} background rows, {self.workload}{setup}"
        if self.n_rows == 1 and not self.against_fastest:
            return f"one row, {self.workload}"
        return f"{'interactions' if self.interactions else 'values'}, {self.workload}"


_JOBS = (
    Job("boosted-6", "XGBoost", 50),
    Job("boosted-10", "XGBoost", 30),
    Job("wide", "XGBoost", 18),
    Job("leafwise", "LightGBM", 160),
    Job("forest", "shap", 150),
    Job("forest-classes", "shap", 25),
    Job("symmetric", "CatBoost", 10, n_rows=100_000),
    Job("boosted-6", "XGBoost", 10, n_rows=1),
    Job("boosted-6", "XGBoost", 25, interactions=True),
    Job("boosted-10", "XGBoost", 15, interactions=True),
    Job("boosted-6", "shap", 600, n_background=100),
    Job("boosted-6", "woodelf", 20, n_background=10_000, counts_setup=True),
    Job("leafwise", "shap", 200, n_background=100),
    Job("forest", "shap", 30, n_background=100),
)


def standard_jobs(isa: str) -> list[Job]:
    return [replace(job, floor=job.floor * FLOOR_SCALE[isa]) for job in _JOBS]


def jobs_with_rows(n_rows: int) -> list[Job]:
    return [
        replace(
            job,
            n_rows=min(n_rows, _MOST_ROWS.get(job.workload, n_rows)),
            floor=FLOOR_AGAINST_FASTEST,
            against_fastest=True,
        )
        for job in _JOBS
        if job.n_rows > 1
    ]

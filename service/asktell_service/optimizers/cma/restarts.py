"""Follows a run from one generation to the next, and says when it is over and why."""

import math
from typing import NamedTuple

from asktell_service.optimizers.cma.ranking import Selection
from asktell_service.optimizers.state import part

_SMALLEST_SPREAD = 1e-12
_LARGEST_SPREAD = 1e15
_LARGEST_ELONGATION = 1e7
_RESOLUTION = 1e-12
_HOPELESS = 1e-3


@part("cma.run")
class Run(NamedTuple):
    generation: int = 0  # counts on across restarts
    began: int = 0  # the first generation of this run
    restarts: int = 0
    reason: str | None = None  # why the previous run ended
    converged: bool = False
    record: float = math.inf  # the best feasible loss of earlier runs
    best_violation: float = math.inf
    best_loss: float = math.inf
    median_violation: float = math.inf  # of the generation with the best median
    median_loss: float = math.inf
    stale: int = 0  # generations since the best or the median improved
    calm: int = 0  # generations in a row whose values hardly differ from the best
    flat: int = 0  # generations in a row in which all results were tied


def follow(run: Run, selection: Selection) -> Run:
    """The run after a generation with these results."""
    best, median = selection.best, selection.median
    old_best, old_median = run[6:8], run[8:10]
    improved = best < old_best or median < old_median
    # Digits that cannot close the gap to an earlier run are not worth their evaluations.
    tolerance = max(_RESOLUTION * abs(best[1]), _HOPELESS * (best[1] - run.record))
    calm = (
        best[0] == old_best[0] and max(median[1] - old_best[1], old_best[1] - best[1]) <= tolerance
    )
    return Run(
        run.generation + 1,
        *run[1:6],
        *min(best, old_best),
        *min(median, old_median),
        0 if improved else run.stale + 1,
        run.calm + 1 if calm else 0,
        0 if selection.mass else run.flat + 1,
    )


def numerical_end(spread: float, elongation: float) -> str | None:
    if spread < _SMALLEST_SPREAD or elongation > _LARGEST_ELONGATION:
        return "converged"
    return None if spread < _LARGEST_SPREAD else "diverged"


def lack_of_progress(run: Run, size: int, discrete: int, population: int) -> str | None:
    patience = 6 + 30 * discrete / population  # a lucky change of one discrete value takes a while
    if run.flat > patience:
        return "flat"
    if run.calm > patience and not run.flat:
        return "converged"
    return "stalled" if run.stale > 50 + patience + 100 * size / population else None


def next_run(run: Run, reason: str) -> Run:
    record = min(run.record, run.best_loss) if run.best_violation == 0 else run.record
    return Run(run.generation, run.generation, run.restarts + 1, reason, record=record)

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
_ADRIFT = 16  # generations
_WIDE = 0.03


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
    flat: int = 0  # generations in a row in which all results were tied
    calm: int = 0  # counts up while generations hardly differ from `level`, and down otherwise
    level: float = math.inf  # the best loss of the generation before the calm


def follow(run: Run, selection: Selection) -> Run:
    """The run after a generation with these results."""
    best, median = selection.best, selection.median
    old_best = run.best_violation, run.best_loss
    old_median = run.median_violation, run.median_loss
    # Digits that cannot close the gap to an earlier result are not worth their evaluations.
    loss = best[1]
    tolerance = max(_RESOLUTION * abs(loss), _HOPELESS * (loss - min(run.record, run.best_loss)))
    near = median[1] - tolerance <= run.level <= loss + tolerance
    # A discrete value that tries its neighbour must not undo the whole count.
    calm = run.calm + 1 if near and median[0] == 0 else max(0, run.calm - 2)
    return Run(
        run.generation + 1,
        *run[1:6],
        *min(best, old_best),
        *min(median, old_median),
        0 if best < old_best or median < old_median else run.stale + 1,
        0 if selection.mass else run.flat + 1,
        calm,
        run.level if calm else loss,
    )


def is_adrift(run: Run, spread: float, size: int, population: int) -> bool:
    """Whether to look closer: a rugged loss shows no trend until the samples share a basin."""
    patience = _ADRIFT + 6 * size // population
    return run.stale >= patience and run.stale % patience == 0 and spread > _WIDE and not run.flat


def has_collapsed(spread: float) -> bool:
    return spread < _SMALLEST_SPREAD


def numerical_end(spread: float, elongation: float) -> str | None:
    if has_collapsed(spread) or elongation > _LARGEST_ELONGATION:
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

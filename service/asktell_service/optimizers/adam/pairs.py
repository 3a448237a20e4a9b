"""Match up results, which come in any order, into the pairs whose difference gives a slope.

A trial's key is its generation and its index there. Mirrored trials have the indices 2i and
2i + 1; with the one-sided estimator, every trial is compared with index 0, the estimate.
"""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Floats, Integers
from asktell_service.optimizers.scores import tiers
from asktell_service.optimizers.state import part

_INDEX_BITS = 32
# Differences are cut off at this many times their median, so that one cliff cannot drown the rest.
_OUTLIER = 3.0


@part("adam.waiting")
class Waiting(NamedTuple):
    """Results that no step has used yet, in the order of their keys."""

    keys: Integers
    losses: Floats
    violations: Floats

    def add(self, keys: Integers, losses: Floats, violations: Floats) -> "Waiting":
        """A trial that expired and was asked again may be told twice; the first result stands."""
        keys, first = np.unique(np.concatenate([self.keys, keys]), return_index=True)
        losses = np.concatenate([self.losses, losses])[first]
        return Waiting(keys, losses, np.concatenate([self.violations, violations])[first])

    def is_troubled(self) -> bool:
        """Whether many failed or broke a constraint, of which a told gradient knows nothing."""
        return bool(np.mean(tiers(self.losses, self.violations) > 0) >= 0.25)

    def only(self, rows: np.ndarray) -> "Waiting":
        return Waiting(self.keys[rows], self.losses[rows], self.violations[rows])


def nothing_waiting() -> Waiting:
    return Waiting(np.empty(0, np.int64), np.empty(0), np.empty(0))


def key_of(generation: Integers | int, index: Integers | int) -> Integers:
    return np.asarray(generation << _INDEX_BITS | index)


def split(keys: Integers) -> tuple[Integers, Integers]:
    """Generations and indices."""
    return keys >> _INDEX_BITS, keys & (1 << _INDEX_BITS) - 1


def matches(waiting: Waiting, one_sided: bool) -> tuple[Integers, Integers]:
    """The rows of each complete pair: the trial at +ε, and the one that it is compared with."""
    generations, indices = split(waiting.keys)
    rows = np.flatnonzero(indices > 0 if one_sided else indices % 2 == 0)
    partners = key_of(generations[rows], 0) if one_sided else waiting.keys[rows] + 1
    others = np.minimum(np.searchsorted(waiting.keys, partners), len(waiting.keys) - 1)
    found = waiting.keys[others] == partners
    return rows[found], others[found]


def differences(waiting: Waiting, rows: Integers, others: Integers) -> Floats:
    """Each pair's difference, free of the loss's scale."""
    batch = waiting.only(np.concatenate([rows, others]))
    scores = _scores(batch.losses, batch.violations)
    gaps = scores[: len(rows)] - scores[len(rows) :]
    sizes = np.sort(np.abs(gaps[gaps != 0]))
    if not sizes.size:
        return gaps
    limit = _OUTLIER * sizes[len(sizes) // 2]
    return np.clip(gaps, -limit, limit) / limit


def _scores(losses: Floats, violations: Floats) -> Floats:
    """Infeasible trials come behind the feasible ones; a failure counts as the batch's worst."""
    tier = tiers(losses, violations)
    feasible, failed = tier == 0, tier == np.inf
    infeasible = ~feasible & ~failed
    scores = np.where(feasible, losses / 16, 0.0)  # so that no difference or sum overflows
    worst, span = 0.0, 1.0
    if feasible.any():
        worst = scores[feasible].max()
        span = worst - scores[feasible].min() or abs(worst) or 1.0
    if infeasible.any():
        scores[infeasible] = worst + span * (violations[infeasible] / violations[infeasible].max())
        worst = scores[infeasible].max()
    # If all the others are equal, their worst would say nothing against a failure.
    scores[failed] = worst if (scores[~failed] < worst).any() else worst + span
    return scores

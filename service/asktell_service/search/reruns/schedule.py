"""When a round of re-runs is due, how large it is, and how often its intervals may miss.

One round ends a budget. With no budget, with a target to detect, or with matches, rounds also
recur as the results grow.
"""

from typing import NamedTuple

from asktell_service.optimizers.protocol import Budget
from asktell_service.optimizers.state import part

ALPHA = 0.05
_LEAST_PERIOD = 60
# Runs of the recommendation: in the last round as a share of the budget, and in a recurring one
# as a share of its period. One that only serves the chart of a session with matches is smaller.
_LAST_SHARE, _RECURRING_SHARE, _CHART_SHARE = 1 / 20, 1 / 8, 1 / 20
_USUAL_LEAST, _CHART_LEAST, _FEWEST = 10, 4, 3


@part("finalists.clock")
class Clock(NamedTuple):
    told: int = 0  # results other than re-runs
    opened: int = 0  # `told` when the latest round began
    rounds: int = 0
    closed_limit: int | None = None  # the budget whose last round has begun
    target: float | None = None  # at the latest ask


class Plan(NamedTuple):
    size: int
    of_start: int  # how many of those are runs of the start
    alpha: float
    limit: int | None  # the budget that it ends, if it does
    delay: int = 0  # trials of the search that come first


def period(told: int) -> int:
    """How many results lie between rounds."""
    return max(_LEAST_PERIOD, told // 4)


def last_round(budget: Budget, left: int, count: int, start_runs: int | None) -> Plan | None:
    """The round that ends the budget, if the next `count` of the `left` trials reach into it.

    `start_runs` counts those that earlier rounds have made, and is None if none are needed.
    """
    assert budget.limit is not None
    full, of_start = _last_size(budget.limit, start_runs)
    size = min(full, left)
    if left - count >= full or size < max(2, full // 2):
        return None
    of_start = of_start * size // full
    if size < 4 or (of_start < 2 and not start_runs):
        of_start = 2 * (size >= 4 and start_runs is not None)
    return Plan(size, of_start, ALPHA, budget.limit, left - size)


def recurring_round(
    clock: Clock, budget: Budget, left: float, start_runs: int | None, charted: bool
) -> Plan | None:
    """Their chances to miss add up to `ALPHA`, so a session may stop at whichever looks best."""
    gap, is_needed = period(clock.opened), budget.limit is None or budget.target is not None
    if clock.told - clock.opened < gap or not (is_needed or charted):
        return None
    share, least = (_RECURRING_SHARE, _USUAL_LEAST) if is_needed else (_CHART_SHARE, _CHART_LEAST)
    runs = max(round(share * gap), least if start_runs is None else least * 3 // 4)
    of_start = _runs_of_start(runs, start_runs)
    if not has_room(budget, left, runs + of_start):
        return None
    return Plan(runs + of_start, of_start, ALPHA / (clock.rounds + 1) / (clock.rounds + 2), None)


def has_room(budget: Budget, left: float, size: int) -> bool:
    """Whether `size` more re-runs leave the search some trials before the last round."""
    return budget.limit is None or left >= 2 * (_last_size(budget.limit, None)[0] + size)


def _last_size(limit: int, start_runs: int | None) -> tuple[int, int]:
    runs = max(round(_LAST_SHARE * limit), min(_USUAL_LEAST, limit // 12), _FEWEST)
    of_start = _runs_of_start(runs, start_runs)
    size = min(runs + of_start, limit // 4)
    return size, of_start * size // (runs + of_start)


def _runs_of_start(runs: int, earlier: int | None) -> int:
    """The start never changes, so its runs add up over the rounds."""
    return 0 if earlier is None else max(max(2 * runs // 3, _FEWEST) - earlier, runs // 4)

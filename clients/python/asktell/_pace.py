"""How long evaluations take beside requests."""

from collections import deque
from statistics import median

_SAMPLES = 8
# Hoarding slower trials would starve other workers, however slow the server is.
_CHEAP_SECONDS = 0.25


class Pace:
    """Compares the latest few of each by their medians, which one stall does not move."""

    def __init__(self) -> None:
        self._evaluations: deque[float] = deque(maxlen=_SAMPLES)
        self._requests: deque[float] = deque(maxlen=_SAMPLES)

    def note_evaluation(self, seconds: float) -> None:
        self._evaluations.append(seconds)

    def note_request(self, seconds: float) -> None:
        self._requests.append(seconds)

    def was_last_slow(self) -> bool:
        return self._evaluations[-1] > _CHEAP_SECONDS

    def is_objective_cheaper(self) -> bool:
        if len(self._evaluations) < _SAMPLES:
            return False
        return median(self._evaluations) < min(median(self._requests), _CHEAP_SECONDS)

"""A problem whose trials are many rounds or a long curve. Every parameter lies in [0, 1]."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ROUNDS, STEPS = 40, 30
BOTH = {"first": "minimize", "second": "minimize"}


class Problem(NamedTuple):
    """With goals or objectives, each report and the truth are rows of the metrics."""

    kind: str
    size: int
    reports: Callable[[Floats], Iterable[Any]]
    truth: Callable[[Floats], Any]
    fields: Mapping[str, Any] = {}  # of the session

    @property
    def length(self) -> int:
        return ROUNDS if self.kind == "rounds" else STEPS


def between(low: float, high: float, share: float) -> float:
    return float(low * (high / low) ** share)


def dice_of(x: Floats, seed: int) -> np.random.Generator:
    """A chaotic simulation repeats itself, but not after the least change of a parameter."""
    return np.random.default_rng([seed, *np.frombuffer(x.tobytes(), np.uint32)])


def side_by_side(first: Problem, second: Problem) -> Problem:
    """Two problems of the same parameters, as the objectives of one."""
    return first._replace(
        reports=lambda x: zip(first.reports(x), second.reports(x), strict=True),
        truth=lambda x: np.array([first.truth(x), second.truth(x)]),
        fields={"objectives": BOTH},
    )

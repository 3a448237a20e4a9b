"""What every optimizer offers, and the little that it is told. It minimizes over coordinates."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.state import State

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

TAG_WIDTH = 4


class Domain(Protocol):
    """The coordinates of a space, with no names, units or logs.

    An ordered coordinate starts at 0 with a first spread of 1. Any finite number is valid there:
    past `low` and `high` the space folds it back inside. An unordered coordinate holds the index
    of one of its `categories`. Constants have no coordinate.
    """

    size: int
    low: Floats  # (size,) the coordinate that gives the lower bound; -inf if there is none
    high: Floats
    start: Floats  # (size,) 0, or the index of the first category to try
    categories: Integers  # (size,) how many unordered values there are; 0 if ordered

    def steps(self, point: Floats) -> Floats:
        """The width of one discrete step at `point`, in coordinates; 0 where there are no steps."""

    def scatter(self, seed: int, count: int) -> Floats:
        """Random points: uniform over each range, and standard normal where there is none."""

    def snap(self, points: Floats) -> Floats:
        """For (n, size) points, those within `low` and `high` that workers really evaluate."""

    def ease(self, points: Floats) -> Floats:
        """As `snap`, but linear in the value (or its log): coordinates bend near a bound."""

    def unease(self, eased: Floats) -> Floats:
        """The inverse of `ease`. What lies past a bound gives the bound."""


class Problem(NamedTuple):
    """What a session says about its objective, whatever the algorithm."""

    seed: int
    noisy: bool = False
    shared_seeds: bool = False
    workers: int | None = None


class Batch(NamedTuple):
    points: Floats  # (n, size)
    # (n, TAG_WIDTH), stored with each trial and handed back with its result. Column 0 is the
    # restart and column 1 the generation; the others are the optimizer's own (particle, pair).
    tags: Integers
    # (n,) trials of one group share their simulation's seed; -1 is a seed of its own.
    groups: Integers


class Results(NamedTuple):
    points: Floats
    tags: Integers
    losses: Floats  # (n,) finite, or +inf for a failed trial
    violations: Floats  # (n,) the summed excess of the constraints: finite, 0 when feasible
    gradients: Floats | None = None  # (n, size) of the loss; a row of NaN where none was told


class Progress(NamedTuple):
    generation: int  # counts on across restarts
    population: int
    spread: float  # of the samples, as a share of the first spread
    restarts: int = 0
    restart_reason: str | None = None
    converged: bool = False  # for good: no restart will follow


class Belief(NamedTuple):
    """Where a search stands, in terms that every algorithm can take over."""

    centre: Floats  # (size,) for an unordered coordinate, the likeliest index
    # (size,) a standard deviation. For an unordered coordinate, the share of the probability that
    # is spread evenly over all values: 1 when nothing is known.
    spread: Floats
    correlation: Floats | None = None  # (size, size)


class Optimizer(Protocol):
    """Fixed settings; all that changes is in the `State`. `out` counts the trials on lease."""

    def start(self, state: State) -> None: ...

    def ask(self, state: State, count: int, out: int) -> Batch:
        """Exactly `count` points, at once, whatever is still out."""

    def tell(self, state: State, results: Results, out: int) -> None:
        """Take results of asked points: any number, in any order, each at most once."""

    def release(self, state: State, tags: Integers) -> None:
        """These trials expired or were skipped. Their results may still come."""

    def learn(self, state: State, points: Floats, losses: Floats, violations: Floats) -> None:
        """Take results of points that were never asked: a start, imports, a fork's parent's."""

    def belief(self, state: State) -> Belief: ...

    def adopt(self, state: State, belief: Belief) -> None:
        """Go on from here: after a fork or an import, perhaps with trials still out."""

    def wanted(self, state: State, out: int) -> int:
        """The size of the batch to ask for next, less what is out, and at least 1."""

    def recommend(self, state: State) -> Floats:
        """The best estimate of the optimum that does not trust any single result."""

    def progress(self, state: State) -> Progress: ...

    def state_bytes(self) -> int:
        """About how much memory a search takes, so that one too large is refused up front."""

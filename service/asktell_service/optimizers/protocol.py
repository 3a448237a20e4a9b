"""What every optimizer offers, and the little that it is told. It minimizes over coordinates."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from asktell_service.models.covariance import Mask
from asktell_service.optimizers.scores import Floats, Integers, Scores
from asktell_service.optimizers.state import State

TAG_WIDTH = 4
MOST_PENDING_SHOWN = 256
SCEPTICISM = 1.3  # standard errors: under heavy noise, leaving the start needs a chance of 90%


class Domain(Protocol):
    """The coordinates of a space, with no names, units or logs.

    An ordered coordinate starts at 0 with a first spread of 1. Any finite number is valid there:
    past `low` and `high` the space folds it back inside. An unordered coordinate holds the index
    of one of its `categories`. Constants have no coordinate.

    Rules may tie coordinates together. A point that breaks one is folded back inside too, so
    `snap`, `ease` and `unease` act on whole points, and an optimizer need not know the rules.
    """

    size: int
    low: Floats  # (size,) the coordinate that gives the lower bound; -inf if there is none
    high: Floats
    start: Floats  # (size,) 0, or the index of the first category to try
    categories: Integers  # (size,) how many unordered values there are; 0 if ordered
    tied: Mask  # (size,) a rule or an order ties the coordinate to others

    @property
    def eased_bounds(self) -> Floats:
        """(2, size) `low` and `high` in the terms of `ease`."""

    @property
    def branches(self) -> Floats:
        """(k, size) each fixes a choice that other parameters depend on; NaN where it is free."""

    def present(self, points: Floats) -> Mask:
        """(n, size) false where a parameter is absent (`when`), so its coordinate has no effect."""

    def steps(self, point: Floats) -> Floats:
        """The width of one discrete step at `point`, in coordinates; 0 where there are no steps."""

    def scatter(self, seed: int, count: int) -> Floats:
        """Random points: uniform over each range, and standard normal where there is none."""

    def snap(self, points: Floats) -> Floats:
        """For (n, size) points, those within `low` and `high` that workers really evaluate."""

    def ease(self, points: Floats) -> Floats:
        """As `snap`, but linear in the value (or its log): coordinates bend near a bound.

        An absent parameter is at its start, so equal trials give equal rows.
        """

    def unease(self, eased: Floats) -> Floats:
        """The inverse of `ease`. What lies past a bound or a rule gives the nearest point on it."""


class Range(NamedTuple):
    """Where the mean of a goal's metric should lie. An open end is infinite."""

    low: float
    high: float
    weight: float = 1.0
    scale: float = 1.0  # the miss that counts as 1; 0 leaves it to `ranges.learn_scales`


class Problem(NamedTuple):
    """What a session says about its objective, whatever the algorithm."""

    seed: int
    noisy: bool = False
    shared_seeds: bool = False
    workers: int | None = None
    goals: tuple[Range, ...] = ()
    matches: Literal["self", "fixed"] | None = None  # the loss is then a game's score, negated
    objectives: int = 1
    has_policy: bool = False  # whose coordinates change their meaning with its inputs' statistics
    widest: float = math.inf  # the largest spread that is of use, in first spreads
    early_stopping: Literal["rounds", "curve"] | None = None


class Pending:
    """The trials that are out on lease. Their points may be left to gather until one is read."""

    def __init__(self, count: int, points: Floats | Callable[[], Floats]) -> None:
        self.count, self._points = count, points

    @property
    def points(self) -> Floats:
        """(count, size), oldest first; (0, size) once either number passes `MOST_PENDING_SHOWN`."""
        if callable(self._points):
            self._points = self._points()
        return self._points


class Budget(NamedTuple):
    used: int  # results so far
    limit: int | None
    target: float | None = None  # as the user gave it


class Batch(NamedTuple):
    points: Floats  # (n, size); in self-play (n, 2 size), with each opponent's point after its own
    # (n, TAG_WIDTH), stored with each trial and handed back with its result. Column 0 is the
    # restart and column 1 the generation; the others are the optimizer's own (particle, pair).
    tags: Integers
    # (n,) trials of one group share their simulation's seed; -1 is a seed of its own.
    groups: Integers


class Results(NamedTuple):
    points: Floats
    tags: Integers
    scores: Scores

    def rows(self, which: Any) -> "Results":
        return Results(self.points[which], self.tags[which], self.scores.rows(which))


class Progress(NamedTuple):
    generation: int  # counts on across restarts
    population: int
    spread: float  # of the samples, as a share of the first spread
    restarts: int = 0
    restart_reason: str | None = None
    converged: bool = False  # for good: no restart will follow
    phase: str | None = None  # what it is doing now, in plain words, if it has several ways
    # From a method whose recommendation is a model's estimate: by how many standard errors its
    # results favour that over the start. Re-runs must outweigh this to decide the other way.
    evidence: float | None = None


class Belief(NamedTuple):
    """Where a search stands, in terms that every algorithm can take over."""

    centre: Floats  # (size,) for an unordered coordinate, the likeliest index
    # (size,) a standard deviation. For an unordered coordinate, the share of the probability that
    # is spread evenly over all values: 1 when nothing is known.
    spread: Floats
    correlation: Floats | None = None  # (size, size)


class Optimizer(Protocol):
    """Fixed settings; all that changes is in the `State`."""

    def start(self, state: State) -> None: ...

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        """Exactly `count` points, at once, whatever is still out."""

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        """Take results of asked points: any number, in any order, each at most once."""

    def release(self, state: State, tags: Integers) -> None:
        """These trials expired or were skipped. Their results may still come."""

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        """Take results of points that were never asked: a start, the user's, a fork's parent's."""

    def wanted(self, state: State, out: int) -> int:
        """The size of the batch to ask for next, less the `out` on lease, and at least 1."""

    def recommend(self, state: State) -> Floats:
        """The best estimate of the optimum that does not trust any single result."""

    def progress(self, state: State) -> Progress: ...

    def state_bytes(self, fleet: int) -> int:
        """About how much memory a search takes with `fleet` trials out at once."""


@runtime_checkable
class WarmStart(Protocol):
    """An optimizer that can pass on where it stands, and be moved to another place."""

    def belief(self, state: State) -> Belief: ...

    def adopt(self, state: State, belief: Belief) -> None:
        """Go on from here: after a fork or added results, perhaps with trials still out."""

"""Drive a search in process, as a session does."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from asktell_service.optimizers import resolve_options
from asktell_service.optimizers.protocol import Problem, Results
from asktell_service.optimizers.state import State
from asktell_service.search import Budget, Search
from asktell_service.space import Space, SpaceSpec

SPEC = TypeAdapter(SpaceSpec)


def make_space(**parameters):
    return Space(SPEC.validate_python(parameters))


def floats(low, high, **fields):
    return {"type": "float", "low": low, "high": high, **fields}


def box(size, low=-5, high=5, **fields):
    """A space of one array, `x`."""
    return {"x": {"type": "array", "shape": [size], "low": low, "high": high, **fields}}


class Trial(NamedTuple):
    params: dict
    point: np.ndarray
    values: np.ndarray
    tag: np.ndarray
    seed: int


class Outcome(NamedTuple):
    """What an objective returns when a bare loss is not enough."""

    loss: float
    violation: float = 0.0
    gradient: dict | None = None


class Driver:
    """With `restore`, every call starts from nothing but the stored bytes."""

    def __init__(
        self, space, algorithm, options=None, *, seed=0, limit=None, restore=False, **problem
    ):
        self.space = make_space(**space)
        problem = Problem(seed, **problem)
        self.options = resolve_options(algorithm, options or {}, self.space, problem)
        self._build = lambda: Search(self.space, algorithm, self.options, problem)
        self.search, self.state = self._build(), State()
        self.limit, self.asked, self.out = limit, 0, 0
        self.history = []  # (trial, outcome)
        self.stored = {} if restore else None
        self.search.start(self.state)

    def ask(self, count=1):
        self._reopen()
        budget = Budget(len(self.history), self.limit)
        asked = self.search.ask(self.state, self.asked, count, self.out, budget)
        self.asked += len(asked.seeds)
        self.out += len(asked.seeds)
        params = map(self.space.params, asked.values)
        return list(map(Trial, params, *asked[:3], asked.seeds.tolist()))

    def tell(self, trials, outcomes, *, late=False):
        self._reopen()
        outcomes = [each if isinstance(each, Outcome) else Outcome(each) for each in outcomes]
        self.history += zip(trials, outcomes, strict=True)
        self.out -= 0 if late else len(trials)
        _, points, values, tags, _ = zip(*trials, strict=True)
        gradients = None
        if any(each.gradient for each in outcomes):
            told = [each.gradient or {} for each in outcomes]
            gradients = np.array(list(map(self.space.gradient, points, told)))
        results = Results(np.array(points), np.array(tags), *_columns(outcomes), gradients)
        self.search.tell(self.state, np.array(values), results, self.out)

    def release(self, trials):
        self._reopen()
        self.out -= len(trials)
        _, _, values, tags, _ = zip(*trials, strict=True)
        self.search.release(self.state, np.array(values), np.array(tags))

    def learn(self, params, losses):
        values = np.array([self.space.parse(each) for each in params])
        self.search.learn(self.state, values, *_columns([Outcome(loss) for loss in losses]))

    def queue(self, params):
        self.search.queue(self.state, np.array([self.space.parse(each) for each in params]))

    def run(self, objective, trials, *, count=None, target=-math.inf):
        """Evaluate `count` at a time, or a generation; stop early at a feasible `target`."""
        end = len(self.history) + trials
        while len(self.history) < end:
            wanted = count or self.search.wanted(self.state, self.out)
            batch = self.ask(min(wanted, end - len(self.history)))
            if not batch:
                break
            self.tell(batch, [objective(trial.params) for trial in batch])
            if any(o.loss <= target and not o.violation for _, o in self.history[-len(batch) :]):
                break
        return self

    def inherit(self, parent):
        values = np.array([trial.values for trial, _ in parent.history])
        outcomes = _columns([outcome for _, outcome in parent.history])
        self.search.inherit(self.state, parent.search, parent.state, values, *outcomes)
        return self

    @property
    def trials(self):
        return [trial for trial, _ in self.history]

    @property
    def best(self):
        """The lowest feasible loss."""
        losses = (o.loss for _, o in self.history if not o.violation and math.isfinite(o.loss))
        return min(losses, default=math.inf)

    @property
    def progress(self):
        return self.search.progress(self.state)

    def recommend(self):
        recommendation = self.search.recommend(self.state)
        return self.space.params(recommendation.values), recommendation

    def _reopen(self):
        if self.stored is not None:
            merged = self.stored | self.state.changes()
            self.stored = {key: data for key, data in merged.items() if data is not None}
            self.search, self.state = self._build(), State(self.stored)


def _columns(outcomes):
    """Losses, with inf for whatever is not finite, and violations."""
    losses, violations = np.array([outcome[:2] for outcome in outcomes], float).T.copy()
    return np.where(np.isfinite(losses), losses, np.inf), violations

"""Drive a search in process, as a session does."""

import math
from typing import NamedTuple

import numpy as np
import orjson
from pydantic import TypeAdapter

from asktell_service.limits import Limits
from asktell_service.optimizers.protocol import Budget, Pending
from asktell_service.optimizers.state import State
from asktell_service.records import Trial as Record
from asktell_service.search import Trials
from asktell_service.sessions.commands.session import shows_pending
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.setup import Setup
from asktell_service.space import Space, SpaceSpec
from testbed.seeds import shifted

LIMITS = Limits()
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
    source: str
    values: np.ndarray
    point: np.ndarray
    tag: np.ndarray
    generation: int
    seed: int
    opponent: np.ndarray | None


class Outcome(NamedTuple):
    """What an objective returns when a bare loss is not enough. Goals take only `metrics`."""

    loss: float = math.nan
    violation: float = 0.0  # stands for one constraint, if there are no `constraints`
    gradient: dict | None = None
    constraints: list | None = None
    metrics: dict | None = None


class Driver:
    """`fields` are a session's. With `restore`, every call starts from only the stored bytes."""

    def __init__(
        self, space, algorithm, options=None, *, seed=0, limit=None, restore=False, **fields
    ):
        given = {"space": space, "algorithm": algorithm, "options": options or {}, **fields}
        self.setup = Setup.resolve(
            Definition.model_validate({"seed": shifted(seed), **given}), LIMITS
        )
        self.space, self.options = self.setup.space, self.setup.definition.options
        self.search, self.state = self.setup.search, State()
        self.limit, self.asked = limit, 0
        self.pending = {}  # the trials that are out, by identity
        self.history = []  # (trial, outcome)
        self.stored = {} if restore else None
        self.search.start(self.state)

    @property
    def out(self):
        return len(self.pending)

    def wanted(self):
        return self.search.optimizer.wanted(self.state, self.out)

    def ask(self, count=1):
        self._reopen()
        budget = Budget(len(self.history), self.limit, self.setup.definition.target)
        offers = self.search.ask(self.state, self.asked, count, self._pending(), budget)
        self.asked += len(offers)
        trials = [Trial(self.space.params(offer.values), *offer) for offer in offers]
        self.pending |= {id(trial): trial for trial in trials}
        return trials

    def tell(self, trials, outcomes):
        self._reopen()
        outcomes = [self._judged(each) for each in outcomes]
        self.history += zip(trials, outcomes, strict=True)
        scores = self._scores(outcomes)
        if any(each.gradient for each in outcomes):
            told = zip(trials, outcomes, strict=True)
            gradients = [self.space.gradient(t.point, o.gradient or {}) for t, o in told]
            scores = scores._replace(gradients=np.array(gradients))
        self.search.tell(self.state, self._take_back(trials), scores, self._pending())

    def release(self, trials):
        self._reopen()
        self.search.release(self.state, self._take_back(trials))

    def learn(self, params, outcomes):
        values = np.array([self.space.parse(each) for each in params])
        self.search.learn(self.state, values, self._scores(map(self._judged, outcomes)))

    def queue(self, params):
        self.search.queue.append(self.state, np.array([self.space.parse(each) for each in params]))

    def run(self, objective, trials, *, count=None, target=-math.inf):
        """Evaluate `count` at a time, or a generation; stop early at a feasible `target`."""
        end = len(self.history) + trials
        while len(self.history) < end:
            wanted = count or self.wanted()
            batch = self.ask(min(wanted, end - len(self.history)))
            if not batch:
                break
            self.tell(batch, [objective(trial.params) for trial in batch])
            if any(o.loss <= target and not o.violation for _, o in self.history[-len(batch) :]):
                break
        return self

    def inherit(self, parent):
        values = np.array([trial.values for trial, _ in parent.history])
        scores = self._scores(self._judged(outcome) for _, outcome in parent.history)
        self.search.inherit(self.state, parent.search, parent.state, values, scores)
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
        return self.search.optimizer.progress(self.state)

    def recommend(self):
        recommendation = self.search.recommend(self.state)
        return self.space.params(recommendation.values), recommendation

    def _reopen(self):
        if self.stored is not None:
            merged = self.stored | self.state.changes()
            self.stored = {key: data for key, data in merged.items() if data is not None}
            self.search = Setup.from_json(*self.setup.to_json()).search
            self.state = State(self.stored)

    def _pending(self):
        shown = self.pending.values() if shows_pending(self.setup, self.out) else ()
        points = np.array([trial.point for trial in shown]).reshape(len(shown), self.space.size)
        return Pending(self.out, points)

    def _take_back(self, trials):
        for trial in trials:
            self.pending.pop(id(trial), None)
        _, sources, *arrays, _, _, opponents = zip(*trials, strict=True)
        against = None if opponents[0] is None else np.array(opponents)
        return Trials(sources, *map(np.array, arrays), against)

    def _judged(self, outcome):
        """With its loss and violation worked out, as a session would."""
        if not isinstance(outcome, Outcome):
            return Outcome(outcome)
        if outcome.constraints is not None:
            outcome = outcome._replace(violation=sum(max(c, 0.0) for c in outcome.constraints))
        if outcome.metrics is not None:
            objective = self.setup.objective.scaled(self.state, outcome.metrics)
            outcome = outcome._replace(loss=objective.value(outcome.loss, outcome.metrics))
            excess = objective.violation(outcome.metrics, [outcome.violation])
            outcome = outcome._replace(
                violation=excess,
                constraints=outcome.constraints
                or ([outcome.violation] if outcome.violation else []),
            )
        return outcome

    def _scores(self, outcomes):
        return self.setup.objective.scores([_record(outcome) for outcome in outcomes])


def _record(outcome):
    loss, violation, _, constraints, metrics = outcome
    if not math.isfinite(loss):
        return Record(1, "failed", 0.0, "")
    if constraints is None and violation:
        constraints = [violation]
    record = Record(
        1, "complete", 0.0, "", value=loss, loss=float(loss), violation=float(violation)
    )
    record.constraints, record.metrics = _json(constraints), _json(metrics)
    return record


def _json(numbers):
    return None if numbers is None else orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)

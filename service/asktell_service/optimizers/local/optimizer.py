"""A local search and another optimizer take turns.

With goals the local search goes first, and keeps its turn while it meets them or comes closer.
With constraints on an exact value the other optimizer goes first, and the local search polishes
its best. Each turn of the other optimizer is twice as long as its last.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service.optimizers.local.evidence import (
    HISTORY,
    Mask,
    Rows,
    can_model,
    feature_count,
)
from asktell_service.optimizers.local.planner import FIRST_SPREAD, Planner, Step
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
    Batch,
    Belief,
    Budget,
    Domain,
    Pending,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.ranges import Ranges, learn_scales
from asktell_service.optimizers.scores import (
    Floats,
    Integers,
    Scores,
    best_first,
    feasible_losses,
    tiers,
)
from asktell_service.optimizers.state import State, part

_MARK_COLUMN, _MARK = 3, -1  # in the tag of a trial of the local search
_STREAM = 77  # keeps its random numbers apart from the other optimizer's
_GAIN = 0.9  # a value this share of the last is progress
_BREAKTHROUGH = 0.5  # and this share of the least so far ends the other optimizer's turn
_NARROWEST = 1e-9
_MOST_TAUGHT = 100
_UNIT = 0.2  # inputs in a first spread


@part("local.turn")
class _Turn(NamedTuple):
    is_local: bool
    number: int = 0  # of the other optimizer's turns so far
    told: int = 0  # results in all
    began: int = 0  # `told` when the turn began
    gained: int = 0  # and when the local search last made progress
    tier: float = math.inf  # its violation then
    level: float = math.inf  # and its loss

    def rows(self) -> slice:
        """Those of the history that came in this turn; there must be one."""
        return slice(self.began - self.told, None)


@part("local.plan")
class _Plan(NamedTuple):
    centre: Floats  # in inputs
    spread: float
    fitted: int = 0  # `told` at the last fit
    steps: int = 0
    drawn: int = 0
    is_tried: bool = True  # the centre itself has been handed out
    flat: float = 0.0  # the share of trials that are drawn from the whole space
    value: float = math.inf  # of the goals there, from the models
    evidence: float = 0.0  # that it is better than the start


@part("local.champion")
class _Champion(NamedTuple):
    """Where the best of the local search's earlier turns ended."""

    centre: Floats
    value: float


def _is_own(tags: Integers) -> Mask:
    return tags[:, _MARK_COLUMN] == _MARK


def with_local_search(other: Any, domain: Domain, problem: Problem) -> Any:
    """`other` as it is, where local models would be too large or have nothing to go by."""
    polishes = not (domain.categories.all() or problem.noisy or problem.shared_seeds)
    if can_model(domain, len(problem.goals)) and (problem.goals or polishes):
        return LocalSearch(other, domain, problem)
    return other


class LocalSearch:
    def __init__(self, other: Any, domain: Domain, problem: Problem) -> None:
        self._other, self._domain, self._problem = other, domain, problem
        self._planner = Planner(domain)
        self._inputs, self._size = self._planner.features.inputs, feature_count(domain)

    def start(self, state: State) -> None:
        self._other.start(state)
        HISTORY.clear(state)
        state.drop(_Champion)
        state.put(_Turn(is_local=bool(self._problem.goals)))
        state.put(_Plan(self._inputs.of(self._domain.start[None])[0], FIRST_SPREAD))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        if not state.get(_Turn).is_local:
            batch = self._other.ask(state, count, pending, budget)
            return batch._replace(tags=self._shifted(state, batch.tags, 1))
        plan = state.get(_Plan)
        state.put(plan._replace(drawn=plan.drawn + count, is_tried=True))
        tags = np.zeros((count, TAG_WIDTH), np.int64)
        tags[:, 1], tags[:, _MARK_COLUMN] = self.progress(state).generation, _MARK
        # A mean's level is what counts, and a shared seed would shift a whole batch's.
        return Batch(self._sample(plan, count), tags, np.full(count, -1))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        own = _is_own(results.tags)
        if own.any() and not state.get(_Turn).is_local:
            self._other.learn(state, results.points[own], results.scores.rows(own))
        if not own.all():
            theirs = results.rows(~own) if own.any() else results
            theirs = theirs._replace(tags=self._shifted(state, theirs.tags, -1))
            self._other.tell(state, theirs, pending)
        self._record(state, results.points, results.scores, own, pending.count)

    def release(self, state: State, tags: Integers) -> None:
        self._other.release(state, self._shifted(state, tags[~_is_own(tags)], -1))

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        self._other.learn(state, points, scores)
        self._record(state, points, scores, np.zeros(len(points), bool), 0)

    def belief(self, state: State) -> Belief:
        if not (self._problem.goals or state.get(_Turn).is_local):
            return self._other.belief(state)
        spread = state.get(_Plan).spread / _UNIT
        centre = self._inputs.points(self._best_centre(state, state.get(_Plan))[None])[0]
        return Belief(centre, np.where(self._inputs.unordered, 0.3, spread))

    def adopt(self, state: State, belief: Belief) -> None:
        self._other.adopt(state, belief)
        turn, widths = state.get(_Turn), belief.spread[~self._inputs.unordered]
        spread = min(_UNIT * float(widths.max(initial=0.1)), FIRST_SPREAD)
        self._begin_turn(state, turn, bool(self._problem.goals))
        self._move(state, self._inputs.of(belief.centre[None])[0], spread)

    def wanted(self, state: State, out: int) -> int:
        if not state.get(_Turn).is_local:
            return self._other.wanted(state, out)
        return max(1, self._period(state) - out)

    def recommend(self, state: State) -> Floats:
        if not self._problem.goals:
            return self._other.recommend(state)
        plan, turn = state.get(_Plan), state.get(_Turn)
        if turn.is_local and plan.steps and turn.told > plan.fitted:
            plan = plan._replace(centre=self._step(state, plan).centre)
        return self._inputs.points(self._best_centre(state, plan)[None])[0]

    def progress(self, state: State) -> Progress:
        theirs, plan = self._other.progress(state), state.get(_Plan)
        if plan.steps:
            theirs = theirs._replace(generation=theirs.generation + plan.steps)
        if not state.get(_Turn).is_local:
            return theirs
        phase = "steering by a model of each " + ("goal" if self._problem.goals else "constraint")
        spread = plan.spread / _UNIT
        evidence = plan.evidence if self._problem.goals else theirs.evidence
        return theirs._replace(spread=spread, converged=False, phase=phase, evidence=evidence)

    def state_bytes(self, fleet: int) -> int:
        row = self._domain.size + len(self._problem.goals) + 2
        return self._other.state_bytes(fleet) + 8 * 2000 * row

    def _shifted(self, state: State, tags: Integers, sign: int) -> Integers:
        """Each local step counts as a generation, of which the other optimizer knows nothing."""
        steps = state.get(_Plan).steps
        return np.maximum(tags + np.array([0, sign * steps, 0, 0]), 0) if steps else tags

    def _record(self, state: State, points: Floats, scores: Scores, own: Mask, out: int) -> None:
        goals = self._problem.goals
        if not (goals or scores.constraints.size or HISTORY.length(state)):
            return
        learn_scales(goals, state, scores.metrics)
        HISTORY.append(state, Rows(self._inputs.of(points), scores.loss, *scores[1:4], own))
        turn = state.get(_Turn)
        turn = turn._replace(told=turn.told + len(points))
        state.put(turn)
        patience = 3 * self._size + 15 + 2 * out
        if not turn.is_local:
            if (found := self._breakthrough(state, turn)) is not None:
                self._begin_turn(state, turn, True)
                self._move(state, found, FIRST_SPREAD)
            elif turn.told - turn.began >= (patience << min(turn.number, 20)) * 2 // 3:
                self._resume(state, turn)
        elif turn.told - state.get(_Plan).fitted >= self._period(state):
            self._advance(state, turn, patience, out)

    def _period(self, state: State) -> int:
        """How many results lie between fits, whose cost grows with the results that count."""
        turn = state.get(_Turn)
        if turn.told <= self._size // 2:
            return self._size // 2 + 2
        counted = HISTORY.length(state) if self._problem.goals else 0
        return max(2, self._size // 3, min(counted, turn.told - turn.began) // 16)

    def _advance(self, state: State, turn: _Turn, patience: int, out: int) -> None:
        plan, rows = state.get(_Plan), self._rows(state)
        if np.isfinite(rows.losses).sum() < 2:
            state.put(plan._replace(fitted=turn.told, flat=1.0))
            return
        step = self._step(state, plan)
        # Halve or double the spread no faster than results can show the effect.
        most = 2 ** min(1.0, 2 * (turn.told - plan.fitted) / (self._size + out))
        spread = min(max(step.spread, plan.spread / most), plan.spread * most)
        tried = not self._problem.noisy and (rows.inputs == step.centre).all(axis=1).any()
        news = (turn.told, plan.steps + 1, plan.drawn, bool(tried), step.flat, step.value)
        state.put(_Plan(step.centre, max(spread, _NARROWEST), *news, step.evidence))

        tier, level, needed = 0.0, step.value, _GAIN * turn.level
        if not self._problem.goals or math.isinf(level):
            losses, violations = rows.losses[turn.rows()], rows.violations[turn.rows()]
            best = best_first(losses, violations)[0]
            tier, level = float(tiers(losses, violations)[best]), float(losses[best])
            needed = turn.level - 1e-10 * abs(level)
        if not step.is_missed or tier < _GAIN * turn.tier or (tier == 0 and level < needed):
            state.put(turn._replace(gained=turn.told, tier=tier, level=level))
        elif turn.told - turn.gained >= max(patience, self._problem.noisy * turn.told // 2):
            if not state.has(_Champion) or step.value < state.get(_Champion).value:
                state.put(_Champion(plan.centre, step.value))
            self._hand_over(state, turn, rows)

    def _hand_over(self, state: State, turn: _Turn, rows: Rows) -> None:
        """End a local turn. The other optimizer learns its results only now that it needs them."""
        self._begin_turn(state, turn._replace(number=turn.number + 1), False)
        own = Rows._make(column[turn.rows()] for column in rows)
        kept = np.flatnonzero(own.own)[-_MOST_TAUGHT:]
        kept = kept[best_first(own.losses[kept], own.violations[kept])[::-1]]
        self._other.learn(state, self._inputs.points(own.inputs[kept]), own.scores().rows(kept))

    def _breakthrough(self, state: State, turn: _Turn) -> Floats | None:
        """The inputs of a result of this turn that misses the goals far less than any before it."""
        if not self._problem.goals:
            return None
        rows = self._rows(state)
        losses, recent = feasible_losses(rows.losses, rows.violations), turn.rows()
        if losses[recent].min() < _BREAKTHROUGH * losses[: recent.start].min(initial=np.inf):
            return rows.inputs[recent][losses[recent].argmin()]
        return None

    def _resume(self, state: State, turn: _Turn) -> None:
        """Give the local search a turn, from the best of the other optimizer's."""
        rows, recent = self._rows(state), turn.rows()
        if not (self._problem.goals or rows.violations[recent].any()):
            self._begin_turn(state, turn._replace(number=turn.number + 1), False)
            return
        centre = rows.inputs[recent][best_first(rows.losses[recent], rows.violations[recent])[0]]
        if self._problem.noisy:
            centre = self._inputs.of(self._other.recommend(state)[None])[0]
        gaps = np.sort(np.square(rows.inputs - centre).mean(axis=1))[: self._size + 1]
        self._begin_turn(state, turn, True)
        self._move(state, centre, min(float(gaps[-1]) ** 0.5, FIRST_SPREAD))

    def _begin_turn(self, state: State, turn: _Turn, is_local: bool) -> None:
        state.put(_Turn(is_local, turn.number, turn.told, turn.told, turn.told))

    def _move(self, state: State, centre: Floats, spread: float) -> None:
        plan = state.get(_Plan)
        state.put(_Plan(centre, max(spread, _NARROWEST), plan.fitted, plan.steps, plan.drawn))

    def _best_centre(self, state: State, plan: _Plan) -> Floats:
        if state.has(_Champion) and state.get(_Champion).value < plan.value:
            return state.get(_Champion).centre
        return plan.centre

    def _rows(self, state: State) -> Rows:
        rows = HISTORY.read(state)
        assert rows is not None
        return rows

    def _step(self, state: State, plan: _Plan) -> Step:
        ranges, rng = Ranges.of(self._problem.goals, state), self._rng(0, plan.steps)
        return self._planner.step(self._rows(state), ranges, plan.centre, plan.spread, rng)

    def _sample(self, plan: _Plan, count: int) -> Floats:
        """The centre if it is new, then points around it, in orthogonal directions."""
        seed, size = derive_state(self._problem.seed, _STREAM), self._domain.size
        places = (divmod(index, size) for index in range(plan.drawn, plan.drawn + count))
        shifts = np.array([_directions(seed, block, size)[row] for block, row in places])
        shifts *= self._planner.spreads(plan.centre, plan.spread)
        rate = min(0.5, (3 if plan.steps < 4 else 1) * 0.4 / max(self._inputs.unordered.sum(), 1))
        rng = self._rng(1, plan.drawn)
        inputs = self._planner.scattered(plan.centre, shifts, rate, rng)
        if (wide := rng.random(count) < plan.flat).any():
            anywhere = self._domain.scatter(derive_state(seed, plan.drawn), count)
            inputs[wide] = self._inputs.of(anywhere[wide])
        if not plan.is_tried and not self._problem.noisy:
            inputs[0] = plan.centre
        return self._inputs.points(inputs)

    def _rng(self, *path: int) -> np.random.Generator:
        return np.random.default_rng(derive_state(self._problem.seed, _STREAM, *path))


@functools.lru_cache(64)
def _directions(seed: int, block: int, size: int) -> Floats:
    """Random orthogonal rows, whose elements have a mean square of 1."""
    rotation, triangle = np.linalg.qr(
        np.random.default_rng([seed, block]).normal(size=(size, size))
    )
    return (rotation * np.sign(triangle.diagonal())).T * size**0.5

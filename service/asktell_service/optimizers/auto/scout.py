"""In a conditional space, give the branches that a search has passed over a fair trial.

A branch that is untuned loses to one that is tuned, so a search stays on the first that it tunes.
Once the search stalls, a scout takes most of the trials, each with a model of one other branch,
and hands the search whatever it finds.
"""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service.optimizers import gp
from asktell_service.optimizers.auto.branch import Branch
from asktell_service.optimizers.history import History
from asktell_service.optimizers.protocol import (
    TAG_WIDTH,
    Batch,
    Belief,
    Budget,
    Domain,
    Floats,
    Integers,
    Optimizer,
    Pending,
    Problem,
    Progress,
    Results,
    WarmStart,
)
from asktell_service.optimizers.scores import Scores, feasible_losses
from asktell_service.optimizers.state import State, part

_LAST_RESULT = 500  # after which the search goes on alone
_MOST_AT_ONCE, _MOST_ATTEMPTS = 8, 4
# The scout's share of the trials: while the search advances, once it has stalled, and once all
# branches have.
_EARLY_SHARE, _SHARE, _LATE_SHARE = 0.1, 0.75, 0.25
# A stall is a gain of less than this share of the gap between branches.
_SEARCH_STALL, _BRANCH_STALL = 0.05, 0.1
_STALLED_COST = 4
_SPREAD = 0.5  # with which the search goes on from a better branch
_MARK_COLUMN, _MARK = 2, -2


class _Search(Optimizer, WarmStart, Protocol): ...


@part("scout.results")
class _Known(NamedTuple):
    points: Floats
    losses: Floats  # infinite for failed and infeasible trials


@part("scout.counters")
class _Counters(NamedTuple):
    results: int = 0
    asked: int = 0
    credit: float = 0.0  # trials that are due to the scout


_HISTORY = History("scout", _Known, _LAST_RESULT)


class Scout:
    def __init__(self, search: _Search, domain: Domain, problem: Problem) -> None:
        self._search, self._domain, self._problem = search, domain, problem
        self.belief, self.adopt, self.wanted = search.belief, search.adopt, search.wanted
        self.recommend = search.recommend

    def start(self, state: State) -> None:
        _HISTORY.clear(state)
        state.put(_Counters())
        self._search.start(state)

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        points = self._scout(state, count, pending)
        tags, progress = np.zeros((len(points), TAG_WIDTH), np.int64), self.progress(state)
        tags[:, 0], tags[:, 1], tags[:, _MARK_COLUMN] = (
            progress.restarts,
            progress.generation,
            _MARK,
        )
        own = Batch(points, tags, np.full(len(points), -1))
        if len(points) == count:
            return own
        others = self._search.ask(state, count - len(points), pending, budget)
        return Batch._make(map(np.concatenate, zip(others, own, strict=True)))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        is_own = results.tags[:, _MARK_COLUMN] == _MARK
        if not is_own.all():
            others = results.rows(~is_own)
            self._record(state, others.points, others.scores)
            self._search.tell(state, others, pending)
        if is_own.any():
            points, _, scores = results.rows(is_own)
            known, losses = _HISTORY.read(state), feasible_losses(scores.loss, scores.violations)
            self.learn(state, points, scores)
            if known and losses.min() < known.losses.min():
                spread = np.full(self._domain.size, _SPREAD)
                self._search.adopt(state, Belief(points[losses.argmin()], spread))

    def release(self, state: State, tags: Integers) -> None:
        self._search.release(state, tags[tags[:, _MARK_COLUMN] != _MARK])

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        self._record(state, points, scores)
        self._search.learn(state, points, scores)

    def progress(self, state: State) -> Progress:
        return self._search.progress(state)

    def state_bytes(self, fleet: int) -> int:
        return self._search.state_bytes(fleet) + 8 * _LAST_RESULT * (self._domain.size + 1)

    @functools.cached_property
    def _branches(self) -> list[Branch]:
        return [Branch(self._domain, row) for row in self._domain.branches]

    def _record(self, state: State, points: Floats, scores: Scores) -> None:
        counters = state.get(_Counters)
        if counters.results > _LAST_RESULT:
            return
        state.put(counters._replace(results=counters.results + len(points)))
        _HISTORY.append(state, _Known(points, feasible_losses(scores.loss, scores.violations)))
        if counters.results + len(points) > _LAST_RESULT:
            _HISTORY.clear(state)

    def _scout(self, state: State, count: int, pending: Pending) -> Floats:
        """The scout's share of the next `count` trials."""
        known, found = _HISTORY.read(state), np.empty((0, self._domain.size))
        if not known or not np.isfinite(known.losses).any():
            return found
        if self._problem.goals and known.losses.min() == 0:  # no branch can do better
            return found
        counters, eased = state.get(_Counters), self._domain.ease(known.points)
        rivals, costs, share = self._rivals(known, eased)
        credit = counters.credit + share * count
        state.put(counters._replace(asked=counters.asked + count, credit=credit % 1))
        for _ in range(min(int(credit), count, _MOST_AT_ONCE)):
            out = np.concatenate([pending.points, found])
            tried = np.concatenate([eased, self._domain.ease(out)])
            trials = np.array([each.holds(tried).sum() + 1 for each in rivals])
            seed = derive_state(self._problem.seed, 5, counters.asked + len(found))
            for i in (trials * costs).argsort(kind="stable")[:_MOST_ATTEMPTS]:
                point = self._step(rivals[i], known, eased, out, seed)
                if (np.abs(tried - self._domain.ease(point)) > 1e-9).any(axis=1).all():
                    found = np.concatenate([found, point])
                    break
        return found

    def _rivals(self, known: _Known, eased: Floats) -> tuple[list[Branch], Floats, float]:
        """The branches that the best result is not on, a trial's cost on each, and their share.

        The branch that has cost least is next. One that is large, good or advancing is cheap.
        """
        best = [known.losses.argmin()]
        rivals = [each for each in self._branches if not each.holds(eased[best])[0]]
        losses = [known.losses[each.holds(eased)] for each in rivals]
        gaps = np.array([own.min(initial=np.inf) for own in losses]) - known.losses[best]
        sizes, is_known = np.array([each.size for each in rivals]), np.isfinite(gaps)
        stalled = np.array([*map(_has_stalled, losses, sizes, _BRANCH_STALL * gaps)])
        ranks = np.where(is_known, gaps.argsort().argsort(), 0)
        costs = np.sqrt(1 + ranks) / (sizes + 2) * np.where(stalled, _STALLED_COST, 1)
        size = int(self._domain.present(known.points[best]).sum())
        gap = float(np.median(gaps[is_known])) if is_known.any() else np.inf
        if not _has_stalled(known.losses, size, _SEARCH_STALL * gap):
            return rivals, costs, _EARLY_SHARE
        return rivals, costs, _LATE_SHARE if stalled.all() else _SHARE

    def _step(self, branch: Branch, known: _Known, eased: Floats, out: Floats, seed: int) -> Floats:
        """(1, size) what a fresh model of the branch's results would try next.

        Its first trial takes what it can from the best result.
        """
        if not branch.size:
            return branch.embed(np.empty((1, 0)))
        rows, state = branch.holds(eased), State()
        model = gp.Gp(gp.Options(), branch, self._problem._replace(seed=seed))
        model.start(state)
        centre = self._domain.unease(eased[[known.losses.argmin()]])[0]
        model.adopt(state, Belief(centre[branch.free], np.ones(branch.size)))
        if count := int(rows.sum()):
            none = np.empty((count, 0))
            scores = Scores(known.losses[rows, None], np.zeros(count), none, none)
            model.learn(state, known.points[rows][:, branch.free], scores)
        out = out[branch.holds(self._domain.ease(out))][:, branch.free]
        return branch.embed(model.ask(state, 1, Pending(len(out), out), Budget(count, None)).points)


def _has_stalled(losses: Floats, size: int, least: float) -> bool:
    """Whether the latest results, in `size` coordinates, have gained no more than `least`."""
    recent = size + 2
    return len(losses) >= 2 * recent + 2 and bool(losses[:-recent].min() <= losses.min() + least)

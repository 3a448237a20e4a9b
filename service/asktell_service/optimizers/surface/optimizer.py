"""Sample around a centre, and refit the surface whenever the results have grown by a tenth."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from asktell_kernels import random_uniform
from asktell_kernels.search import derive_state
from asktell_service.models.surface import Sums, Surface, Terms, refit
from asktell_service.optimizers.history import History
from asktell_service.optimizers.protocol import (
    SCEPTICISM,
    TAG_WIDTH,
    Batch,
    Belief,
    Budget,
    Domain,
    Floats,
    Integers,
    Pending,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State, part
from asktell_service.optimizers.surface.design import Design, Planner

MOST_TERMS = 700
_GROWTH = 0.1
_FORGETTING = 0.3  # a result weighs as the count of observations before it, to this power
_LEAST_BATCH = 32  # observations
_MOST_WAITING = 512  # results
_GAME_DEVIATION = 0.4  # of one game's score, with a third of the games drawn
_LOG_ODDS = 4 * _GAME_DEVIATION  # of one unit of the surface, in a session with matches
_PRIOR_GAMES, _MOST_LOG_ODDS = 30, 4.0
_OUTLIER, _PENALTY = 6.0, 2.0  # in standard deviations
_WIDENING, _WIDEST = 1.5, 4.0
_SATURATED = 0.75  # the share of a batch that has the worst value
_SHARPENING, _PEAK_SHARPNESS = 8.0, 50.0  # factors on the curvatures
_DRAWS, _ORDER = 7, 8  # random streams

part("surface.sums")(Sums)
part("surface.fit")(Surface)


@part("surface.waiting")
class _Waiting(NamedTuple):
    """Results that no fit has used yet."""

    points: Floats
    opponents: Floats  # with no columns unless in self-play
    losses: Floats
    violations: Floats
    weights: Floats


@part("surface.counters")
class _Counters(NamedTuple):
    drawn: int = 0
    waiting: float = 0.0  # observations


@part("surface.course")
class _Course(NamedTuple):
    home: Floats  # where the search began
    is_start: bool  # whether that is the space's start
    fits: int = 0
    results: int = 0
    observations: float = 0.0
    origin: float = 0.0  # the surface models (loss - origin) / unit
    unit: float = 0.0  # 0 until two losses have differed
    evidence: float = -SCEPTICISM


_WAITING = History("surface", _Waiting, _MOST_WAITING)


def fits(domain: Domain) -> bool:
    return domain.size <= MOST_TERMS and Terms(domain.categories).count <= MOST_TERMS


class ResponseSurface:
    """Results may come from anywhere and in any order: each is one row of a regression."""

    def __init__(self, domain: Domain, problem: Problem) -> None:
        self._domain, self._problem = domain, problem
        self._self_play = problem.matches == "self"
        self._terms = Terms(domain.categories)
        self._planner = Planner(domain, self._terms, self._self_play)

    def start(self, state: State) -> None:
        self.take_over(state, None, self._domain.start, 0)

    def take_over(self, state: State, home: Floats | None, centre: Floats, generation: int) -> None:
        """Begin at `centre`. It takes evidence to leave `home`, which by default is the start."""
        points = np.array([self._domain.start if home is None else home, centre])
        anchor, middle = self._planner.positions(points)
        surface, unit = Surface.prior(self._terms), 1.0 if self._problem.matches else 0.0
        _WAITING.clear(state)
        state.put(_Counters(state.get(_Counters).drawn if state.has(_Counters) else 0))
        state.put(_Course(anchor, home is None, generation, unit=unit))
        state.put(Sums.empty(self._terms))
        state.put(surface)
        state.put(self._planner.plan(surface, anchor, middle, _LEAST_BATCH))

    def expect_a_peak(self, state: State, repeats: Floats, plateau: float) -> None:
        """The centre, whose losses are `repeats`, stands on a narrow peak above a `plateau`."""
        origin, noise = _middle_and_spread(repeats[repeats < np.inf])
        course, surface = state.get(_Course), state.get(Surface).sharpened(_PEAK_SHARPNESS)
        state.put(course._replace(origin=origin, unit=max(noise, plateau / 4 - origin / 4)))
        state.put(surface)
        state.put(self._planner.plan(surface, course.home, state.get(Design).centre, _LEAST_BATCH))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        counters = state.get(_Counters)
        state.put(counters._replace(drawn=counters.drawn + count))
        seed = derive_state(self._problem.seed, _DRAWS, counters.drawn)
        points = self._planner.draw(state.get(Design), seed, count)
        tags = np.zeros((count, TAG_WIDTH), np.int64)
        tags[:, 1] = state.get(_Course).fits
        return Batch(points, tags, np.full(count, -1))

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        self.learn(state, results.points, results.scores)

    def release(self, state: State, tags: Integers) -> None:
        """Nothing waits for any one trial."""

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        opponents = points[:, :0] if scores.opponents is None else scores.opponents
        weights = np.ones(len(points)) if scores.weights is None else scores.weights
        new = _Waiting(points, opponents, scores.loss, scores.violations, weights)
        if len(points) > _LEAST_BATCH:  # they may be sorted, and each fit needs a fair sample
            seed = derive_state(self._problem.seed, _ORDER, state.get(_Course).results)
            order = random_uniform(len(points), seed).argsort(kind="stable")
            new = _Waiting._make(column[order] for column in new)
        for first in range(0, len(points), _LEAST_BATCH):
            self._add(state, _Waiting._make(each[first : first + _LEAST_BATCH] for each in new))

    def belief(self, state: State) -> Belief:
        design, spread = state.get(Design), np.empty(self._domain.size)
        spread[self._terms.numbers] = design.widths
        spread[self._terms.choices] = 1 - design.shares[self._terms.taken(design.centre)]
        return Belief(self.recommend(state), spread)

    def adopt(self, state: State, belief: Belief) -> None:
        self.take_over(state, belief.centre, belief.centre, state.get(_Course).fits)

    def wanted(self, state: State, out: int) -> int:
        return max(1, self._population(state) - _WAITING.length(state) - out)

    def recommend(self, state: State) -> Floats:
        if 2 * state.get(_Counters).waiting >= _LEAST_BATCH:
            state = state.copy()
            self._fit(state)
        return self._domain.snap(self._planner.points(state.get(Design).centre[None]))[0]

    def progress(self, state: State) -> Progress:
        course, widths = state.get(_Course), state.get(Design).widths
        return Progress(
            course.fits,
            self._population(state),
            float(widths.max()) if widths.size else 1.0,
            phase="averaging out heavy noise with a response surface",
            evidence=course.evidence if course.is_start else 0.0,
        )

    def state_bytes(self, fleet: int) -> int:
        return 8 * (2 * self._terms.count**2 + 2 * _MOST_WAITING * self._domain.size)

    def _due(self, state: State) -> float:
        """How many observations the next fit waits for."""
        return max(_LEAST_BATCH, _GROWTH * state.get(_Course).observations)

    def _population(self, state: State) -> int:
        course = state.get(_Course)
        each = course.observations / course.results if course.results else 1
        return min(max(math.ceil(self._due(state) / each), 2), _MOST_WAITING - _LEAST_BATCH)

    def _add(self, state: State, new: _Waiting) -> None:
        _WAITING.append(state, new)
        drawn, waiting = state.get(_Counters)
        state.put(_Counters(drawn, waiting + float(new.weights.sum())))
        is_full = _WAITING.length(state) >= _MOST_WAITING - _LEAST_BATCH
        if is_full or state.get(_Counters).waiting >= self._due(state):
            self._fit(state)

    def _fit(self, state: State) -> None:
        batch, course, design = _WAITING.read(state), state.get(_Course), state.get(Design)
        assert batch is not None
        _WAITING.clear(state)
        state.put(_Counters(state.get(_Counters).drawn))
        complete = batch.losses[np.isfinite(batch.losses)]
        if not course.unit and complete.size:
            origin, unit = _middle_and_spread(complete)
            course = course._replace(origin=origin, unit=unit)
        if not (complete.size and course.unit):  # nothing to go by: look further afield
            state.put(course._replace(fits=course.fits + 1))
            state.put(design._replace(widths=np.minimum(_WIDENING * design.widths, _WIDEST)))
            return
        surface, sums = state.get(Surface), state.get(Sums)
        skew = surface.skew
        rows, losses, weights = self._regression(batch, course, surface, design)
        observations = course.observations + float(batch.weights.sum())
        # A quadratic holds only nearby, and the older results lie further from the centre.
        kept = (course.observations / observations) ** _FORGETTING
        sums = sums.forgotten(kept, surface).added(rows, losses, weights)
        for _ in range(2):
            surface = refit(self._terms, sums, surface, course.home)
        if not self._problem.matches and self._is_saturated(batch, design):
            surface, sums = surface.sharpened(_SHARPENING), Sums.empty(self._terms)
        drop = surface.curvatures @ design.widths**2
        design = self._planner.plan(surface, course.home, design.centre, observations)
        # Wide trials weigh on the curvature with the fourth power of their width, and would hide
        # a sharp peak from the narrower ones that follow. A change of the skew is no such peak.
        widths = self._planner.widths(surface._replace(skew=skew), observations)
        if drop and (narrowing := (surface.curvatures @ widths**2 / drop) ** 2) < kept:
            share = float(narrowing / (kept or 1))
            sums = sums.forgotten(share, surface)
            surface = surface._replace(likelihoods=share * surface.likelihoods)
        course = course._replace(
            fits=course.fits + 1,
            results=course.results + len(rows),
            observations=observations,
            evidence=self._evidence(surface, course.home, design.centre),
        )
        for record in (course, sums, surface, design):
            state.put(record)

    def _regression(
        self, batch: _Waiting, course: _Course, surface: Surface, design: Design
    ) -> tuple[Floats, Floats, Floats]:
        """Rows, targets and weights. A failed or infeasible trial counts as an unlucky one."""
        anchors = course.home, design.centre
        rows = self._terms.rows(self._planner.positions(batch.points), *anchors)
        failed = np.isinf(batch.losses)
        if self._self_play:
            theirs = self._terms.rows(self._planner.positions(batch.opponents), *anchors)
            # Either side may have caused a failure: both count as worse than the centre.
            centre = self._terms.rows(design.centre[None], *anchors)
            rows = np.where(failed[:, None], (rows + theirs) / 2 - centre, rows - theirs)
        weights = np.where(failed, batch.weights[~failed].mean(), batch.weights)
        expected = rows @ surface.coefficients
        if self._problem.matches:
            targets, shares = _in_log_odds(
                np.where(failed, 0.5, 1 + batch.losses), weights, expected
            )
            targets, weights = np.where(failed, expected, targets), weights * shares
        else:
            with np.errstate(over="ignore"):
                surprises = (batch.losses - course.origin) / course.unit - expected
            targets = expected + np.where(failed, 0, surprises.clip(-_OUTLIER, _OUTLIER))
        penalties = _PENALTY * np.sqrt(surface.noise / weights) * (failed | (batch.violations > 0))
        return rows, targets + penalties, weights

    def _is_saturated(self, batch: _Waiting, design: Design) -> bool:
        """Whether all but the nearest trials got the worst value, which no quadratic describes."""
        is_worst, numbers = batch.losses == batch.losses.max(), self._terms.numbers
        if not _SATURATED <= is_worst.mean() < 1:
            return False
        offsets = (self._planner.positions(batch.points) - design.centre)[:, numbers]
        distances = np.square(offsets / design.widths).sum(axis=1)
        return bool(3 * distances[~is_worst].mean() < distances[is_worst].mean())

    def _evidence(self, surface: Surface, home: Floats, centre: Floats) -> float:
        of_numbers = -NormalDist().inv_cdf(min(max(surface.at_home, 1e-6), 0.5))
        surface = self._planner.with_dependants(surface, home, centre)
        leads = self._planner.leads(surface, home)[self._terms.taken(centre)]
        # The best of many values leads by a standard deviation through luck alone.
        return max(of_numbers, float(leads.max(initial=0)) - 1) - SCEPTICISM


def _in_log_odds(conceded: Floats, games: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Targets and relative weights for the opponents' scores: a step of logistic regression.

    The link is linearized near the prediction for few games, and near the score for many.
    """
    predicted = 1 / (1 + np.exp(-(_LOG_ODDS * expected).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)))
    near = (games * conceded + _PRIOR_GAMES * predicted) / (games + _PRIOR_GAMES)
    slope = near * (1 - near)
    return (np.log(near / (1 - near)) + (conceded - near) / slope) / _LOG_ODDS, 4 * slope


def _middle_and_spread(losses: Floats) -> tuple[float, float]:
    """The mean and standard deviation, without overflow."""
    size = float(np.abs(losses).max()) or 1.0
    return float((losses / size).mean()) * size, float((losses / size).std()) * size

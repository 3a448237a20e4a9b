"""Deciding whether a running trial is hopeless: beaten even if it ends as well as it still may."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import orjson

from asktell_service.models.inputs import Inputs
from asktell_service.objectives.estimates import t_quantile
from asktell_service.objectives.objective import Objective
from asktell_service.optimizers.protocol import Domain, Problem
from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.records import Stop, Trial
from asktell_service.stopping.curve import Curve
from asktell_service.stopping.forecast import curve_design, forecast, rounds_design

Kind = Literal["rounds", "curve"]
Finished = Sequence[tuple[Trial, Curve]]  # complete trials with their reports, the latest last

RECENT_RESULTS = 32  # these, and the best one, are what a trial is compared with
_FEWEST_FINISHED = {"rounds": 1, "curve": 3}
_FEWEST_REPORTS = 3
_RISK = 0.05  # that a trial ends better than its range, each time that it is judged
# A curve can change course, any one goal can rule a trial out, and a noisy anchor may be lucky.
_LOW_RISK = 0.005
_LATEST = 0.75  # of its work: after that, a trial's result is worth more than the rest of it
_LUCKY = 2  # in a noisy session, one result in this many is taken to lead by luck


class Referee:
    """Judges one trial against the finished ones."""

    def __init__(
        self, kind: Kind, objective: Objective, noisy: bool, finished: Finished, places: Floats
    ) -> None:
        """`places` are the parameters of each finished trial, and then of this one."""
        self._kind, self._objective = kind, objective
        has_goals = objective.ranges or len(objective.metrics) > objective.count
        self._risk = _LOW_RISK if kind == "curve" or has_goals or noisy else _RISK
        self._curves = [curve for _, curve in finished]
        self._results = np.array([_result(objective, trial) for trial, _ in finished])
        self._standing = objective.scores([trial for trial, _ in finished])
        self._needed = max(1, len(finished) // _LUCKY) if noisy else 1  # that must beat it
        leaders = np.flatnonzero(_beaten_by(self._standing, self._standing) < self._needed)
        self._anchor = int(leaders[np.square(places[leaders] - places[-1]).sum(axis=1).argmin()])
        self._whole, self._places = self._curves[self._anchor], places - places[self._anchor]

    def verdict(self, curve: Curve) -> Stop | None:
        """None lets the trial run on."""
        done, base = float(self._share(curve.steps)[-1]), self._at(self._whole, curve.steps)
        common = np.isfinite(base).all(axis=1)
        if done > _LATEST or not common.any():
            return None
        step = float(len(curve.steps) if self._kind == "rounds" else curve.steps[-1])
        if np.isnan(curve.numbers[common][-1]).any():
            return Stop(step, 1 - done)
        common &= np.isfinite(curve.numbers).all(axis=1)
        if common.sum() < _FEWEST_REPORTS:
            return None
        with np.errstate(all="ignore"):
            gaps = Curve(curve.steps[common], (curve.numbers - base)[common])
            if not self._is_beaten(self._at_face_value(gaps)):
                return None
            likely, reach = self._ends(Curve(curve.steps[common], curve.numbers[common]))
            low, high = likely - reach, likely + reach
            doubt = np.fmin(reach / np.abs(likely - self._results[self._anchor]), 1.0).min()
        if not self._is_beaten(self._objective.best_case(low, high)):
            return None
        return Stop(step, 1 - done, likely.tolist(), float(doubt))

    def _at_face_value(self, gaps: Curve) -> Floats:
        """Where a trial ends if its gaps stay as they are or, if that is better, keep their trend.

        Finished trials cannot show that slow starters overtake, if all of those were stopped.
        """
        result = self._results[self._anchor]
        if self._kind == "rounds":
            return result + gaps.numbers.mean(axis=0)
        latest = slice(min(len(gaps.steps) // 2, len(gaps.steps) - _FEWEST_REPORTS), None)
        logs, last = np.log(self._share(gaps.steps[latest])), gaps.numbers[-1]
        centred = logs - logs.mean()
        trend = last - logs[-1] * (centred @ gaps.numbers[latest]) / (centred @ centred)
        return self._objective.best_case(
            result + np.fmin(last, trend), result + np.fmax(last, trend)
        )

    def _is_beaten(self, numbers: Floats) -> bool:
        if not np.isfinite(numbers).all():
            return False
        return _beaten_by(_scores(self._objective, [numbers]), self._standing)[0] >= self._needed

    def _ends(self, curve: Curve) -> tuple[Floats, Floats]:
        """Where each of a trial's numbers is likely to end, and how far from there it may."""
        # (trials, reports + 1, numbers)
        others = np.array([self._at(each, curve.steps) for each in self._curves])
        others = np.concatenate([others, self._results[:, None]], axis=1)
        base = others[self._anchor]
        if self._kind == "rounds":
            design = rounds_design(len(curve.steps), len(self._whole.steps))
        else:
            design = curve_design(self._share(curve.steps))
        columns = zip((curve.numbers - base[:-1]).T, np.moveaxis(others - base, 2, 0), strict=True)
        ends = [forecast(design, own, theirs, self._places) for own, theirs in columns]
        reach = [end.deviation * t_quantile(2 * self._risk, end.freedom) for end in ends]
        return base[-1] + [end.gap for end in ends], np.array(reach)

    def _at(self, curve: Curve, steps: Floats) -> Floats:
        """A finished trial's numbers at another's steps; NaN where it has none."""
        if curve.steps[: len(steps)].tobytes() == steps.tobytes():
            return curve.numbers[: len(steps)]
        if self._kind == "rounds":
            rows = np.searchsorted(curve.steps, steps).clip(max=len(curve.steps) - 1)
            return np.where((curve.steps[rows] == steps)[:, None], curve.numbers[rows], np.nan)
        columns = [np.interp(steps, curve.steps, each, left=np.nan) for each in curve.numbers.T]
        return np.column_stack(columns)

    def _share(self, steps: Floats) -> Floats:
        """How much of a whole trial's work is done at each of these steps."""
        whole = self._whole.steps
        if self._kind == "rounds":
            return np.arange(1, len(steps) + 1) / len(whole)
        first = 0.0 if whole[0] else whole[:2].max() or 1.0  # for steps that count from 0
        return (steps + first) / (whole[-1] + first)


def referee_for(
    trial: Trial, finished: Finished, problem: Problem, objective: Objective, domain: Domain
) -> Referee | None:
    """None while there is too little to compare the trial with."""
    if problem.shared_seeds:  # results under other seeds say nothing of this one
        finished = [each for each in finished if each[0].seed == trial.seed]
    kind = problem.early_stopping
    if kind is None or len(finished) < _FEWEST_FINISHED[kind]:
        return None
    places = _places([*(each for each, _ in finished), trial], domain)
    return Referee(kind, objective, problem.noisy, finished, places)


def _places(trials: Sequence[Trial], domain: Domain) -> Floats:
    """Their parameters as vectors; of no length in a space so wide that points are not kept."""
    points = [trial.vectors and trial.vectors.point for trial in trials]
    if not all(points):
        return np.empty((len(trials), 0))
    inputs = Inputs(domain)
    x = inputs.of(np.array([np.frombuffer(point or b"") for point in points]))
    choices = [each[:, None] == np.unique(each) for each in x.T[inputs.unordered]]
    return np.hstack([x[:, ~inputs.unordered], *(each / 4 for each in choices)])


def scores_of(objective: Objective, stops: Sequence[Stop]) -> Scores:
    """What a search is told of stopped trials."""
    scores = _scores(objective, [stop.forecast for stop in stops])
    return scores._replace(doubts=np.array([stop.doubt for stop in stops]), trials=None)


def _scores(objective: Objective, rows: Sequence[Sequence[float] | Floats | None]) -> Scores:
    """Of trials that would end with these numbers; None stands for a failure."""
    trials = []
    for row in rows:
        numbers = [] if row is None else [float(each) for each in row]
        metrics = dict(zip(objective.metrics, numbers, strict=False))
        value = objective.value(numbers[0], metrics) if numbers else None
        trial = Trial(0, "failed", 0.0, "")
        if value is not None and math.isfinite(value):
            trial = Trial(0, "complete", 0.0, "", value=value, loss=objective.sign * value)
            trial.metrics = orjson.dumps(metrics).decode()
            trial.violation = objective.violation(metrics, [])
        trials.append(trial)
    return objective.scores(trials)


def _result(objective: Objective, trial: Trial) -> list[float]:
    metrics = orjson.loads(trial.metrics or "{}")
    return [metrics[name] for name in objective.metrics] or [trial.value or 0.0]


def _beaten_by(scores: Scores, others: Scores) -> Floats:
    """For each result, how many of the others beat it: by feasibility, or in every objective."""
    ours, theirs = scores.losses[:, None], others.losses
    dominate = (theirs <= ours).all(axis=2) & (theirs < ours).any(axis=2)
    excess = scores.violations[:, None] - others.violations
    return ((excess > 0) | ((excess == 0) & dominate)).sum(axis=1)

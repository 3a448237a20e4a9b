"""The best trial seen, what to ship, and how that compares with the goals and the start."""

import math
from typing import Annotated

import numpy as np
import orjson
from typing_extensions import TypedDict

from asktell_service.objectives.estimates import Estimate
from asktell_service.objectives.objective import constraint_table
from asktell_service.optimizers.protocol import Floats
from asktell_service.records import Trial
from asktell_service.search import Recommendation
from asktell_service.search.reruns import NO_GAIN, Measured, Verdict
from asktell_service.sessions.front import Front, FrontTrial
from asktell_service.sessions.replies import Params, TrialReply, about, trial_reply
from asktell_service.sessions.setup import Setup
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.store import trials

# How far back to look for the re-runs of a noisy recommendation, in results and in numbers.
_RECENT_RESULTS = 2_000
_RECENT_NUMBERS = 2_000_000


class _Evaluated(TypedDict):
    params: Params
    value: float | None
    interval: Annotated[list[float] | None, about("Of the mean value, at 95%.")]
    samples: int | None


class Recommended(_Evaluated):
    """What to ship. The other fields come from evaluations of these very parameters."""

    metrics: Annotated[dict[str, float], about("Their means, if noisy, as are the constraints.")]
    constraints: list[float]


class Baseline(_Evaluated):
    """The start, measured in the same way."""

    feasible: Annotated[bool | None, about("False if it mostly fails or breaks a constraint.")]


class GoalReport(TypedDict):
    low: float | None
    high: float | None
    value: Annotated[float | None, about("The metric's mean at the recommended parameters.")]
    interval: Annotated[list[float] | None, about("Of that mean, at 95%.")]
    met: bool | None
    start: Annotated[float | None, about("The metric's mean at the start.")]


class RoundReport(TypedDict):
    """What a round of re-runs showed of the search's best parameters at the time."""

    results: Annotated[int, about("How many the session had when the round began.")]
    gain: float
    interval: list[float]


class Best(TypedDict):
    trial: Annotated[TrialReply | None, about("The best feasible one; if noisy, the luckiest.")]
    recommended: Recommended | None
    start: Annotated[TrialReply | None, about("The first trial at the parameters' `start`.")]
    baseline: Baseline | None
    gain: Annotated[float | None, about("How much better the recommendation is than the start.")]
    gain_interval: Annotated[list[float] | None, about("At 95%, in a noisy session.")]
    verdict: Annotated[Verdict | None, about("Null with no start.")]
    goals: dict[str, GoalReport] | None
    rounds: list[RoundReport]


def recommendation(session: Snapshot) -> Recommendation | None:
    """What to ship; None until a feasible trial is complete."""
    row, setup = session.row, session.setup
    if setup.objective.count > 1:
        found = Front(session).pick()
        values = _values(found[1]) if found else None
        return None if values is None else Recommendation(values)
    if row.best_trial is None:
        return None
    if setup.definition.noisy:
        return setup.search.recommend(session.state)
    stored = session.trials([each for each in (row.best_trial, row.start_trial) if each])
    return _exact(setup, stored[row.best_trial], stored.get(row.start_trial or 0))


def best(session: Snapshot) -> Best:
    """Of a session with one objective."""
    row, setup = session.row, session.setup
    stored = session.trials([each for each in (row.best_trial, row.start_trial) if each])
    shown = {each: trial_reply(stored[each], setup.space) for each in stored}
    chosen, start = recommendation(session), stored.get(row.start_trial or 0)
    reruns = setup.search.reruns if setup.definition.noisy else None
    start_values = setup.search.start_values if reruns else _values(start)
    gain = chosen.gain if chosen else None
    recommended = chosen and _recommended(session, chosen, stored)
    reports = None
    if chosen and recommended and setup.definition.goals:
        at_start = shown[start.id]["metrics"] if start else {}
        reports = (
            requirement_reports(setup, recommended["metrics"], at_start)
            if setup.definition.objectives
            else _goal_reports(session, chosen)
        )
    return Best(
        trial=shown.get(row.best_trial or 0),
        recommended=recommended,
        start=shown.get(row.start_trial or 0),
        baseline=chosen and _baseline(setup, start_values, chosen.start),
        gain=gain and gain.mean,
        gain_interval=_interval(setup, gain),
        verdict=chosen and chosen.verdict,
        goals=reports,
        rounds=[
            RoundReport(results=results, gain=found.mean, interval=[found.low, found.high])
            for results, found in (reruns.gains(session.state) if reruns else ())
        ],
    )


def best_as_front(session: Snapshot) -> list[FrontTrial]:
    """The front of one objective: a trial of the recommendation, once there is one."""
    row, chosen = session.row, recommendation(session)
    if chosen is None or chosen.loss is None:
        return []
    stored = session.trials([each for each in (row.best_trial, row.start_trial) if each])
    if not (runs := _evaluations(session, chosen, stored)):
        return []
    shown = trial_reply(runs[0], session.setup.space)
    shown["metrics"], shown["constraints"] = _means(runs)
    shown["value"], shown["feasible"] = session.setup.objective.sign * chosen.loss, True
    return [FrontTrial(**shown, samples=len(runs), intervals=None)]


def _exact(setup: Setup, trial: Trial, start: Trial | None) -> Recommendation:
    """Without noise, one run of each point is all there is to know."""
    values, measured = _values(trial), _mean_of(setup, [trial])
    assert values is not None  # the best trial's are never dropped
    if np.isnan(setup.space.given_start).all():
        return Recommendation(values, measured)
    if start is None:
        return Recommendation(values, measured, verdict="unclear")
    baseline = _mean_of(setup, [start])._replace(is_sound=not start.violation)
    assert baseline.loss is not None
    assert measured.loss is not None
    gain = baseline.loss.mean - measured.loss.mean
    if gain <= 0 and baseline.is_sound and (start_values := _values(start)) is not None:
        return Recommendation(start_values, baseline, baseline, NO_GAIN, "start_kept")
    # A start that breaks the constraints may have the better value, which is no loss of ours.
    shown = Estimate(gain, gain, gain) if 0 < gain < math.inf else None
    return Recommendation(values, measured, baseline, shown, "better")


def _values(trial: Trial | None) -> Floats | None:
    return np.frombuffer(trial.vectors.user_values).copy() if trial and trial.vectors else None


def _mean_of(setup: Setup, runs: list[Trial]) -> Measured:
    scores = setup.objective.scores(runs)
    means = (np.column_stack([scores.loss, scores.metrics]) / len(runs)).sum(axis=0)
    return Measured.of_rows(np.repeat(means[:, None], 3, axis=1), len(runs))


def _interval(setup: Setup, found: Estimate | None) -> list[float] | None:
    return [found.low, found.high] if found and setup.definition.noisy else None


def _recommended(
    session: Snapshot, chosen: Recommendation, stored: dict[int, Trial]
) -> Recommended:
    has_more = session.row.metric_names or any(each.constraints for each in stored.values())
    metrics, constraints = _means(_evaluations(session, chosen, stored) if has_more else [])
    evaluated = _evaluated(session.setup, chosen.values, chosen.measured)
    return Recommended(**evaluated, metrics=metrics, constraints=constraints)


def _evaluations(
    session: Snapshot, chosen: Recommendation, stored: dict[int, Trial]
) -> list[Trial]:
    """The runs of a recommendation. `stored` holds the best trial and the start."""
    if not session.setup.definition.noisy:
        wanted = chosen.values.tobytes()
        return [t for t in stored.values() if t.vectors and t.vectors.user_values == wanted][:1]
    if chosen.loss is None:
        return []
    runs = _runs_of(session, chosen.values)
    return [each for each in runs if each.source == "rerun"] or runs  # the first may be luck


def _means(runs: list[Trial]) -> tuple[dict[str, float], list[float]]:
    """Of each metric and each constraint, over the runs that told it."""
    told: dict[str, list[float]] = {}
    for trial in runs:
        for name, number in orjson.loads(trial.metrics or "{}").items():
            told.setdefault(name, []).append(number)
    columns = [each[~np.isnan(each)] for each in constraint_table([t.constraints for t in runs]).T]
    metrics = {name: sum(each / len(all_) for each in all_) for name, all_ in told.items()}
    return metrics, [float((each / each.size).sum()) for each in columns]


def _evaluated(setup: Setup, values: Floats, measured: Measured | None) -> _Evaluated:
    params = setup.space.params(values)
    if not (measured and measured.loss):
        return _Evaluated(params=params, value=None, interval=None, samples=None)
    value = measured.loss if setup.objective.sign > 0 else -measured.loss
    interval = _interval(setup, value) if measured.samples else None  # else known without a run
    return _Evaluated(params=params, value=value.mean, interval=interval, samples=measured.samples)


def _baseline(setup: Setup, values: Floats | None, start: Measured | None) -> Baseline | None:
    if values is None:
        return None
    return Baseline(**_evaluated(setup, values, start), feasible=start and start.is_sound)


def _goal_reports(session: Snapshot, chosen: Recommendation) -> dict[str, GoalReport]:
    setup, reports = session.setup, {}
    metrics, at_start = (each.metrics if each else () for each in (chosen.measured, chosen.start))
    has_intervals = bool(metrics)
    # A round that an earlier release ran has kept no metrics, but its trials have.
    if chosen.loss is not None and not metrics and (runs := _runs_of(session, chosen.values)):
        metrics = _mean_of(setup, runs).metrics
    for index, (name, goal) in enumerate((setup.definition.goals or {}).items()):
        found = metrics[index] if metrics else None
        reports[name] = GoalReport(
            low=goal.low,
            high=goal.high,
            value=found and found.mean,
            interval=_interval(setup, found) if has_intervals else None,
            met=found and goal.miss(found.mean) < 1e-12,  # a mean may round past an end
            start=at_start[index].mean if at_start else None,
        )
    return reports


def requirement_reports(
    setup: Setup, metrics: dict[str, float], at_start: dict[str, float]
) -> dict[str, GoalReport]:
    """Of goals beside objectives."""
    return {
        name: GoalReport(
            low=goal.low,
            high=goal.high,
            value=metrics.get(name),
            interval=None,
            met=goal.miss(metrics[name]) < 1e-12 if name in metrics else None,
            start=at_start.get(name),
        )
        for name, goal in (setup.definition.goals or {}).items()
    }


def _runs_of(session: Snapshot, values: Floats) -> list[Trial]:
    last, wanted = session.row.results, values.tobytes()
    count = min(_RECENT_RESULTS, _RECENT_NUMBERS // len(values))
    recent = trials.results_between(session.connection, session.row.id, last - count + 1, last)
    return [
        trial
        for trial in recent
        if trial.status == "complete" and trial.vectors and trial.vectors.user_values == wanted
    ]

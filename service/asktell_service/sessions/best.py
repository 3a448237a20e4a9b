"""The best trial seen, what to ship, and how that compares with the goals and the start."""

import math
from typing import Annotated

import numpy as np
import orjson
from typing_extensions import TypedDict

from asktell_service.optimizers.protocol import Floats
from asktell_service.records import Trial
from asktell_service.search import Recommendation
from asktell_service.sessions.replies import Params, TrialReply, about, trial_reply
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.store import trials

# How far back to look for the re-runs of a noisy recommendation, in results and in numbers.
_RECENT_RESULTS = 2_000
_RECENT_NUMBERS = 2_000_000


class Recommended(TypedDict):
    """What to ship. The other fields come from evaluations of these very parameters."""

    params: Params
    value: float | None
    interval: Annotated[list[float] | None, about("Of the mean value, at 95%.")]
    samples: int | None


class GoalReport(TypedDict):
    low: float | None
    high: float | None
    value: Annotated[float | None, about("The metric's mean at the recommended parameters.")]
    met: bool | None


class Best(TypedDict):
    trial: Annotated[TrialReply | None, about("The best feasible one; if noisy, the luckiest.")]
    recommended: Recommended | None
    start: Annotated[TrialReply | None, about("The trial at the parameters' `start`.")]
    gain: Annotated[float | None, about("How much better the recommendation is than the start.")]
    goals: dict[str, GoalReport] | None


def recommendation(session: Snapshot) -> Recommendation | None:
    """What to ship; None until a feasible trial is complete."""
    best_id = session.row.best_trial
    if best_id is None:
        return None
    if session.setup.definition.noisy:
        return session.setup.search.recommend(session.state)
    trial = session.trials([best_id])[best_id]
    assert trial.vectors is not None  # the best trial's are never dropped
    return Recommendation(np.frombuffer(trial.vectors.user_values).copy(), trial.loss, None, 1)


def best(session: Snapshot) -> Best:
    row, space, sign = session.row, session.setup.space, session.setup.objective.sign
    stored = session.trials([each for each in (row.best_trial, row.start_trial) if each])
    shown = {each: trial_reply(stored[each], space) for each in stored}
    seen, start = (shown.get(each or 0) for each in (row.best_trial, row.start_trial))
    reply = Best(trial=seen, recommended=None, start=start, gain=None, goals=None)
    if (chosen := recommendation(session)) is None:
        return reply
    least = 0.0 if session.setup.definition.goals else -math.inf  # a distance is never negative
    interval = sorted(max(sign * end, least) for end in chosen.interval or ())
    reply["recommended"] = Recommended(
        params=space.params(chosen.values),
        value=None if chosen.loss is None else sign * chosen.loss,
        interval=interval or None,
        samples=chosen.samples,
    )
    if start and start["value"] is not None and chosen.loss is not None:
        gain = sign * start["value"] - chosen.loss
        reply["gain"] = gain if math.isfinite(gain) else None
    if session.setup.definition.goals:
        noisy = session.setup.definition.noisy
        runs = _runs_of(session, chosen.values) if noisy else [stored[row.best_trial or 0]]
        reply["goals"] = _goal_report(session, runs)
    return reply


def _runs_of(session: Snapshot, values: Floats) -> list[Trial]:
    last, wanted = session.row.results, values.tobytes()
    count = min(_RECENT_RESULTS, _RECENT_NUMBERS // len(values))
    recent = trials.results_between(session.connection, session.row.id, last - count + 1, last)
    return [
        trial
        for trial in recent
        if trial.status == "complete" and trial.vectors and trial.vectors.user_values == wanted
    ]


def _goal_report(session: Snapshot, runs: list[Trial]) -> dict[str, GoalReport]:
    """Each goal beside its metric's mean over the runs of the recommended parameters."""
    metrics = [orjson.loads(trial.metrics or "{}") for trial in runs]
    report = {}
    for name, goal in (session.setup.definition.goals or {}).items():
        mean = sum(each[name] / len(metrics) for each in metrics) if metrics else None
        met = None if mean is None else goal.miss(mean) < 1e-12  # a mean may round past an end
        report[name] = GoalReport(low=goal.low, high=goal.high, value=mean, met=met)
    return report

"""The best trial seen, what to ship, and how that compares with the goals and the start."""

import math
from typing import Any

import numpy as np
import orjson

from asktell_service.optimizers.protocol import Floats
from asktell_service.search import Recommendation
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.views import trial_view
from asktell_service.store import trials
from asktell_service.store.trials import TrialRow

# How far back to look for the re-runs of a noisy recommendation, in results and in numbers.
_RECENT_RESULTS = 2_000
_RECENT_NUMBERS = 2_000_000


def recommendation(draft: Draft) -> Recommendation | None:
    """What to ship; None until a feasible trial is complete."""
    best_id = draft.row.best_trial
    if best_id is None:
        return None
    if draft.setup.definition.noisy:
        return draft.setup.search.recommend(draft.state)
    trial, vectors = draft.trials([best_id])[best_id]
    assert vectors is not None  # the best trial's are never dropped
    return Recommendation(np.frombuffer(vectors.user_values).copy(), trial.loss, None, 1)


def best(draft: Draft) -> dict[str, Any]:
    row, space, sign = draft.row, draft.setup.space, draft.setup.sign
    stored = draft.trials([each for each in (row.best_trial, row.start_trial) if each is not None])
    shown = {each: trial_view(stored[each], space) for each in stored}
    seen, start = (shown.get(each or 0) for each in (row.best_trial, row.start_trial))
    reply = {"trial": seen, "recommended": None, "start": start, "gain": None, "goals": None}
    if (chosen := recommendation(draft)) is None:
        return reply
    least = 0.0 if draft.setup.definition.goals else -math.inf  # a distance is never negative
    reply["recommended"] = {
        "params": space.params(chosen.values),
        "value": None if chosen.loss is None else sign * chosen.loss,
        "interval": chosen.interval and sorted(max(sign * end, least) for end in chosen.interval),
        "samples": chosen.samples,
    }
    if start and chosen.loss is not None:
        gain = sign * start["value"] - chosen.loss
        reply["gain"] = gain if math.isfinite(gain) else None
    if draft.setup.definition.goals:
        noisy = draft.setup.definition.noisy
        runs = _runs_of(draft, chosen.values) if noisy else [stored[row.best_trial or 0][0]]
        reply["goals"] = _goal_report(draft, runs)
    return reply


def _runs_of(draft: Draft, values: Floats) -> list[TrialRow]:
    last, wanted = draft.row.results, values.tobytes()
    count = min(_RECENT_RESULTS, _RECENT_NUMBERS // len(values))
    recent = trials.results_between(draft.connection, draft.row.id, last - count + 1, last)
    return [
        trial
        for trial, vectors in recent
        if trial.status == "complete" and vectors and vectors.user_values == wanted
    ]


def _goal_report(draft: Draft, runs: list[TrialRow]) -> dict[str, Any]:
    """Each goal beside its metric's mean over the runs of the recommended parameters."""
    metrics = [orjson.loads(trial.metrics or "{}") for trial in runs]
    report = {}
    for name, goal in (draft.setup.definition.goals or {}).items():
        mean = sum(each[name] / len(metrics) for each in metrics) if metrics else None
        met = None if mean is None else goal.miss(mean) < 1e-12  # a mean may round past an end
        report[name] = {"low": goal.low, "high": goal.high, "value": mean, "met": met}
    return report

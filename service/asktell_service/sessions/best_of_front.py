"""What to ship when there are several objectives."""

from collections.abc import Sequence
from typing import cast

from asktell_service.errors import Invalid
from asktell_service.sessions.best import Baseline, Best, Recommended, requirement_reports
from asktell_service.sessions.front import Front
from asktell_service.sessions.replies import trial_reply
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.sessions.where import parse_bounds


def best_of_front(session: Snapshot, where: Sequence[str]) -> Best:
    """There is no gain: no one number says how much better a trial is than the start."""
    row, setup = session.row, session.setup
    if setup.objective.count == 1:
        raise Invalid("where picks from a front, and this session does not have several objectives")
    wanted = parse_bounds(where, [*setup.objective.metrics, *row.metric_names.split()])
    first = session.trials([row.start_trial])[row.start_trial] if row.start_trial else None
    start, front = first and trial_reply(first, setup.space), Front(session)
    reply = cast(Best, dict.fromkeys(Best.__annotations__) | {"start": start, "rounds": []})
    if not (picked := front.pick(wanted)):
        return reply
    [shown] = front.shown([picked.row])
    reply["trial"] = trial_reply(picked.trial, setup.space)
    reply["recommended"] = Recommended(
        params=shown["params"] or {},
        value=shown["value"],
        interval=(shown["intervals"] or {}).get(setup.objective.metrics[0]),
        samples=shown["samples"],
        metrics=shown["metrics"],
        constraints=shown["constraints"],
    )
    if setup.definition.goals:
        at_start = start["metrics"] if start else {}
        reply["goals"] = requirement_reports(setup, shown["metrics"], at_start)
    if setup.start_values:
        reply["verdict"] = front.verdict(picked, first)
    if start and start["params"]:
        is_exact = not setup.definition.noisy
        reply["baseline"] = Baseline(
            params=start["params"],
            value=start["value"] if is_exact else None,
            interval=None,
            samples=1 if is_exact else None,
            feasible=start["feasible"] if is_exact else None,
        )
    return reply

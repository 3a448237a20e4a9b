"""Taking reports from running trials, and saying which to stop. It never waits for a search.

A stop is only noted here, beside the trial's reports. The session's next turn, which any read or
command brings about, moves the trial to `stopped` and tells the search.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, NamedTuple, NotRequired

from pydantic import ConfigDict, Field
from sqlalchemy import Connection
from typing_extensions import TypedDict

from asktell_service.errors import Invalid, Refusal, naming
from asktell_service.limits import Limits
from asktell_service.objectives.objective import AnyFloat, Objective
from asktell_service.records import Receipt, Stop, Trial
from asktell_service.schema import Identifier
from asktell_service.search.sampler import Sampler
from asktell_service.sessions.cache import Cache
from asktell_service.sessions.commands.ask import FromWorker, most_at_once
from asktell_service.sessions.commands.session import check_uid
from asktell_service.sessions.commands.tell import OfTrial
from asktell_service.sessions.heartbeats import extend_leases, lock_leases
from asktell_service.sessions.replies import about
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.stopping.curve import Curve, width
from asktell_service.stopping.referee import RECENT_RESULTS, referee_for
from asktell_service.store import curves, sessions, trials
from asktell_service.store.database import Database


class Report(OfTrial):
    step: float = Field(ge=0, description="The round's number, or the work done so far.")
    value: AnyFloat | None = Field(default=None, description="Of that round, or so far.")
    metrics: dict[Identifier, AnyFloat | None] | None = Field(
        default=None, description="Those of the goals and objectives, in place of a value."
    )

    def numbers(self, objective: Objective) -> list[float]:
        if not objective.metrics and "value" not in self.model_fields_set:
            raise Invalid("value is missing; only goals and objectives take metrics alone")
        given = self.metrics or {}
        for name in objective.metrics:
            if name not in given:
                raise Invalid(f"metrics.{name} is missing")
        numbers = [given[name] for name in objective.metrics] or [self.value]
        return [math.nan if each is None else each for each in numbers]


class Reports(FromWorker):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"reports": [{"trial": 1, "step": 3, "value": 0.4}]}]}
    )

    reports: list[Report]


class Reported(TypedDict):
    stop: Annotated[list[int], about("These are stopped: end them. They need no tell.")]
    unknown: NotRequired[
        Annotated[list[int], about("Trials whose tickets do not fit. Nothing was recorded.")]
    ]


class _Heard(NamedTuple):
    """A trial that has reported."""

    trial: Trial
    curve: Curve
    is_stopped: bool


class _Taken(NamedTuple):
    """What one request came to."""

    trials: list[int]
    unknown: list[int]


def take_reports(
    database: Database, cache: Cache, limits: Limits, name: str, requests: Sequence[Reports]
) -> list[Receipt | Exception]:
    """Save a session's waiting reports in one commit, and any stops in a second."""

    def save(connection: Connection) -> tuple[list[_Taken | Refusal], dict[int, _Heard], int]:
        lock_leases(database, connection, name)
        session = _snapshot(database, cache, connection, name)
        heard: dict[int, _Heard] = {}
        taken: list[_Taken | Refusal] = []
        for request in requests:
            try:
                taken.append(_take(session, limits, request, heard))
            except Refusal as refusal:
                taken.append(refusal)
        changed = [curves.Stored(each, heard[each].curve.to_bytes()) for each in sorted(heard)]
        curves.put(connection, session.row.id, changed)
        out = {
            each: it.trial.expires_at or 0.0 for each, it in heard.items() if _is_out(session, it)
        }
        extend_leases(connection, session.row, out, session.now)
        return taken, heard, session.row.id

    taken, heard, session_id = database.write(save)
    stopped = {each for each, it in heard.items() if it.is_stopped}
    with database.read() as connection:
        session = _snapshot(database, cache, connection, name)
        stops = _judge(session, heard) if session.row.id == session_id else {}
    if stops:
        stopped |= database.write(lambda connection: _stop(connection, session_id, stops))
    return [each if isinstance(each, Refusal) else _reply(each, stopped) for each in taken]


def _snapshot(database: Database, cache: Cache, connection: Connection, name: str) -> Snapshot:
    entry = cache.current(connection, sessions.get(connection, name))
    return Snapshot(connection, entry, database.now())


def _take(session: Snapshot, limits: Limits, request: Reports, heard: dict[int, _Heard]) -> _Taken:
    """Add a request's reports to `heard`: all of them, or none."""
    row, objective = session.row, session.setup.objective
    check_uid(row, request.uid)
    ids = {report.trial for report in request.reports}
    most, limit = most_at_once(session.setup, limits)
    if len(request.reports) > limits.count:
        raise Invalid(f"reports has more than {limits.count} items (ASKTELL_MAX_COUNT)")
    if len(ids) > most:
        raise Invalid(f"reports names more than {most} trials ({limit})")
    found, unknown = session.trials(ids), []
    new = defaultdict(list)
    for report in request.reports:
        if report.is_of(found.get(report.trial), row):
            with naming(f"trial {report.trial}"):
                new[report.trial].append((report.step, report.numbers(objective)))
        elif report.trial not in unknown:
            unknown.append(report.trial)
    grown = {}
    for each, reports in new.items():
        before = heard.get(each) or _so_far(session, found[each])
        with naming(f"trial {each}"):
            grown[each] = before._replace(curve=before.curve.with_more(reports, limits.reports))
    heard |= grown
    return _Taken(list(new), unknown)


def _so_far(session: Snapshot, trial: Trial) -> _Heard:
    _, reports, stop = curves.get(session.connection, session.row.id, trial.id)
    curve = Curve.from_bytes(reports, width(session.setup.objective))
    return _Heard(trial, curve, stop is not None and trial.status in ("pending", "stopped"))


def _is_out(session: Snapshot, heard: _Heard) -> bool:
    return heard.trial.status == "pending" and (heard.trial.expires_at or 0.0) > session.now


def _judge(session: Snapshot, heard: dict[int, _Heard]) -> dict[int, Stop]:
    """Only the optimizer's trials are raced: the start, queued points and re-runs never are."""
    row, setup = session.row, session.setup
    racing = [
        it
        for it in heard.values()
        if it.trial.source == Sampler.name and _is_out(session, it) and not it.is_stopped
    ]
    if not (racing and setup.definition.early_stopping and row.best_trial):
        return {}
    objective = setup.objective
    if not all(goal.scale for goal in objective.ranges):  # or else the state is left unread
        objective = objective.scaled(session.state)
    since = row.results - RECENT_RESULTS
    finished = [
        (trial, Curve.from_bytes(reports, width(objective)))
        for trial, reports in curves.finished(session.connection, row.id, since, [row.best_trial])
    ]
    stops = {}
    for trial, curve, _ in racing:
        referee = referee_for(trial, finished, setup.problem, objective, setup.space)
        if stop := referee and referee.verdict(curve):
            stops[trial.id] = stop
    return stops


def _stop(connection: Connection, session_id: int, stops: dict[int, Stop]) -> set[int]:
    """A result may have come since the reports did."""
    pending = trials.leases(connection, session_id, list(stops))
    curves.set_stops(connection, session_id, {each: stops[each] for each in pending})
    return set(pending)


def _reply(taken: _Taken, stopped: set[int]) -> Receipt:
    reply = Reported(stop=[each for each in taken.trials if each in stopped])
    if taken.unknown:
        reply["unknown"] = taken.unknown
    return dict(reply)

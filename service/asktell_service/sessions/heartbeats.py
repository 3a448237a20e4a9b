"""Renewing leases. A heartbeat changes no count and no state, so it never waits for a search."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import ConfigDict
from sqlalchemy import Connection
from typing_extensions import TypedDict

from asktell_service.errors import Refusal
from asktell_service.records import Receipt, Replay, SessionRow
from asktell_service.schema import Natural
from asktell_service.sessions.commands.ask import FromWorker
from asktell_service.sessions.commands.session import check_uid
from asktell_service.sessions.replies import about
from asktell_service.store import replays, sessions, trials
from asktell_service.store.database import Database


class Heartbeat(FromWorker):
    model_config = ConfigDict(json_schema_extra={"examples": [{"trials": [1]}]})

    trials: list[Natural]


class Renewed(TypedDict):
    renewed: list[int]
    lost: Annotated[list[int], about("No longer out. A result for one is still welcome.")]


def renew_leases(
    database: Database, name: str, beats: Sequence[tuple[Heartbeat, Replay | None]]
) -> list[Receipt | Exception]:
    """Answer a session's waiting heartbeats in one commit."""

    def write(connection: Connection) -> list[Receipt | Exception]:
        lock_leases(database, connection, name)
        row, now = sessions.get(connection, name), database.now()
        answers: list[Receipt | Exception] = []
        ends: dict[int, float] = {}
        for beat, replay in beats:
            try:
                if (receipt := replays.find(connection, replay)) is None:
                    held = _held(connection, row, beat, now)
                    ends |= held
                    ids = dict.fromkeys(beat.trials)
                    renewed, lost = [i for i in ids if i in held], [i for i in ids if i not in held]
                    receipt = dict(Renewed(renewed=renewed, lost=lost))
                    replays.record(connection, {replay: receipt} if replay else {}, now)
                answers.append(receipt)
            except Refusal as refusal:
                answers.append(refusal)
        extend_leases(connection, row, ends, now)
        return answers

    return database.write(write)


def lock_leases(database: Database, connection: Connection, name: str) -> None:
    database.lock(connection, f"heartbeats {name}")


def extend_leases(
    connection: Connection, row: SessionRow, ends: dict[int, float], now: float
) -> None:
    """`ends` gives when each of these trials' leases would have run out."""
    until = now + row.lease_seconds
    if any(end > until for end in ends.values()):  # `lease_seconds` has been lowered
        sessions.expect_expiry(connection, row.id, until)
    trials.renew(connection, row.id, ends, until)


def _held(connection: Connection, row: SessionRow, beat: Heartbeat, now: float) -> dict[int, float]:
    check_uid(row, beat.uid)
    leases = trials.leases(connection, row.id, beat.trials)
    return {each: end for each, end in leases.items() if end > now}

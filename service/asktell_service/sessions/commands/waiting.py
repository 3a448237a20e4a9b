"""Workers that ask and get no trial. They leave none behind, so the session's row notes them."""

import orjson

from asktell_service.records import SessionRow

_REMEMBERED_SECONDS = 30.0
_RENEWED_SECONDS = 10.0  # a worker asks every second, and each note is a write
_MOST_WORKERS = 1_000


def waiting(row: SessionRow, now: float) -> dict[str | None, float]:
    """When each was last noted, by name."""
    noted = orjson.loads(row.waiting)
    return {name: time for name, time in noted if now - time < _REMEMBERED_SECONDS}


def note_waiting(row: SessionRow, worker: str | None, now: float) -> None:
    noted = waiting(row, now)
    is_due = worker not in noted or now - noted[worker] > _RENEWED_SECONDS
    if is_due and len(noted.keys() - {worker}) < _MOST_WORKERS:
        row.waiting = orjson.dumps(list((noted | {worker: now}).items())).decode()


def note_served(row: SessionRow) -> None:
    """Those who still get nothing are noted again within a second."""
    row.waiting = "[]"

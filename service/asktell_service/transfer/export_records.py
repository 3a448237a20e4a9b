"""What an export holds of a session and its trials, and how earlier formats are read.

The fields are listed here so that a change to the tables never changes the format unnoticed.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import TypeAdapter

from asktell_service.limits import MIB
from asktell_service.records import SessionRow, Stop, Trial, Vectors
from asktell_service.stopping.curve import Curve
from asktell_service.store.curves import Stored

SESSION_FIELDS = (
    *("name", "uid", "created_at", "updated_at", "max_trials", "target", "lease_seconds", "hold"),
    *("finish_reason", "pending", "complete", "failed", "expired", "imported", "next_expiry"),
    *("best_trial", "best_value", "start_trial", "metric_names", "progress", "stopped", "saved"),
)
TRIAL_FIELDS = (
    *("id", "status", "source", "generation", "seed", "worker"),
    *("created_at", "expires_at", "finished_at"),
    *("value", "loss", "violation", "metrics", "constraints", "notes", "error"),
    *("sequence", "best_value", "spread", "stopped_at", "saved"),
)

_PIECE_BYTES = MIB
_SESSION, _TRIAL, _STOP = TypeAdapter(SessionRow), TypeAdapter(Trial), TypeAdapter(Stop)
# Format 1 named no source: the first number of a tag marked these two.
_MARKED_SOURCES = {-1: "queue", -2: "rerun"}

Record = dict[str, Any]


def of_session(row: SessionRow) -> Record:
    return {name: getattr(row, name) for name in SESSION_FIELDS}


def session_in(record: Record) -> SessionRow:
    fields = {name: record["session"][name] for name in SESSION_FIELDS if name in record["session"]}
    return _SESSION.validate_python(fields | {"id": 0, "version": 0})


def of_state(parts: Mapping[str, bytes]) -> Iterator[Record]:
    """In pieces, so that no line is long. A part is its pieces, joined."""
    for name, content in parts.items():
        for start in range(0, len(content), _PIECE_BYTES):
            yield {"state": {name: _text(content[start : start + _PIECE_BYTES])}}


def add_state(parts: dict[str, bytearray], record: Record) -> None:
    """Format 1 has the whole state in the session's record."""
    for name, piece in record.get("state", {}).items():
        parts.setdefault(name, bytearray()).extend(b64decode(piece))


def of_trial(trial: Trial) -> Record:
    vectors = trial.vectors and [_text(vector) for vector in trial.vectors]
    return {"trial": {name: getattr(trial, name) for name in TRIAL_FIELDS}, "vectors": vectors}


def trial_in(record: Record) -> Trial:
    fields = {name: record["trial"][name] for name in TRIAL_FIELDS if name in record["trial"]}
    vectors = record["vectors"] and Vectors(*map(_bytes, record["vectors"]))
    if "source" not in fields:
        mark = int.from_bytes(((vectors and vectors.tag) or b"")[:8], "little", signed=True)
        is_added = fields["seed"] is None
        fields["source"] = "user" if is_added else _MARKED_SOURCES.get(mark, "optimizer")
    return _TRIAL.validate_python(fields | {"vectors": vectors})


def of_curve(curve: Stored | None) -> Record:
    """What a trial's record gains if the trial has reported."""
    return {"reports": _text(curve.reports), "stop": curve.stop} if curve else {}


def curve_in(record: Record, width: int) -> Stored | None:
    if "reports" not in record:
        return None
    curve = Stored(record["trial"]["id"], _bytes(record["reports"]), record["stop"])
    stop = curve.stop and _STOP.validate_json(curve.stop)
    forecast = stop.forecast if stop else None
    if not len(Curve.from_bytes(curve.reports, width).steps) or len(forecast or ()) not in (
        0,
        width,
    ):
        raise ValueError
    return curve


def _text(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()


def _bytes(text: str | None) -> Any:
    return None if text is None else b64decode(text)

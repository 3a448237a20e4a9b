"""The shapes in which sessions and trials are shown. The OpenAPI schema is made from these."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
import orjson
from pydantic import BaseModel, Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from asktell_service.causes import cause
from asktell_service.records import MOVES, SessionRow, Status, Trial, Vectors, moment
from asktell_service.sessions.definition import Controls, Definition
from asktell_service.space import Space

SessionStatus = Literal["running", "paused", "finished"]
Params = Annotated[
    dict[str, Any], Field(examples=[{"damage": 21.4, "minions": 4, "stance": "kite"}])
]


def about(text: str) -> Any:
    return Field(description=text)


class _Standing(BaseModel):
    uid: str = about("Tells this session from an earlier one of the same name.")
    status: SessionStatus
    finish_reason: Literal["max_trials", "target", "exhausted", "converged", "stopped"] | None
    phase: str | None = Field(None, description="What the search is doing now, in plain words.")
    generation: int
    population: int
    spread: float | None = about("Of the search, as a share of its first spread.")
    restarts: int
    restart_reason: str | None = about("Why the search last restarted.")
    counts: dict[Status, int]
    imported: int = about("Results that the user brought. They use no budget.")
    saved: float = about("The work that early stopping has spared, in whole trials.")
    best_value: float | None = about("The best feasible value seen.")
    metrics: list[str] = about("The names of the metrics told so far.")
    created_at: datetime
    updated_at: datetime


class SessionReply(_Standing, Definition):
    """The definition with every default filled in, and where the search stands."""


def session_reply(row: SessionRow, definition: dict[str, Any]) -> dict[str, Any]:
    standing = _Standing.model_validate(
        vars(row)
        | orjson.loads(row.progress)
        | {"status": row.status, "metrics": row.metric_names.split()}
        | {"counts": {status: getattr(row, status) for status in MOVES}}
        | {"created_at": moment(row.created_at), "updated_at": moment(row.updated_at)}
    )
    controls = {name: getattr(row, name) for name in Controls.model_fields}
    return {"name": row.name, **definition, **controls, **dict(standing)}


class Opponent(TypedDict):
    opponent: NotRequired[Annotated[Params, about('With `matches` "self": the other side.')]]


class TrialReply(Opponent):
    id: int
    status: Status
    source: Annotated[str, about("`optimizer`, `queue`, `rerun`, or `user` for an added result.")]
    params: Annotated[Params | None, about("Null once an operator's cap has dropped them.")]
    value: float | None
    metrics: dict[str, float]
    constraints: list[float]
    feasible: bool | None
    notes: dict[str, str]
    error: str | None
    cause: Annotated[str | None, about("The line of `error` that says what went wrong.")]
    stopped_at: Annotated[float | None, about("A stopped trial's last step, or its rounds.")]
    worker: str | None
    seed: Annotated[int | None, about("Null for an added result, as is the generation.")]
    generation: int | None
    created_at: datetime | None
    expires_at: datetime | None
    finished_at: datetime | None


def trial_reply(trial: Trial, space: Space) -> TrialReply:
    return TrialReply(
        id=trial.id,
        status=trial.status,
        source=trial.source,
        params=params_of(trial.vectors, space) if trial.vectors else None,
        value=trial.value,
        metrics=orjson.loads(trial.metrics or "{}"),
        constraints=orjson.loads(trial.constraints or "[]"),
        feasible=None if trial.violation is None else trial.violation == 0,
        notes=orjson.loads(trial.notes or "{}"),
        error=trial.error,
        cause=trial.error and cause(trial.error),
        stopped_at=trial.stopped_at,
        worker=trial.worker,
        seed=trial.seed,
        generation=trial.generation,
        created_at=moment(trial.created_at),
        expires_at=moment(trial.expires_at if trial.status == "pending" else None),
        finished_at=moment(trial.finished_at),
        **opponent_of(trial.vectors, space),
    )


def params_of(vectors: Vectors, space: Space) -> dict[str, Any]:
    return space.params(np.frombuffer(bytearray(vectors.user_values)))


def opponent_of(vectors: Vectors | None, space: Space) -> Opponent:
    if vectors is None or vectors.opponent is None:
        return {}
    return {"opponent": params_of(Vectors(vectors.opponent), space)}


class Lease(Opponent):
    id: int
    params: Params
    seed: Annotated[int, about("For the simulation's own dice; below 2^31.")]
    ticket: Annotated[str, about("Send it back with the result.")]
    generation: int
    expires_at: datetime


class Asked(TypedDict):
    status: SessionStatus
    uid: str
    trials: list[Lease]
    retry_after: NotRequired[
        Annotated[float, about("Present when trials were held back: ask again in these seconds.")]
    ]


class Told(Asked):
    accepted: int
    duplicates: Annotated[int, about("Results and skips that changed nothing.")]
    unknown: Annotated[list[int], about("Trials whose tickets do not fit. Nothing was recorded.")]


class Added(TypedDict):
    status: SessionStatus
    learned: int
    queued: int
    warnings: list[str]

"""The shapes of the session routes' replies, for the OpenAPI schema."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from asktell_service.store.trials import Status

SessionStatus = Literal["running", "paused", "finished"]
_PARAMS = Field(examples=[{"damage": 21.4, "minions": 4, "stance": "kite"}])


class Counts(BaseModel):
    pending: int
    complete: int
    failed: int
    expired: int


class Session(BaseModel):
    """The definition with every default filled in, and where the search stands."""

    name: str = Field(examples=["boss-fight"])
    uid: str = Field(description="Tells this session from an earlier one of the same name.")
    status: SessionStatus
    finish_reason: Literal["max_trials", "target", "exhausted", "converged", "stopped"] | None
    space: dict[str, dict[str, Any]]
    algorithm: Literal["cma", "adam", "pso", "random"]
    direction: Literal["minimize", "maximize"]
    seed: int
    noisy: bool
    shared_seeds: bool
    goals: dict[str, dict[str, float | None]] | None
    workers: int | None
    options: dict[str, Any]
    max_trials: int | None
    target: float | None
    lease_seconds: float
    generation: int
    population: int
    spread: float | None = Field(description="Of the search, as a share of its first spread.")
    restarts: int
    restart_reason: str | None = Field(description="Why the search last restarted.")
    counts: Counts
    imported: int = Field(description="Results that the user brought. They use no budget.")
    best_value: float | None = Field(description="The best feasible value seen.")
    metrics: list[str] = Field(description="The names of the metrics told so far.")
    created_at: datetime
    updated_at: datetime


class Lease(BaseModel):
    id: int = Field(examples=[17])
    params: dict[str, Any] = _PARAMS
    seed: int = Field(description="For the simulation's own dice; below 2^31.", examples=[90211])
    generation: int
    expires_at: datetime


class Asked(BaseModel):
    status: SessionStatus
    uid: str
    trials: list[Lease]
    retry_after: float = Field(
        default=1.0, description="Present when trials were held back: ask again in these seconds."
    )


class Told(Asked):
    accepted: int
    duplicates: int = Field(description="Results and skips that changed nothing.")


class Renewed(BaseModel):
    renewed: list[int] = Field(examples=[[17]])
    lost: list[int] = Field(description="No longer out. A result for one is still welcome.")


class Trial(BaseModel):
    id: int = Field(examples=[17])
    status: Status
    params: dict[str, Any] | None = Field(description="Null once old large vectors are dropped.")
    value: float | None = Field(examples=[0.031])
    metrics: dict[str, float] = Field(examples=[{"win_rate": 0.53}])
    constraints: list[float]
    feasible: bool | None
    error: str | None
    worker: str | None = Field(examples=["eu-3"])
    seed: int | None = Field(description="Null for an imported trial, as is the generation.")
    generation: int | None
    created_at: datetime
    expires_at: datetime | None
    finished_at: datetime | None


class Recommended(BaseModel):
    """What to ship. The other fields come from evaluations of these very parameters."""

    params: dict[str, Any] = _PARAMS
    value: float | None
    interval: tuple[float, float] | None = Field(description="Of the mean value, at 95%.")
    samples: int | None


class GoalReport(BaseModel):
    low: float | None
    high: float | None
    value: float | None = Field(description="The metric's mean at the recommended parameters.")
    met: bool | None


class Best(BaseModel):
    trial: Trial | None = Field(description="The best feasible one; if noisy, just the luckiest.")
    recommended: Recommended | None
    start: Trial | None = Field(description="The trial at the parameters' `start`.")
    gain: float | None = Field(description="How much better the recommendation is than the start.")
    goals: dict[str, GoalReport] | None


class Added(BaseModel):
    status: SessionStatus
    learned: int = Field(examples=[150])
    queued: int = Field(examples=[0])
    warnings: list[str]

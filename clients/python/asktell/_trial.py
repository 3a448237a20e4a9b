"""What a session hands out, and what it recommends."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """Parameters to evaluate. Its lease is renewed until it is told, or no longer referenced."""

    id: int
    params: dict[str, Any]
    seed: int
    """For the simulation's own dice, so that the trial can be replayed."""
    generation: int
    session_uid: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Best:
    """What to ship. In a noisy session that is not the best trial, which was only the luckiest."""

    params: dict[str, Any]
    value: float | None
    """Measured at these very parameters; None if they were never evaluated."""
    interval: tuple[float, float] | None
    """Holds the true value with 95% confidence."""
    samples: int | None
    trial: dict[str, Any] | None = field(repr=False)
    """The best single trial seen, as `Session.trials` lists it."""
    goals: dict[str, dict[str, Any]] | None
    """For each metric with a goal: `low`, `high`, its `value`, and whether that is `met`."""
    start: dict[str, Any] | None = field(repr=False)
    """The trial that evaluated the `start` configuration, if one was given."""
    gain: float | None
    """How much better `value` is than the start's."""

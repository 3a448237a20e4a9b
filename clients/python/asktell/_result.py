"""What an evaluation came to, in every form that a user may give it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, SupportsFloat

from asktell import _codec

# Below the server's default limit on texts. The end of a traceback says the most.
_ERROR_LENGTH = 4000


@dataclass(frozen=True)
class Result:
    """All that can be told about a trial. An objective may return one instead of a number."""

    value: SupportsFloat | None = None
    metrics: Mapping[str, SupportsFloat] | None = None
    constraints: Any = None
    """Numbers that are satisfied at or below 0."""
    gradient: Mapping[str, Any] | None = None
    """By parameter, for `adam`."""
    error: str | BaseException | None = None
    """Fails the trial: the search moves away from its parameters."""
    skip: bool = False
    """Gives the trial back: it says nothing about its parameters and uses no budget."""
    observations: Mapping[str, Mapping[str, Any]] | None = None
    """`count`, `mean` and `variance` by policy. Default: of what `trial.policy` was given."""


Outcome = SupportsFloat | Mapping[str, Any] | Result | None
Entry = dict[str, Any]  # one of the `results` of a tell
SKIP = Result(skip=True)


def as_result(outcome: Outcome, goals: Collection[str]) -> Result:
    if isinstance(outcome, Result):
        return outcome
    return _from_mapping(outcome, goals) if isinstance(outcome, Mapping) else Result(outcome)


def entry(trial_id: int, result: Result, observed: Mapping[str, Any] | None = None) -> Entry:
    """Raises TypeError for anything but a number where a number belongs."""
    if result.skip:
        return {"trial": trial_id, "skip": True}
    fields: Entry = {}
    if result.value is not None:
        fields["value"] = _number(result.value, "the value")
    if result.metrics is not None:
        fields["metrics"] = {
            str(name): _metric(name, value) for name, value in result.metrics.items()
        }
    if result.constraints is not None:
        fields["constraints"] = [_number(value, "a constraint") for value in result.constraints]
    if result.gradient is not None:
        fields["gradient"] = _codec.decode(_codec.JSON, _codec.encode(result.gradient))
    if result.error is not None:
        fields["error"] = _error_text(result.error)
    if result.observations is not None:
        observed = _codec.decode(_codec.JSON, _codec.encode(result.observations))
    if fields and observed:
        fields["observations"] = observed
    return {"trial": trial_id, **(fields or {"value": None})}


def _from_mapping(given: Mapping[str, Any], goals: Collection[str]) -> Result:
    """Keys named like a Result's fields are those fields, and all others are metrics."""
    metrics = dict(given)
    fields: dict[str, Any] = {
        name: metrics.pop(name)
        for name in ("value", "constraints", "gradient")
        if name in metrics and name not in goals
    }
    # A number under one of these names is a metric: {"error": 0.03} reports no crash.
    for name, kind in (("error", str | None), ("skip", bool), ("observations", Mapping)):
        if name in metrics and isinstance(metrics[name], kind):
            fields[name] = metrics.pop(name) or None
    if isinstance(metrics.get("metrics"), Mapping):
        metrics.update(metrics.pop("metrics"))
    return Result(metrics=metrics or None, **fields)


def _number(value: Any, what: str) -> float:
    try:
        if hasattr(value, "item"):  # a NumPy or PyTorch scalar, or an array of one element
            value = value.item()
        if not isinstance(value, str | bytes):
            return float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    raise TypeError(f"{what} must be one number, not {value!r:.80}")


def _metric(name: str, value: Any) -> float | None:
    """A metric that could not be measured is null, and fails the trial only if it has a goal."""
    number = math.nan if value is None else _number(value, f"metric {name!r}")
    return number if math.isfinite(number) else None


def _error_text(error: str | BaseException) -> str:
    text = f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else str(error)
    if len(text) > _ERROR_LENGTH:
        text = f"{text[: _ERROR_LENGTH // 8]}\n...\n{text[-_ERROR_LENGTH * 3 // 4 :]}"
    return text or "failed with no message"

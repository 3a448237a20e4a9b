"""What an evaluation came to, in every form that a user may give it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, SupportsFloat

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


Outcome = SupportsFloat | Mapping[str, Any] | Result | None


def result_fields(outcome: Outcome, goals: Collection[str] = ()) -> dict[str, Any]:
    """The fields of one entry of a tell. Raises TypeError for what is no result."""
    if isinstance(outcome, Mapping):
        outcome = _from_mapping(outcome, goals)
    if not isinstance(outcome, Result):
        return {"value": None if outcome is None else _number(outcome, "the value")}
    if outcome.skip:
        return {"skip": True}
    fields: dict[str, Any] = {}
    if outcome.value is not None:
        fields["value"] = _number(outcome.value, "the value")
    if outcome.metrics is not None:
        fields["metrics"] = {
            str(name): _number(value, f"metric {name!r}") for name, value in outcome.metrics.items()
        }
    if outcome.constraints is not None:
        fields["constraints"] = [_number(value, "a constraint") for value in outcome.constraints]
    if outcome.gradient is not None:
        fields["gradient"] = outcome.gradient
    if outcome.error is not None:
        fields["error"] = _error_text(outcome.error)
    return fields or {"value": None}


def _from_mapping(given: Mapping[str, Any], goals: Collection[str]) -> Result:
    """Keys named like a Result's fields are those fields, and all others are metrics."""
    metrics = dict(given)
    fields = {
        name: metrics.pop(name)
        for name in ("value", "constraints", "gradient")
        if name in metrics and name not in goals
    }
    # A number under one of these names is a metric: {"error": 0.03} reports no crash.
    for name, kind in (("error", str | None), ("skip", bool)):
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


def _error_text(error: str | BaseException) -> str:
    text = f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else str(error)
    if len(text) > _ERROR_LENGTH:
        text = f"{text[: _ERROR_LENGTH // 8]}\n...\n{text[-_ERROR_LENGTH * 3 // 4 :]}"
    return text or "failed with no message"

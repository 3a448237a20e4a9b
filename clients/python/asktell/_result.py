"""What an evaluation came to, in every form that a user may give it."""

import math
import sys
import traceback
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any, NamedTuple, SupportsFloat

from asktell import _codec
from asktell._trial import TrialKey

# Below the server's default limit on texts. Both ends of a long one are kept.
_ERROR_LENGTH = 4000
COUNTS = ("wins", "draws", "losses")


@dataclass(frozen=True)
class Result:
    """All that can be told about a trial. An objective may return one instead of a number."""

    value: SupportsFloat | None = None
    metrics: Mapping[str, SupportsFloat] | None = None
    constraints: Any = None
    """One number or several, each satisfied at or below 0."""
    gradient: Mapping[str, Any] | None = None
    """By parameter, for `adam`."""
    error: str | BaseException | None = None
    """Fails the trial: the search moves away from its parameters."""
    skip: bool = False
    """Gives the trial back: it says nothing about its parameters and uses no budget."""
    observations: Mapping[str, Mapping[str, Any]] | None = None
    """`count`, `mean` and `variance` by policy. Default: of what `trial.policy` was given."""
    notes: Mapping[str, str] | None = None
    """Text to keep with the trial, such as the map that it was played on."""
    wins: SupportsFloat | None = None
    """With `matches`: the games that `trial.params` won. A count that is left out is 0."""
    draws: SupportsFloat | None = None
    losses: SupportsFloat | None = None


class Entry(NamedTuple):
    """A trial's result in the plain form that a tell carries."""

    trial: TrialKey
    fields: dict[str, Any]


Outcome = SupportsFloat | Mapping[str, Any] | Result | None  # what an objective may return
SKIP = Result(skip=True)


def as_result(outcome: Outcome, goals: Collection[str]) -> Result:
    if isinstance(outcome, Result):
        return outcome
    return _from_mapping(outcome, goals) if isinstance(outcome, Mapping) else Result(outcome)


def entry(trial: TrialKey, result: Result, observed: Mapping[str, Any] | None = None) -> Entry:
    """Raises TypeError for anything but a number where a number belongs."""
    if result.skip:
        return Entry(trial, {"skip": True})
    fields: dict[str, Any] = {}
    if result.value is not None:
        fields["value"] = number(result.value, "the value")
    if result.metrics is not None:
        fields["metrics"] = {
            str(name): _metric(name, value) for name, value in result.metrics.items()
        }
    for name in COUNTS:
        if (count := getattr(result, name)) is not None:
            fields.setdefault("metrics", {})[name] = _metric(name, count)
    constraints = _several(result.constraints)
    if _has_masked(constraints):
        fields["error"] = "a constraint is masked"
    elif constraints is not None:
        fields["constraints"] = [number(value, "a constraint") for value in constraints]
    if _has_masked(result.gradient):
        fields["error"] = "an element of the gradient is masked"
    elif result.gradient is not None:
        fields["gradient"] = _codec.decode(_codec.JSON, _codec.encode(result.gradient))
    if result.error is not None:
        fields["error"] = _error_text(result.error)
    if result.observations is not None:
        observed = _codec.decode(_codec.JSON, _codec.encode(result.observations))
    if fields and observed:
        fields["observations"] = observed
    if not fields.keys() & {"value", "metrics", "error"}:
        fields["value"] = None
    if result.notes:
        fields["notes"] = {str(name): str(text) for name, text in result.notes.items()}
    return Entry(trial, fields)


def _from_mapping(given: Mapping[str, Any], goals: Collection[str]) -> Result:
    """Keys named like a Result's fields are those fields; others are metrics, or notes if text."""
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
    notes = dict(metrics.pop("notes")) if isinstance(metrics.get("notes"), Mapping) else {}
    for name, value in list(metrics.items()):
        if isinstance(value, str) and name not in goals:
            notes[name] = metrics.pop(name)
    return Result(metrics=metrics or None, notes=notes or None, **fields)


def _several(given: Any) -> list[Any] | None:
    if given is None:
        return None
    is_one = isinstance(given, str) or getattr(given, "ndim", None) == 0
    return list(given) if isinstance(given, Iterable) and not is_one else [given]


def _has_masked(value: Any) -> bool:
    """NumPy would convert a masked element to whatever number lies under the mask."""
    masked_arrays = sys.modules.get("numpy.ma")
    if masked_arrays is None:
        return False
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_has_masked(each) for each in value if type(each) is not float)
    return isinstance(value, masked_arrays.MaskedArray) and masked_arrays.is_masked(value)


def number(value: Any, what: str) -> float:
    try:
        if hasattr(value, "item"):  # a NumPy or PyTorch scalar, or an array of one element
            value, given = value.item(), value
            if _has_masked(given):
                return math.nan
        if not isinstance(value, str | bytes):
            return float(value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    raise TypeError(f"{what} must be one number, not {value!r:.80}")


def _metric(name: str, value: Any) -> float | None:
    """A metric that could not be measured is null, and fails the trial only if it has a goal."""
    metric = math.nan if value is None else number(value, f"metric {name!r}")
    return metric if math.isfinite(metric) else None


def _error_text(error: str | BaseException) -> str:
    text = _describe(error) if isinstance(error, BaseException) else str(error)
    if len(text) > _ERROR_LENGTH:
        text = f"{text[: _ERROR_LENGTH // 8]}\n...\n{text[-_ERROR_LENGTH * 3 // 4 :]}"
    return text or "failed with no message"


def _describe(error: BaseException) -> str:
    """Its type and message first, for lists that show one line; then frames, innermost first."""
    parts = traceback.format_exception_only(error)
    # A SyntaxError's own line comes after the indented source that it quotes.
    own = list(dropwhile(lambda part: part.startswith(" "), parts))
    kind, _, message = "".join(own).partition(": ")
    lines = [f"{kind}: {message.strip()}" if message.strip() else kind.strip()]
    lines += [part.rstrip() for part in parts[: -len(own)]]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        lines.append(f"  at {frame.filename}:{frame.lineno} in {frame.name}")
    if error.__cause__:
        lines.append(f"caused by {error.__cause__!r}")
    return "\n".join(lines)

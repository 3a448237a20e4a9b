"""What a session hands out, and what it recommends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, SupportsFloat

from asktell._errors import AskTellError
from asktell._optional import optional_imports

if TYPE_CHECKING:
    from asktell._policy.network import Network


class TrialKey(NamedTuple):
    """Which trial a result is for. An id alone does not say: after a restore, ids repeat."""

    session_uid: str
    id: int
    ticket: str | None  # None for a bare id that another process asked for


class Reporting(Protocol):
    """What takes a trial's reports: a `_reports.Reporter`."""

    line: Any
    is_stopped: bool

    def add(self, outcome: Any, step: SupportsFloat | None) -> None: ...

    def send(self) -> None: ...

    def give_up(self, cause: Exception) -> None: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithPolicies:
    params: dict[str, Any]
    _specs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def policies(self) -> dict[str, "Network"]:
        """Each `policy` parameter by its name, ready to act. Needs NumPy."""
        with optional_imports():
            from asktell._policy.network import networks

        return networks(self._specs, self.params, getattr(self, "seed", None))

    @property
    def policy(self) -> "Network":
        """The space's one `policy` parameter, ready to act. Needs NumPy."""
        if len(self._specs) != 1:
            hint = "; pick one from `policies`" if self._specs else ""
            raise AskTellError(f"the space has {len(self._specs)} policy parameters{hint}")
        return next(iter(self.policies.values()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial(_WithPolicies):
    """Parameters to evaluate. Its lease is renewed until it is told, or no longer referenced."""

    id: int
    seed: int
    """For the simulation's own dice, so that the trial can be replayed."""
    generation: int
    opponent: dict[str, Any] | None = None
    """With `matches="self"`: the parameters of the other side."""
    session_uid: str = field(repr=False)
    ticket: str | None = field(default=None, repr=False)
    """Goes back with the result, so that it is never recorded against other parameters."""
    _reporter: Reporting | None = field(default=None, repr=False)

    def report(
        self, value: SupportsFloat | Mapping[str, Any] | None, step: SupportsFloat | None = None
    ) -> None:
        """Tell how the trial is going. Raises `Stopped` if it is hopeless, which ends it.

        `value` is one round's, or the curve's so far; with goals or objectives, a dict of those
        metrics. `step` counts from 1 if left out. Without `early_stopping`, this does nothing.
        """
        if self._reporter:
            self._reporter.add(value, step)
            self._reporter.send()

    @property
    def _is_stopped(self) -> bool:
        return self._reporter is not None and self._reporter.is_stopped

    @property
    def _key(self) -> TrialKey:
        return TrialKey(self.session_uid, self.id, self.ticket)

    def _observed(self) -> dict[str, Any]:
        """Statistics of what its policies have seen so far."""
        made = vars(self).get("policies", {})  # without making them, which needs NumPy
        reports = {name: each._tally.report() for name, each in made.items() if each._tally}
        return {name: report for name, report in reports.items() if report}


@dataclass(frozen=True, kw_only=True)
class Best(_WithPolicies):
    """What to ship. In a noisy session that is not the best trial, which was only the luckiest."""

    value: float | None
    """Measured at these very parameters; None if they were never evaluated."""
    interval: tuple[float, float] | None
    """Holds the true value with 95% confidence."""
    samples: int | None
    metrics: dict[str, float] = field(default_factory=dict)
    """Measured at these very parameters, as are the constraints; in a noisy session, means."""
    constraints: list[float] = field(default_factory=list)
    objectives: dict[str, str] | None = field(default=None, repr=False)
    """The session's. `value` is the first of them."""
    trial: dict[str, Any] | None = field(repr=False)
    """The best single trial seen, as `Session.trials` lists it."""
    goals: dict[str, dict[str, Any]] | None
    """For each metric with a goal: `low`, `high`, its `value`, and whether that is `met`."""
    start: dict[str, Any] | None = field(repr=False)
    """The trial that evaluated the `start` configuration, if one was given."""
    gain: float | None
    """How much better `value` is than the start's. With `matches`, in Elo."""
    gain_interval: tuple[float, float] | None = None
    """In a noisy session: holds the true gain with 95% confidence."""
    verdict: Literal["better", "unclear", "start_kept"] | None = None
    """Whether the start has been beaten; None with no start."""
    baseline: dict[str, Any] | None = field(default=None, repr=False)
    """The start's `params`, `value`, `interval` and `samples`, and whether it is `feasible`."""
    _in_elo: bool = field(default=False, repr=False, compare=False)

"""How a running trial's reports reach its session, from wherever the trial runs."""

import math
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, SupportsFloat

from asktell._errors import AskTellError, Stopped
from asktell._result import Outcome, as_result, entry, number
from asktell._transport import Transport, is_outage, log
from asktell._trial import TrialKey

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Report = dict[str, Any]
# Takes a trial's reports, and says whether it is stopped; None if they should be sent again later.
Line = Callable[[TrialKey, list[Report]], bool | None]

_TIMEOUT_SECONDS = 5.0
_QUIET_SECONDS = 10.0  # without any attempt, after one has failed
_MOST_UNSENT = 1000


class Reporter:
    """One trial's reports. No fault in sending them ever fails the trial: it just runs on.

    `metrics` are those that the session judges; with none, it takes a value.
    """

    def __init__(self, trial: TrialKey, metrics: tuple[str, ...], line: Line) -> None:
        self.line = line
        self.is_stopped = False
        self._trial, self._metrics = trial, metrics
        self._step = 0.0
        self._unsent: list[Report] = []
        self._has_given_up = False

    def add(self, outcome: Outcome, step: SupportsFloat | None) -> None:
        """Raises TypeError for anything but a number where a number belongs."""
        fields = entry(self._trial, as_result(outcome, self._metrics)).fields
        self._step = self._step + 1 if step is None else number(step, "the step")
        if not 0 <= self._step < math.inf:
            raise TypeError(f"the step must be a number from 0 up, not {step!r}")
        report: Report = {"step": self._step}
        if self._metrics:
            told = fields.get("metrics", {})
            report["metrics"] = {name: told[name] for name in self._metrics if name in told}
        elif "value" in fields:
            report["value"] = fields["value"]
        if len(self._unsent) < _MOST_UNSENT:
            self._unsent.append(report)

    def send(self) -> None:
        """Raises Stopped. Reports that do not get through go with the next."""
        reports, self._unsent = self._unsent, []
        if reports and not (self.is_stopped or self._has_given_up):
            try:
                verdict = self.line(self._trial, reports)
            except AskTellError as error:
                return self.give_up(error)
            if verdict is None:
                self._unsent += reports
            elif verdict:
                self.is_stopped = True
        if self.is_stopped:
            raise Stopped(f"trial {self._trial.id} was stopped, as it will not beat the best")

    def give_up(self, cause: Exception) -> None:
        if not self._has_given_up:
            log.warning("trial %d runs on without reports: %s", self._trial.id, cause)
        self._has_given_up = True


class DirectLine:
    """To the server. In another process it connects anew, with the same address and token."""

    def __init__(
        self,
        transport: Transport,
        session_path: str,
        on_stop: Callable[[TrialKey], None] | None = None,
    ) -> None:
        self._transport, self._path, self._on_stop = transport, session_path, on_stop

    def __call__(self, trial: TrialKey, reports: list[Report]) -> bool | None:
        address = self._transport.wire.address
        if time.monotonic() < _next_attempts.get(address, 0.0):
            return None
        named = {"trial": trial.id, "ticket": trial.ticket}
        body = {"uid": trial.session_uid, "reports": [named | report for report in reports]}
        how: dict[str, Any] = {"writes": False, "retry_seconds": 0, "timeout": _TIMEOUT_SECONDS}
        try:
            reply = self._transport.call("POST", f"{self._path}/report", body, **how)
        except AskTellError as error:
            if not is_outage(error):
                raise
            if address not in _next_attempts:
                log.warning("%s; until it answers, no trial is stopped early", error)
            _next_attempts[address] = time.monotonic() + _QUIET_SECONDS
            return None
        _next_attempts.pop(address, None)
        if reply["stop"] and self._on_stop:
            self._on_stop(trial)
        return bool(reply["stop"])

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            pickle.dumps(self._transport)
        except TypeError:
            return NoLine, ()
        return DirectLine, (self._transport, self._path)


# By address, for the whole process: on an executor each trial comes with a line of its own.
_next_attempts: dict[str, float] = {}


class NoLine:
    """A session of `asktell.local` has no address."""

    _has_warned = False

    def __call__(self, trial: TrialKey, reports: list[Report]) -> bool:
        if not NoLine._has_warned:
            NoLine._has_warned = True
            log.warning(
                "this process cannot reach a session of asktell.local, so its trials report "
                "nothing and run to their end; use `asktell serve`, or optimize(workers=...)"
            )
        return False


class PipeLine:
    """From one of `optimize`'s processes to its parent, where `relay` passes reports on."""

    def __init__(self, pipe: "Connection") -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def __call__(self, trial: TrialKey, reports: list[Report]) -> bool | None:
        with self._lock:
            self._pipe.send((trial, reports))
            answer: bool | AskTellError | None = self._pipe.recv()
        if isinstance(answer, AskTellError):
            raise answer
        return answer

    def __reduce__(self) -> tuple[Any, ...]:
        return NoLine, ()


def relay(pipe: "Connection", line: Line) -> None:
    """Answer a `PipeLine` until its end is closed."""
    with pipe, suppress(EOFError, OSError):
        while True:
            request = pipe.recv()
            try:
                pipe.send(line(*request))
            except AskTellError as error:
                pipe.send(error)

"""The round trip that all work is made of: results go in, trials come out."""

import math
import os
import socket
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from asktell._errors import AskTellError
from asktell._leases import Leases
from asktell._policy import specs_of
from asktell._result import Entry
from asktell._transport import Transport, log, route
from asktell._trial import Trial

Count = int | Literal["generation"]

# Whoever is leaving, perhaps by Ctrl-C, should not be kept waiting for a server that is down.
PARTING_SECONDS = 3.0
# A loop that asks for more than the budget before it tells would otherwise hang in silence.
_LONG_WAIT_SECONDS = 10.0


class Reply(NamedTuple):
    trials: list[Trial]
    finished: bool
    retry_after: float


class Exchange:
    """Asks and tells for one session, and holds the leases of the trials in between."""

    def __init__(
        self, transport: Transport, definition: dict[str, Any], worker: str | None
    ) -> None:
        self.path = route("sessions", definition["name"])
        self.leases = Leases(transport, self.path, definition["lease_seconds"])
        self.policies = specs_of(definition)
        self._transport = transport
        self._uid = definition["uid"]
        self._worker = worker or f"{socket.gethostname()[:50]}-{os.getpid()}"

    def trade(
        self,
        results: Sequence[Entry],
        count: Count,
        key: str | None = None,
        retry_seconds: float | None = None,
    ) -> Reply:
        """One request: tell `results`, if any, and ask for `count` trials, if not 0."""
        body: dict[str, Any]
        if results:
            action, body = "tell", {"results": results, "uid": self._uid}
            if count:
                body.update(ask=count, worker=self._worker)
        else:
            action, body = "ask", {"count": count, "worker": self._worker}
        reply = self._transport.call(
            "POST", f"{self.path}/{action}", body, key=key, retry_seconds=retry_seconds
        )
        if reply.get("uid", self._uid) != self._uid:
            raise AskTellError("the session was deleted and made again; join it anew")
        self.leases.drop(result["trial"] for result in results)
        trials = [self._trial(fields) for fields in reply.get("trials") or ()]
        self.leases.hold(trials)
        return Reply(trials, reply["status"] == "finished", reply.get("retry_after") or 1.0)

    def wait_for_trials(self, reply: Reply, count: Count, timeout: float | None) -> list[Trial]:
        """The trials of `reply`; if it has none, ask until some come or the session finishes."""
        began, warned = time.monotonic(), False
        while not reply.trials and not reply.finished:
            waited = time.monotonic() - began
            if waited >= _LONG_WAIT_SECONDS and not warned and (held := self.leases.held()):
                log.warning("ask is waiting, perhaps for trial %d, which is held here", held[0])
                warned = True
            left = math.inf if timeout is None else timeout - waited
            if left <= 0:
                raise TimeoutError("the session is paused, or the rest of its budget is on lease")
            time.sleep(min(reply.retry_after, left))
            reply = self.trade((), count)
        return reply.trials

    def part(self, results: Sequence[Entry]) -> None:
        """Tell last results and skips, briefly and without raising."""
        try:
            if results:
                self.trade(results, 0, retry_seconds=PARTING_SECONDS)
        except AskTellError as error:
            self.leases.drop(result["trial"] for result in results)
            log.warning("%d trials stay out until their leases end: %s", len(results), error)

    def _trial(self, fields: dict[str, Any]) -> Trial:
        return Trial(
            id=fields["id"],
            params=fields["params"],
            seed=fields["seed"],
            generation=fields["generation"],
            session_uid=self._uid,
            _specs=self.policies,
        )

"""The round trip that all work is made of: results go in, trials come out."""

import math
import os
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeGuard

from asktell._errors import ApiError, AskTellError, NetworkError
from asktell._leases import Leases
from asktell._membership import Membership, SessionGone
from asktell._outbox import Outbox
from asktell._reports import DirectLine, Reporter
from asktell._result import Entry, Result, entry
from asktell._tickets import Tickets
from asktell._transport import Transport, is_outage, log
from asktell._trial import Trial, TrialKey

Count = int | Literal["generation"]

# Whoever is leaving, perhaps by Ctrl-C, should not be kept waiting for a server that is down.
PARTING: dict[str, Any] = {"retry_seconds": 3.0, "timeout": 10.0}
# A loop that asks for more than the budget before it tells would otherwise hang in silence.
_LONG_WAIT_SECONDS = 10.0
# The result of a trial that took this long is worth a write to disk before the first attempt.
_COSTLY_SECONDS = 1.0
# Between looks for results that other processes have left in the outbox.
_LOOK_SECONDS = 10.0
_REFUSED = "the result was refused"


class Handout(NamedTuple):
    """The trials that one request brought."""

    trials: list[Trial]
    finished: bool
    retry_after: float


class Exchange:
    """Asks and tells for one session, and holds the leases of the trials in between."""

    def __init__(
        self, transport: Transport, definition: dict[str, Any], worker: str | None
    ) -> None:
        self.membership = Membership(transport, definition)
        self.path = self.membership.path
        self.leases = Leases(transport, self.path, definition["lease_seconds"])
        self.tickets = Tickets()
        self.outbox = Outbox()
        space = definition["space"]
        self.policies = {name: spec for name, spec in space.items() if spec["type"] == "policy"}
        self._transport = transport
        self._worker = worker or f"{socket.gethostname()[:50]}-{os.getpid()}"
        self._next_look = -math.inf

    def refresh(self, definition: dict[str, Any]) -> None:
        """Note the fields that can change in a running session."""
        if definition["uid"] == self.membership.uid:
            self.membership.definition = definition
            self.leases.set_duration(definition["lease_seconds"])

    def trade(
        self,
        results: Sequence[Entry],
        count: Count,
        key: str | None = None,
        on_failure: Callable[[], object] = lambda: None,
        **how: Any,
    ) -> Handout:
        """Tell `results`, if any, and ask for `count` trials, if not 0.

        Unless the server takes or refuses the results, they stay in the outbox. The other
        arguments are those of `Transport.call`.
        """

        def failed() -> None:
            self._keep(results)
            on_failure()

        if any(self.tickets.age(result.trial) > _COSTLY_SECONDS for result in results):
            self.outbox.keep(results)
        try:
            self.tell_kept(besides=results, timeout=how.get("timeout"))
            reply = self._send(results, count, key, on_failure=failed, **how)
        except BaseException as error:
            if not refuses_results(error):
                self._keep(results)
                if isinstance(error, NetworkError) and (kept := self.outbox.describe()):
                    raise NetworkError(f"{error}; {kept}") from None
                raise
            if not self._was_overtaken(results, error):
                self.outbox.discard(results)
                raise
            self.tell_each(results, **how)
            reply = self._send((), count, key, **how)
        self.tickets.mark_told(result.trial for result in results)
        trials = [self._trial(reply["uid"], fields) for fields in reply.get("trials") or ()]
        self.tickets.add(trial._key for trial in trials)
        self.leases.hold(trials)
        return Handout(trials, reply["status"] == "finished", reply.get("retry_after") or 1.0)

    def wait_for_trials(self, handout: Handout, count: Count, timeout: float | None) -> list[Trial]:
        """The trials of `handout`; if it has none, ask until some come or the session finishes."""
        began, warned = time.monotonic(), False
        while not handout.trials and not handout.finished:
            waited = time.monotonic() - began
            if waited >= _LONG_WAIT_SECONDS and not warned and (held := self.leases.held()):
                log.warning("ask is waiting, perhaps for trial %d, which is held here", held[0].id)
                warned = True
            left = math.inf if timeout is None else timeout - waited
            if left <= 0:
                raise TimeoutError("the session is paused, or the rest of its budget is on lease")
            time.sleep(min(handout.retry_after, left))
            handout = self.trade((), count)
        return handout.trials

    def tell_each(self, results: Sequence[Entry], **how: Any) -> list[Entry]:
        """A tell is all or nothing, and one faulty result must not cost the others.

        Returns what was told: a result that the server refuses fails its trial.
        """
        self.outbox.keep(results)
        told = [self._tell_alone(result, **how) for result in results]
        self.tickets.mark_told(result.trial for result in results)
        return told

    def tell_kept(self, besides: Sequence[Entry] = (), timeout: float | None = None) -> None:
        """Tell what is in the outbox, if the server will have it now."""
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        in_hand = {result.trial for result in besides if "skip" not in result.fields}
        try:
            for result in self.outbox.read(self.membership.uid):
                if result.trial not in in_hand:
                    self._tell_alone(result, retry_seconds=0, timeout=timeout)
        except AskTellError as error:
            if is_outage(error):
                self._next_look = -math.inf

    def part(self, results: Sequence[Entry]) -> None:
        """Tell last results and skips, briefly and without raising."""
        if not results:
            return
        self.leases.drop(result.trial for result in results)
        try:
            try:
                self.trade(results, 0, **PARTING)
            except ApiError as error:
                if not refuses_results(error):
                    raise
                self.tell_each(results, **PARTING)
        except AskTellError as error:
            log.warning("%d trials stay out until their leases end: %s", len(results), error)

    def _tell_alone(self, result: Entry, **how: Any) -> Entry:
        try:
            self._send([result], 0, **how)
        except ApiError as error:
            if not refuses_results(error):
                raise
            if error.status in (413, 422) and _REFUSED not in result.fields.get("error", ""):
                refusal = Result(error=f"{_REFUSED}: {error.detail}")
                return self._tell_alone(entry(result.trial, refusal), **how)
            log.warning("the result of trial %d was not taken: %s", result.trial.id, error)
            self._settle([result])
        return result

    def _send(
        self, results: Sequence[Entry], count: Count, key: str | None = None, **how: Any
    ) -> Any:
        """One request, and a second if the session was deleted and is back."""
        uid = self.membership.uid
        try:
            return self._post(uid, results, count, key, **how)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            self.membership.renew(how.get("retry_seconds"))
            self.refresh(self.membership.definition)
            if error.status == 409 and self.membership.uid == uid:
                raise
        return self._post(self.membership.uid, results, count, key, **how)

    def _post(
        self, uid: str, results: Sequence[Entry], count: Count, key: str | None, **how: Any
    ) -> Any:
        told = [_on_the_wire(result) for result in results if result.trial.session_uid == uid]
        body: dict[str, Any]
        if told or not count:
            action, body = "tell", {"results": told, "uid": uid}
            if count:
                body.update(ask=count, worker=self._worker)
        else:
            action, body = "ask", {"count": count, "worker": self._worker, "uid": uid}
        key = key and f"{key}-{uid}"  # the body differs with the uid, and so must the key
        reply = self._transport.call("POST", f"{self.path}/{action}", body, key=key, **how)
        self._settle(results)
        unknown = set(reply.get("unknown") or ())
        finished = [result.trial for result in results if "skip" not in result.fields]
        if lost := [
            trial.id for trial in finished if trial.id in unknown or trial.session_uid != uid
        ]:
            log.warning(
                "the results of trials %s are dropped: session %s was restored or made again, "
                "and no longer has those trials",
                lost,
                self.membership.definition["name"],
            )
        return reply

    def _keep(self, results: Sequence[Entry]) -> None:
        self.outbox.keep(results)
        self._next_look = -math.inf

    def _settle(self, results: Sequence[Entry]) -> None:
        self.outbox.discard(results)
        self.leases.drop(result.trial for result in results)

    def _was_overtaken(self, results: Sequence[Entry], error: ApiError) -> bool:
        """Whether a conflict is with another worker's result: a restored session repeats trials."""
        keys = {result.trial for result in results}
        are_first = len(keys) == len(results) and all(map(self.tickets.is_untold, keys))
        return error.status == 409 and bool(results) and are_first

    def _reporter(self, key: TrialKey) -> Reporter | None:
        definition = self.membership.definition
        if not definition.get("early_stopping"):
            return None
        metrics = (*(definition.get("objectives") or ()), *(definition.get("goals") or ()))
        return Reporter(key, metrics, DirectLine(self._transport, self.path, self._forget))

    def _forget(self, key: TrialKey) -> None:
        self.leases.drop([key])
        self.tickets.mark_told([key])

    def _trial(self, uid: str, fields: dict[str, Any]) -> Trial:
        return Trial(
            id=fields["id"],
            params=fields["params"],
            seed=fields["seed"],
            generation=fields["generation"],
            opponent=fields.get("opponent"),
            session_uid=uid,
            ticket=fields.get("ticket"),
            _specs=self.policies,
            _reporter=self._reporter(TrialKey(uid, fields["id"], fields.get("ticket"))),
        )


def refuses_results(error: BaseException) -> TypeGuard[ApiError]:
    """Whether the fault lies with a tell's results, so that sending them again is of no use."""
    is_refusal = isinstance(error, ApiError) and error.status in (404, 409, 413, 422)
    return is_refusal and not isinstance(error, SessionGone)


def _on_the_wire(result: Entry) -> dict[str, Any]:
    ticket = {} if result.trial.ticket is None else {"ticket": result.trial.ticket}
    return {"trial": result.trial.id, **ticket, **result.fields}

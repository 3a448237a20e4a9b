"""The loop of `Session.optimize`. It alone talks to the server; its workers only evaluate."""

import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import NamedTuple

from asktell._errors import ApiError, AskTellError, ObjectiveError
from asktell._exchange import PARTING_SECONDS, Exchange, Reply
from asktell._pools import Pool
from asktell._progress import Display
from asktell._result import SKIP, Entry, Result, entry
from asktell._transport import log, new_key
from asktell._trial import Trial

_TICK_SECONDS = 0.5
# Once the objective has worked, a run of errors is more likely a bad region than a bad program.
_PATIENCE_AFTER_SUCCESS = 10
_FAULTY_RESULT = (409, 413, 422)


class Limits(NamedTuple):
    trials: int | None
    seconds: float | None
    failures: int | None


class _Request(NamedTuple):
    results: list[Entry]
    wanted: int
    key: str


class Driver:
    def __init__(self, exchange: Exchange, pool: Pool, limits: Limits, display: Display) -> None:
        self._exchange = exchange
        self._pool = pool
        self._display = display
        self._trials_left = _or_endless(limits.trials)
        self._deadline = time.monotonic() + _or_endless(limits.seconds)
        self._failure_limit = _or_endless(limits.failures)
        self._finished = False
        self._next_ask = 0.0

        # A trial is in `_held` from its arrival until the server has its result.
        self._held: dict[int, Trial] = {}
        self._running: dict[Future[Entry], Trial] = {}
        self._results: list[Entry] = []
        self._unanswered: _Request | None = None

        self._succeeded = False
        self._errors_in_a_row = 0
        self._last_error = ""

    def run(self) -> None:
        try:
            while self._running or self._results or self._may_start():
                self._trade()
                self._collect()
                self._display.refresh()
        finally:
            try:
                self._give_back()
            finally:
                self._pool.close()
        if self._failing() and not self._finished:
            raise self._failure()

    def raise_if_all_failed(self) -> None:
        if self._errors_in_a_row and not self._succeeded:
            raise self._failure()

    def _may_start(self) -> bool:
        # A run that is failing still hears its running trials out, since crashes come back first.
        if self._finished or self._failing():
            return False
        return self._trials_left > 0 and time.monotonic() < self._deadline

    def _trade(self) -> None:
        wanted = 0
        if self._may_start() and (self._results or time.monotonic() >= self._next_ask):
            wanted = int(min(self._pool.size - len(self._running), self._trials_left))
        if not wanted and not self._results:
            return
        reply = self._send(wanted)
        self._finished = reply.finished
        self._trials_left -= len(reply.trials)
        if len(reply.trials) < wanted:
            self._next_ask = time.monotonic() + reply.retry_after
        self._display.waiting = not reply.trials and not self._running and self._may_start()
        for trial in reply.trials:
            self._running[self._pool.submit(trial)] = trial

    def _send(self, wanted: int) -> Reply:
        self._unanswered = _Request(self._results, wanted, new_key())
        try:
            reply = self._exchange.trade(*self._unanswered)
        except ApiError as error:
            self._unanswered = None
            if not self._results or error.status not in _FAULTY_RESULT:
                raise
            self._results = [self._tell_alone(result) for result in self._results]
            reply = Reply([], self._finished, 0.0)
        self._held.update((trial.id, trial) for trial in reply.trials)
        self._unanswered = None
        told, self._results = self._results, []
        for result in told:
            self._count(result)
        return reply

    def _tell_alone(self, result: Entry) -> Entry:
        """A tell is all or nothing, and one faulty result must not cost the others."""
        try:
            self._exchange.trade([result], 0)
        except ApiError as error:
            if error.status not in _FAULTY_RESULT:
                raise
            if error.status == 409:
                log.warning("the result of trial %d was not taken: %s", result["trial"], error)
                return result
            result = entry(result["trial"], Result(error=f"the result was refused: {error.detail}"))
            self._exchange.trade([result], 0)
        return result

    def _collect(self) -> None:
        if self._running:
            for future in wait(self._running, _TICK_SECONDS, FIRST_COMPLETED).done:
                self._results.append(self._pool.collect(future, self._running.pop(future)))
        elif self._may_start():
            time.sleep(min(max(self._next_ask - time.monotonic(), 0), _TICK_SECONDS))

    def _count(self, result: Entry) -> None:
        del self._held[result["trial"]]
        if "error" in result:
            self._errors_in_a_row += 1
            self._last_error = result["error"]
            self._display.report_failure(result["trial"], result["error"])
        elif "skip" not in result:
            self._errors_in_a_row = 0
            self._succeeded = True

    def _failing(self) -> bool:
        patience = _PATIENCE_AFTER_SUCCESS if self._succeeded else 1
        untold = sum("error" in result for result in self._results)
        return self._errors_in_a_row + untold >= max(1, patience * self._failure_limit)

    def _failure(self) -> ObjectiveError:
        count = self._errors_in_a_row
        which = f"{count} trials in a row" if self._succeeded else f"every trial ({count})"
        return ObjectiveError(f"{which} failed; the last: {self._last_error}")

    def _give_back(self) -> None:
        """After an interruption, keep the results that are ready and skip all other trials."""
        if self._unanswered and self._unanswered.wanted:
            # The server may have handed trials out. The same key makes it say which.
            with suppress(AskTellError):
                reply = self._exchange.trade(*self._unanswered, PARTING_SECONDS)
                self._held.update((trial.id, trial) for trial in reply.trials)
        parting = {trial_id: entry(trial_id, SKIP) for trial_id in self._held}
        ready = [future.result() for future in self._running if _has_result(future)]
        # An error just now may be the work of the Ctrl-C, and so is not held against its trial.
        ready = [result for result in ready if "error" not in result]
        parting.update((result["trial"], result) for result in self._results + ready)
        self._exchange.part(list(parting.values()))
        for future in self._running:
            future.cancel()


def _has_result(future: Future[Entry]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None


def _or_endless(limit: float | None) -> float:
    return math.inf if limit is None else limit

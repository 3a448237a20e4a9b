"""The loop of `Session.optimize`. It alone talks to the server; its workers only evaluate."""

import math
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import NamedTuple

from asktell._errors import AskTellError, ObjectiveError
from asktell._exchange import PARTING, Count, Exchange, Handout, refuses_results
from asktell._pace import Pace
from asktell._pools import Pool
from asktell._progress import Display
from asktell._result import SKIP, Entry, entry
from asktell._transport import is_outage, new_key
from asktell._trial import Trial, TrialKey

_TICK_SECONDS = 0.5
# Once the objective has worked, a run of errors is more likely a bad region than a bad program.
_PATIENCE_AFTER_SUCCESS = 10


class Limits(NamedTuple):
    trials: int | None
    seconds: float | None
    failures: int | None


class _Trade(NamedTuple):
    results: list[Entry]
    wanted: Count
    key: str


class WorkLoop:
    """A trial moves from `_queued` to `_running`, and its result waits in `_results` for a tell."""

    def __init__(
        self, exchange: Exchange, pool: Pool, limits: Limits, batch: bool | None, display: Display
    ) -> None:
        self._exchange = exchange
        self._pool = pool
        self._display = display
        self._batch = batch
        self._pace = Pace()
        self._trials_left = _or_endless(limits.trials)
        self._deadline = time.monotonic() + _or_endless(limits.seconds)
        self._failure_limit = _or_endless(limits.failures)
        self._finished = False
        self._next_ask = self._next_tell = 0.0
        self._generation_size: int = exchange.membership.definition["population"]

        # A trial is in `_held` from its arrival until the server has its result.
        self._held: dict[TrialKey, Trial] = {}
        self._queued: deque[Trial] = deque()
        self._running: dict[Future[Entry], tuple[Trial, float]] = {}  # with its start
        self._results: list[Entry] = []
        self._unanswered: _Trade | None = None

        self._succeeded = False
        self._errors_in_a_row = 0
        self._last_error = ""

    def run(self) -> None:
        try:
            while self._running or self._results or self._may_start():
                self._trade()
                if self._may_start():
                    self._start()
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

    def _in_batches(self) -> bool:
        # A generation may be twice the last, after a restart, and must not pass this call's limit.
        if self._batch is False or self._trials_left < 2 * self._generation_size:
            return False
        if self._batch:
            return True
        definition = self._exchange.membership.definition
        return (
            self._pace.is_objective_cheaper()
            and (self._pool.size == 1 or definition["population"] > self._pool.size)
            and definition["target"] is None  # it is to stop at the trial that meets it
            and not self._errors_in_a_row
        )

    def _trade(self) -> None:
        now, in_batches = time.monotonic(), self._in_batches()
        if self._may_start() and (self._queued or (in_batches and self._running)):
            # Early tells would make a run depend on the clock, which `batch=True` must not.
            is_due = self._batch is None and now >= self._next_tell
            if not is_due:
                return
        wanted: Count = 0
        if self._may_start() and not self._queued and (self._results or now >= self._next_ask):
            wanted = int(min(self._pool.size - len(self._running), self._trials_left))
            if in_batches and not self._running:
                wanted = "generation"
        if not wanted and not self._results:
            return
        handout = self._send(wanted)
        self._pace.note_request(time.monotonic() - now)
        self._next_tell = time.monotonic() + _TICK_SECONDS
        self._finished = handout.finished
        self._queued += handout.trials
        if handout.trials:
            self._start()
        self._generation_size = max(self._generation_size, len(handout.trials))
        if len(handout.trials) < (1 if wanted == "generation" else wanted):
            self._next_ask = time.monotonic() + handout.retry_after
        self._display.waiting = not self._queued and not self._running and self._may_start()

    def _send(self, wanted: Count) -> Handout:
        told = list(self._results)  # more may finish meanwhile
        self._unanswered = _Trade(told, wanted, new_key())
        try:
            handout = self._until_answered(self._unanswered)
        except AskTellError as error:
            if not is_outage(error):
                self._unanswered = None
            if not told or not refuses_results(error):
                raise
            told = self._exchange.tell_each(told)
            handout = Handout([], self._finished, 0.0)
        self._unanswered = None
        del self._results[: len(told)]
        for result in told:
            self._held.pop(result.trial, None)
        self._held.update((trial._key, trial) for trial in handout.trials)
        for result in told:
            self._count(result)
        return handout

    def _until_answered(self, trade: _Trade) -> Handout:
        """An outage ends the run only once no trial is running, since that work would be lost."""
        while True:
            try:
                return self._exchange.trade(*trade, on_failure=self._keep_finished)
            except AskTellError as error:
                if not is_outage(error) or not self._running:
                    raise
            wait(self._running, _TICK_SECONDS)

    def _keep_finished(self) -> None:
        self._gather(0)
        self._exchange.outbox.keep(self._results)

    def _start(self) -> None:
        while self._queued and len(self._running) < self._pool.size and self._trials_left:
            trial, began = self._queued.popleft(), time.monotonic()
            self._trials_left -= 1
            self._running[self._pool.submit(trial)] = trial, began

    def _collect(self) -> None:
        if self._running:
            self._gather(_TICK_SECONDS)
        elif self._may_start() and not self._results:
            time.sleep(min(max(self._next_ask - time.monotonic(), 0), _TICK_SECONDS))

    def _gather(self, seconds: float) -> None:
        for future in wait(self._running, seconds, FIRST_COMPLETED).done:
            trial, began = self._running.pop(future)
            self._results.append(self._pool.collect(future, trial))
            self._pace.note_evaluation(time.monotonic() - began)
            if self._pace.was_last_slow() and self._in_batches():
                self._exchange.outbox.keep(self._results)  # the tell may be long in coming

    def _count(self, result: Entry) -> None:
        if "error" in result.fields:
            self._errors_in_a_row += 1
            self._last_error = result.fields["error"]
            self._display.report_failure(result.trial.id, self._last_error)
        elif "skip" not in result.fields:
            self._errors_in_a_row = 0
            self._succeeded = True

    def _failing(self) -> bool:
        patience = _PATIENCE_AFTER_SUCCESS if self._succeeded else 1
        count = self._errors_in_a_row
        for result in reversed(self._results):
            if "error" not in result.fields:
                return False
            count += 1
        return count >= max(1, patience * self._failure_limit)

    def _failure(self) -> ObjectiveError:
        count = self._errors_in_a_row
        which = f"{count} trials in a row" if self._succeeded else f"every trial ({count})"
        return ObjectiveError(f"{which} failed; the last: {self._last_error}")

    def _give_back(self) -> None:
        """After an interruption, tell the results that are ready and skip all other trials."""
        ready = [future.result() for future in self._running if _has_result(future)]
        # An error just now may be the work of the Ctrl-C, and so is not held against its trial.
        results = self._results + [result for result in ready if "error" not in result.fields]
        self._exchange.outbox.keep(results)  # first, since a second Ctrl-C may follow
        for future in self._running:
            future.cancel()
        if self._unanswered and self._unanswered.wanted:
            # The server may have handed trials out. The same key makes it say which.
            with suppress(AskTellError):
                handout = self._exchange.trade(*self._unanswered, **PARTING)
                self._held.update((trial._key, trial) for trial in handout.trials)
        parting = {key: entry(key, SKIP) for key in self._held}
        parting.update((result.trial, result) for result in results)
        self._exchange.part(list(parting.values()))


def _has_result(future: Future[Entry]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None


def _or_endless(limit: float | None) -> float:
    return math.inf if limit is None else limit

"""One search, as its workers and its owner see it."""

import operator
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Self, SupportsFloat

from asktell._errors import AskTellError
from asktell._exchange import Count, Exchange
from asktell._loop import Limits, WorkLoop
from asktell._pools import open_pool
from asktell._progress import Display
from asktell._result import SKIP, Entry, Outcome, as_result, entry
from asktell._task import Objective, Task
from asktell._transport import File, Transport, log
from asktell._trial import Best, Trial


class Session:
    """Made by `Client.session`. Threads may share it. Leaving a `with` block gives trials back."""

    def __init__(
        self,
        transport: Transport,
        definition: dict[str, Any],
        worker: str | None,
        unseeded: bool = False,
    ) -> None:
        """`unseeded` says that the user gave no seed, and so expects no run to repeat."""
        self.name: str = definition["name"]
        self._transport = transport
        self._unseeded = unseeded
        self._worker = worker
        self._goals = (*(definition.get("objectives") or ()), *(definition.get("goals") or ()))
        self._matches = bool(definition.get("matches"))
        self._exchange = Exchange(transport, definition, worker)
        self._path = self._exchange.path

    @property
    def uid(self) -> str:
        """Tells this session from an earlier one of the same name."""
        return self._exchange.membership.uid

    def ask(self, *, timeout: float | None = None) -> Trial | None:
        """The next trial, or None once the session has finished.

        Waits while the session is paused or the rest of its budget is out on lease, and raises
        TimeoutError after `timeout` seconds of that.
        """
        return next(iter(self.ask_batch(1, timeout=timeout)), None)

    def ask_batch(
        self, count: Count = "generation", *, timeout: float | None = None
    ) -> list[Trial]:
        """Up to `count` trials, or the batch that the optimizer wants next. Waits like `ask`."""
        return self._exchange.wait_for_trials(self._exchange.trade((), count), count, timeout)

    def tell(
        self,
        trial: Trial | int,
        value: Outcome = None,
        *,
        metrics: Mapping[str, SupportsFloat] | None = None,
        constraints: Iterable[SupportsFloat] | SupportsFloat | None = None,
        gradient: Mapping[str, Any] | None = None,
        error: str | BaseException | None = None,
        notes: Mapping[str, str] | None = None,
        wins: SupportsFloat | None = None,
        draws: SupportsFloat | None = None,
        losses: SupportsFloat | None = None,
        skip: bool = False,
        ask: bool = False,
    ) -> Trial | None:
        """Report a trial; the result is on disk when this returns. `Result` explains the fields.

        `value` is anything that an objective may return. With `ask`, the same round trip brings
        the next trial, which is returned as by `ask`.
        """
        fields: dict[str, Any] = {
            "metrics": metrics,
            "constraints": constraints,
            "gradient": gradient,
        }
        fields |= {"error": error, "notes": notes, "skip": skip or None}
        fields |= {"wins": wins, "draws": draws, "losses": losses}
        given = {name: field for name, field in fields.items() if field is not None}
        result = replace(as_result(value, self._goals), **given)
        return next(iter(self._tell([self._entry(trial, result)], int(ask))), None)

    def tell_batch(
        self,
        results: Iterable[tuple[Trial | int, Outcome]] | Mapping[Any, Outcome],
        *,
        ask: Count = 0,
    ) -> list[Trial]:
        """Report (trial, outcome) pairs, all or none, and return the `ask` next trials."""
        pairs = results.items() if isinstance(results, Mapping) else results
        return self._tell([self._entry(trial, outcome) for trial, outcome in pairs], ask)

    def _entry(self, trial: Trial | int, outcome: Outcome) -> Entry:
        if trial is None:
            raise TypeError("there is no trial to tell: ask gives None once a session has finished")
        if isinstance(trial, Trial):
            if trial.session_uid not in self._exchange.membership.uids:
                raise AskTellError(f"trial {trial.id} is from another session than {self.name!r}")
            return entry(trial._key, as_result(outcome, self._goals), trial._observed())
        key, *others = self._exchange.tickets.keys_of(self.uid, operator.index(trial))
        if not others:
            return entry(key, as_result(outcome, self._goals))
        log.warning(
            "the result of trial %d is dropped: the session was restored or made again, and has "
            "given this process two trials with that id; tell the Trial rather than its id",
            key.id,
        )
        return entry(others[-1], SKIP)

    def _tell(self, entries: list[Entry], count: Count) -> list[Trial]:
        if not entries and not count:
            return []
        reply = self._exchange.trade(entries, count)
        return self._exchange.wait_for_trials(reply, count, None) if count else []

    def release(self) -> None:
        """Give back every trial still held, so that other workers need not wait for its lease."""
        held = self._exchange.leases.held()
        self._exchange.part([entry(key, SKIP) for key in held])

    def optimize(
        self,
        objective: Objective,
        *,
        workers: int | None = None,
        processes: bool = True,
        executor: Executor | None = None,
        trials: int | None = None,
        timeout: float | None = None,
        max_failures: int | None = 20,
        batch: bool | None = None,
        progress: bool = True,
    ) -> Best | None:
        """Evaluate trials until the session finishes, and return `best()`, if there is one.

        `objective` takes a Trial, and returns a number, a dict of metrics or a Result. If it
        raises, or its process dies, the trial fails. `workers` trials run at once: in processes,
        in threads if not `processes`, or on `executor`. The default is 1, or the executor's size.

        This call starts at most `trials` trials, and none after `timeout` seconds. It raises
        ObjectiveError after `max_failures` errors with no success, or ten times as many in a row
        later on. However it ends, unfinished trials are given back.

        With `batch`, each request carries a generation of trials. By default that happens while the
        objective is cheaper than a request, unless a seeded run of one worker has to repeat.
        """
        limits = Limits(trials, timeout, max_failures)
        pool = open_pool(Task(objective, self._goals, self._matches), workers, processes, executor)
        if batch is None and pool.size == 1 and not self._unseeded:
            batch = False  # the trials depend on how they are asked for, and so would on the clock
        with Display(self._transport, self._path, progress) as display:
            loop = WorkLoop(self._exchange, pool, limits, batch, display)
            loop.run()
        best = self._best()
        if best is None and max_failures is not None:
            loop.raise_if_all_failed()
        return best

    def best(self, where: str | Iterable[str] | None = None) -> Best:
        """The recommendation. Raises AskTellError while no feasible trial is complete.

        With several objectives it is the most balanced trial on the front, or the best of those
        that meet conditions such as "frame_ms<=16".
        """
        best = self._best([where] if isinstance(where, str) else list(where or ()))
        if best is not None:
            return best
        if complete := self.info()["counts"]["complete"]:
            raise AskTellError(
                f"session {self.name!r} has {complete} results, and none meets its constraints"
            )
        raise AskTellError(f"session {self.name!r} has no successful trial yet")

    def front(self) -> list[dict[str, Any]]:
        """The feasible trials that no other beats. If noisy, their metrics are estimated means."""
        self._exchange.tell_kept()
        return list(self._transport.items(f"{self._path}/front"))

    def _best(self, where: list[str] | None = None) -> Best | None:
        reply = self._get("/best", where=where or None)
        recommended = reply["recommended"]
        if recommended is None:
            return None
        interval, gain_interval = recommended["interval"], reply["gain_interval"]
        return Best(
            params=recommended["params"],
            value=recommended["value"],
            interval=(interval[0], interval[1]) if interval else None,
            samples=recommended["samples"],
            metrics=recommended.get("metrics", {}),
            constraints=recommended.get("constraints", []),
            objectives=self._exchange.membership.definition.get("objectives"),
            trial=reply["trial"],
            goals=reply["goals"],
            start=reply["start"],
            gain=reply["gain"],
            gain_interval=(gain_interval[0], gain_interval[1]) if gain_interval else None,
            verdict=reply["verdict"],
            baseline=reply["baseline"],
            _in_elo=self._matches,
            _specs=self._exchange.policies,
        )

    def act(self, observations: Any, **fields: Any) -> dict[str, Any]:
        """The server's actions for a batch of agents, by name. This needs no NumPy.

        `fields` are trial (an id), policy, noise, seed, masks and masked_values.
        """
        body = {"observations": observations, "uid": self.uid, **fields}
        return self._transport.call("POST", f"{self._path}/act", body)["actions"]

    def info(self) -> dict[str, Any]:
        """The definition with its defaults filled in, and the present status and counts."""
        return self._remember(self._get(""))

    def progress(self) -> dict[str, Any]:
        """Best, median, smoothed value and spread over time."""
        return self._get("/progress")

    def insights(self) -> dict[str, Any]:
        """Advice, and what the results say of the parameters' effects and of the goals."""
        return self._get("/insights")

    def trials(self, status: str | None = None) -> list[dict[str, Any]]:
        """Every trial, or those that are pending, complete, failed, expired or stopped."""
        self._exchange.tell_kept()
        return list(self._transport.items(f"{self._path}/trials", {"status": status}))

    def curves(self) -> list[dict[str, Any]]:
        """What each trial has reported, the latest trial first."""
        return list(self._transport.items(f"{self._path}/curves"))

    def add_trials(self, trials: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Add points of your own: `{"params": ..., "value": ...}`.

        One with a value is learned from and uses no budget; one without is asked next.
        """
        return self._transport.call("POST", f"{self._path}/trials", {"trials": list(trials)})

    def import_csv(
        self,
        source: File,
        *,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> dict[str, Any]:
        """As `add_trials`, from a CSV file or a workbook with a column for each parameter."""
        path = f"{self._path}/trials"
        query = {"decimal": decimal, "encoding": encoding, "sheet": sheet}
        return self._transport.upload(path, source, query=query, content_type="text/csv")

    def export_csv(self, destination: File) -> None:
        """Write every trial to a path or a binary file."""
        self._exchange.tell_kept()
        self._transport.download(f"{self._path}/trials", destination, query={"format": "csv"})

    def export(self, destination: File) -> None:
        """Write the whole session, its search included, for `Client.import_session`."""
        self._exchange.tell_kept()
        self._transport.download(f"{self._path}/export", destination)

    def update(self, **fields: Any) -> dict[str, Any]:
        """Change status, max_trials, target or lease_seconds. None lifts a budget or a target."""
        return self._remember(self._transport.call("PATCH", self._path, fields))

    def fork(self, name: str | None = None, **changes: Any) -> "Session":
        """A new session that starts from what this one learned, with any fields changed."""
        body = changes if name is None else {"name": name, **changes}
        definition = self._transport.call("POST", f"{self._path}/fork", body)
        return Session(self._transport, definition, self._worker)

    def delete(self) -> None:
        """Remove the session and all its trials, for good."""
        self._transport.call("DELETE", self._path)
        self._exchange.leases.drop(self._exchange.leases.held())

    def _get(self, ending: str, **query: Any) -> dict[str, Any]:
        self._exchange.tell_kept()
        return self._transport.call("GET", self._path + ending, query=query)

    def _remember(self, definition: dict[str, Any]) -> dict[str, Any]:
        self._exchange.refresh(definition)
        return definition

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (
            self._transport,
            self._exchange.membership.definition,
            self._worker,
            self._unseeded,
        )

    def __repr__(self) -> str:
        return f"<asktell.Session {self.name!r} at {self._transport.wire.address}>"

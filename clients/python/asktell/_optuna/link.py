"""One study's tie to its session."""

import re
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from asktell._client import Client
from asktell._errors import ApiError, AskTellError
from asktell._optuna import results
from asktell._optuna.distributions import Distribution, is_bounded_scalar
from asktell._optuna.space import ScriptSpace, Space
from asktell._session import Session
from asktell._transport import log
from asktell._trial import Trial

_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
_POINTS_A_REQUEST = 500
_LONGEST_NAME = 90  # leaves room for a fork's suffix
_PAUSED_SECONDS = 1.0


@dataclass
class _Running:
    """A trial of Optuna's. Holding the session's trial keeps its lease renewed."""

    asked: tuple[Session, Trial] | None
    sampled: set[str] = field(default_factory=set)


class Link:
    """Threads may share it, and processes that each have their own find the same session.

    A session's space is fixed, so when the script shows more, the study goes on in a fork: NAME,
    then NAME.fork2, and so on. The last of that chain is the study's session.
    """

    def __init__(self, client: Client, study: Study, fields: Mapping[str, Any]) -> None:
        self.session: Session | None = None
        self._client = client
        self._fields = {**fields, **results.wanted(study)}
        self.objectives = tuple(self._fields.get("objectives", ()))
        name = re.sub(r"[^\w.-]+", "-", study.study_name, flags=re.ASCII).strip("-._")
        self._name = name[:_LONGEST_NAME] or "study"
        self._length = 0  # of the chain, as far as it is known here
        self._script = ScriptSpace()
        self._running: dict[int, _Running] = {}
        self._lock = threading.RLock()
        self._catch_up()
        self._is_unproven = self.session is not None  # that it is this script's session
        if self.session:
            self._refuse_stranger(not all(map(is_bounded_scalar, _space(self.session).values())))
            client.session(self.session.name, _space(self.session), **self._fields)  # or 409
            done = self.session._exchange.membership.definition["counts"]["complete"]
            log.warning(
                "the study joins the session %s, which has %d results", self.session.name, done
            )
        else:
            history = study.get_trials(deepcopy=False, states=_FINISHED)
            if space := self._script.of_history(history):
                self._extend(space)
                self._add(
                    (each, results.result(self.objectives, each, each.state, each.values))
                    for each in history
                )

    def sample(self, trial: FrozenTrial, name: str, distribution: Distribution) -> Any:
        """Raises KeyError where the session has no value to give."""
        if trial.number not in self._running:
            self._running[trial.number] = _Running(self._ask())
        running = self._running[trial.number]
        running.sampled.add(name)
        if running.asked is None:
            raise KeyError(name)
        session, asked = running.asked
        with self._lock:
            return self._script.pick(_space(session), asked.params, name, distribution)

    def finish(self, trial: FrozenTrial, result: dict[str, Any]) -> None:
        """A result is told for the asked trial only if that is what ran; else it is added."""
        running = self._running.pop(trial.number, _Running(None))
        told_to = None
        if running.asked:
            session, asked = running.asked
            with self._lock:
                ran = self._script.ran(_space(session), asked.params, trial)
            session.tell(asked, **(result if ran else {"skip": True}))
            told_to = session if ran else None
        with self._lock:
            if self._is_unproven and self.session and running.sampled:
                self._refuse_stranger(not self._script.shares(_space(self.session), trial))
                self._is_unproven = False
            while True:
                space = _space(self.session) if self.session else {}
                revised = self._script.revised(space, trial, running.sampled)
                if revised == space or self._extend(revised):
                    break
            if self.session is not told_to and trial.params:
                self._add([(trial, result)])

    def is_over(self) -> bool:
        """Whether the session has used its budget, met its target or been stopped."""
        while session := self.session:
            if session.info()["finish_reason"] not in ("max_trials", "target", "stopped"):
                break
            if not self._has_moved_on(session):
                return True
        return False

    def _refuse_stranger(self, is_other: bool) -> None:
        if is_other:
            raise AskTellError(
                f"the session {self._name} tunes other parameters; give the study another name"
            )

    def _ask(self) -> tuple[Session, Trial] | None:
        if self.session is None:
            self._catch_up()
        while session := self.session:
            try:
                if trial := session.ask(timeout=0):
                    return session, trial
                if not self._has_moved_on(session):
                    break
            except TimeoutError:
                # What is left may be on lease to this very thread, so only a pause is waited out.
                if session.info()["status"] != "paused":
                    break
                time.sleep(_PAUSED_SECONDS)
        return None

    def _has_moved_on(self, session: Session) -> bool:
        self._catch_up()
        return self.session is not session

    def _catch_up(self) -> None:
        """Follow the chain to its end."""
        with self._lock:
            while True:
                try:
                    self.session = self._client.session(self._next_name())
                except ApiError as error:
                    # A worker's token is refused the names that it was not made for.
                    if error.status not in (403, 404):
                        raise
                    return
                self._length += 1

    def _next_name(self) -> str:
        return f"{self._name}.fork{self._length + 1}" if self._length else self._name

    def _extend(self, space: Space) -> bool:
        """Add a session with this space to the chain. False if another process added one first."""
        parent, name = self.session, self._next_name()
        try:
            if parent is None:
                self.session = self._client.session(name, space, **self._fields)
            else:
                self.session = parent.fork(name, space=space)
        except ApiError as error:
            self._catch_up()
            if error.status != 409 or self.session is parent:
                raise
            return False
        self._length += 1
        if parent:
            log.warning("the study's parameters have changed; it goes on in the session %s", name)
            with suppress(ApiError):
                parent.update(status="finished")  # which sends other processes to the fork
        return True

    def _add(self, finished: Iterable[tuple[FrozenTrial, dict[str, Any]]]) -> None:
        if self.session is None:
            return
        points = [
            {"params": params, **result}
            for trial, result in finished
            if trial.params and (params := self._script.params(_space(self.session), trial))
        ]
        for first in range(0, len(points), _POINTS_A_REQUEST):
            self.session.add_trials(points[first : first + _POINTS_A_REQUEST])


def _space(session: Session) -> Space:
    return session._exchange.membership.definition["space"]

"""The user's objective, wrapped so that it runs anywhere and always comes to a result."""

import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any

from asktell._errors import ObjectiveError
from asktell._result import COUNTS, SKIP, Entry, Outcome, Result, as_result, entry
from asktell._trial import Trial

Objective = Callable[[Trial], Outcome]


class Task:
    def __init__(self, objective: Objective, goals: tuple[str, ...], matches: bool = False) -> None:
        if not callable(objective):
            raise TypeError(f"the objective must be a function of a trial, not {objective!r:.80}")
        self._objective = objective
        self._goals = goals
        self._matches = matches

    def __call__(self, trial: Trial) -> Entry:
        result = self._evaluate(trial)
        # A skip changes nothing about a stopped trial, which has not failed.
        return entry(trial._key, SKIP) if trial._is_stopped and "error" in result.fields else result

    def _evaluate(self, trial: Trial) -> Entry:
        try:
            outcome = self._objective(trial)
        except ObjectiveError:
            raise
        except (Exception, SystemExit) as error:
            users_frames = error.__traceback__ and error.__traceback__.tb_next
            return entry(trial._key, Result(error=error.with_traceback(users_frames)))
        try:
            return self._complete_entry(trial, outcome)
        except TypeError as error:
            return entry(trial._key, Result(error=str(error)))

    def _complete_entry(self, trial: Trial, outcome: Outcome) -> Entry:
        """Names what a result lacks, so that a run in which it always does so can stop."""
        result = entry(trial._key, as_result(outcome, self._goals), trial._observed())
        fields = result.fields
        if "error" in fields or "skip" in fields:
            return result
        missing = [goal for goal in self._goals if goal not in fields.get("metrics", ())]
        if missing:
            fields["error"] = f"the result lacks the metric {missing[0]!r}, which the session needs"
        elif self._matches:
            if fields.get("metrics", {}).keys().isdisjoint(COUNTS):
                fields["error"] = 'the result has no "wins", "draws" or "losses"'
        elif not self._goals and fields.get("value") is None:
            fields["error"] = 'the result has no "value", which a session without goals needs'
        return result

    @cached_property
    def pickled(self) -> bytes:
        """By cloudpickle, which unlike pickle takes lambdas and a script's own functions."""
        import cloudpickle

        try:
            return cloudpickle.dumps((self._objective, self._goals, self._matches))
        except Exception as error:
            raise ObjectiveError(
                f"the objective cannot be sent to another process ({error}); "
                "make what it needs inside it, or pass processes=False"
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return ShippedTask, (self.pickled,)


class ShippedTask:
    """A Task in another process. It unpickles when called, where a fault can be reported."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    @cached_property
    def _task(self) -> Task:
        try:
            return Task(*pickle.loads(self._pickled))
        except Exception as error:
            raise ObjectiveError(f"a worker cannot load the objective: {error!r}") from error

    def __call__(self, trial: Trial) -> Entry:
        return self._task(trial)

    def __reduce__(self) -> tuple[Any, ...]:
        return ShippedTask, (self._pickled,)

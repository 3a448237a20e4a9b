"""When a session finishes, and what the user may change while it runs."""

from typing import Literal, Self

import orjson
from pydantic import ConfigDict, Field, model_validator

from asktell_service.errors import Invalid
from asktell_service.records import Receipt, SessionRow
from asktell_service.schema import LARGEST_INTEGER, Positive
from asktell_service.sessions.commands.session import Command, Session
from asktell_service.sessions.definition import Controls, check_target
from asktell_service.sessions.replies import session_reply


class Patch(Controls, Command):
    """Fields left out stay as they are; null lifts a budget or a target."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"max_trials": 4000}]})

    status: Literal["running", "paused", "finished"] = "running"
    add_trials: Positive | None = Field(
        default=None,
        description="Raises the budget, if there is one. With an Idempotency-Key, a retry is safe.",
    )

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.add_trials and "max_trials" in self.model_fields_set:
            raise Invalid("give add_trials or max_trials, not both")
        return self

    def apply(self, session: Session) -> Receipt:
        row, sent = session.row, self.model_fields_set
        check_target(session.setup.definition.objectives, self.target)
        if "target" in sent and self.target != row.target:
            row.finish_reason = None
        if "status" in sent:
            holds = {"running": None, "paused": "paused", "finished": "stopped"}
            row.hold = holds[self.status]  # type: ignore[assignment]
        elif row.hold == "stopped" and self._raises_budget(row):
            row.hold = None
        for name in sent & Controls.model_fields.keys():
            setattr(row, name, getattr(self, name))
        if self.add_trials and row.max_trials is not None:
            # Late results may have taken the session past its budget.
            raised = max(row.max_trials, row.budget_used) + self.add_trials
            row.max_trials = min(raised, LARGEST_INTEGER)
        row.updated_at = session.now
        settle(session)
        return session_reply(row, session.setup.fields)

    def _raises_budget(self, row: SessionRow) -> bool:
        if "max_trials" not in self.model_fields_set:
            return self.add_trials is not None
        if self.max_trials is None:
            return row.max_trials is not None
        return self.max_trials > (row.max_trials or row.budget_used)


def settle(session: Session) -> None:
    """Work out anew whether the session has finished, and why."""
    row = session.row
    if row.hold == "stopped":
        row.finish_reason = "stopped"
    elif row.finish_reason == "target" or _has_reached_target(session):
        row.finish_reason = "target"  # for good, though a noisy estimate may drift back
    elif row.max_trials is not None and row.budget_used >= row.max_trials:
        row.finish_reason = "max_trials"
    else:
        row.finish_reason = session.setup.search.finish_reason(session.state)


def note_progress(session: Session) -> None:
    """Copy the search's progress into the row, so that a list of sessions reads no state."""
    progress = session.setup.search.optimizer.progress(session.state)._asdict()
    session.row.progress = orjson.dumps(progress, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _has_reached_target(session: Session) -> bool:
    row, sign, reruns = session.row, session.setup.objective.sign, session.setup.search.reruns
    if row.target is None or row.best_value is None:
        return False
    if reruns is None:
        return sign * row.best_value <= sign * row.target
    return reruns.has_reached(session.state, row.target)

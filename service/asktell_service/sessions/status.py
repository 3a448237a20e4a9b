"""When a session finishes, and what the user may change while it runs."""

from asktell_service.sessions.definition import Controls, Patch
from asktell_service.sessions.draft import Draft


def settle(draft: Draft) -> None:
    """Work out anew whether the session has finished, and why."""
    row = draft.row
    if row.hold == "stopped":
        row.finish_reason = "stopped"
    elif row.finish_reason == "target" or _has_reached_target(draft):
        row.finish_reason = "target"  # for good, though a noisy estimate may drift back
    elif row.max_trials is not None and row.budget_used >= row.max_trials:
        row.finish_reason = "max_trials"
    else:
        row.finish_reason = draft.setup.search.finish_reason(draft.state)


def _has_reached_target(draft: Draft) -> bool:
    row, setup = draft.row, draft.setup
    if row.target is None or row.best_value is None:
        return False
    if not setup.definition.noisy:
        return setup.sign * row.best_value <= setup.sign * row.target
    loss = setup.search.confirmed_loss(draft.state)
    return loss is not None and loss <= setup.sign * row.target


def patch(draft: Draft, changes: Patch) -> None:
    row, sent = draft.row, changes.model_fields_set
    if "target" in sent and changes.target != row.target:
        row.finish_reason = None
    if "status" in sent:
        holds = {"running": None, "paused": "paused", "finished": "stopped"}
        row.hold = holds[changes.status]  # type: ignore[assignment]
    elif row.hold == "stopped" and "max_trials" in sent and _raises_budget(draft, changes):
        row.hold = None
    for name in sent & Controls.model_fields.keys():
        setattr(row, name, getattr(changes, name))
    settle(draft)


def _raises_budget(draft: Draft, changes: Patch) -> bool:
    row = draft.row
    if changes.max_trials is None:
        return row.max_trials is not None
    return changes.max_trials > (row.max_trials or row.budget_used)

"""Granting, renewing and ending the leases on trials that are out."""

from collections.abc import Sequence

from asktell_service.sessions.draft import Draft
from asktell_service.sessions.vectors import tags_of, values_of
from asktell_service.store import trials
from asktell_service.store.replays import Receipt
from asktell_service.store.trials import Stored, TrialRow


def grant(draft: Draft, trial: TrialRow) -> None:
    row = draft.row
    trial.expires_at = draft.now + row.lease_seconds
    if row.next_expiry is None or trial.expires_at < row.next_expiry:
        row.next_expiry = trial.expires_at


def heartbeat(draft: Draft, ids: Sequence[int]) -> Receipt:
    held = draft.trials(ids)
    reply: Receipt = {"renewed": [], "lost": []}
    for trial_id in dict.fromkeys(ids):
        if trial_id in held and (trial := held[trial_id][0]).status == "pending":
            grant(draft, trial)
            draft.move(trial, "pending")
            reply["renewed"].append(trial_id)
        else:
            reply["lost"].append(trial_id)
    return reply


def expire_leases(draft: Draft) -> None:
    row = draft.row
    if row.next_expiry is None or row.next_expiry > draft.now:
        return
    leases = trials.leases(draft.connection, row.id)
    row.next_expiry = min((end for _, end in leases if end > draft.now), default=None)
    ended = draft.trials(sorted(trial_id for trial_id, end in leases if end <= draft.now))
    release(draft, list(ended.values()))


def release(draft: Draft, pending: Sequence[Stored]) -> None:
    """Take trials back. They use no budget, and a result that still comes is kept."""
    for trial, _ in pending:
        trial.finished_at = draft.now
        draft.move(trial, "expired")
    if vectors := [each for _, each in pending if each is not None]:
        values = values_of(vectors, draft.setup.space.width)
        draft.setup.search.release(draft.state, values, tags_of(vectors))

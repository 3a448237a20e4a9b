"""Handing out trials."""

from typing import Literal

import numpy as np

from asktell_service.errors import Invalid
from asktell_service.search import Budget
from asktell_service.sessions import leases
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.status import settle
from asktell_service.store.replays import Receipt
from asktell_service.store.trials import TrialRow, Vectors
from asktell_service.times import moment

Count = int | Literal["generation"]

_RETRY_SECONDS = 1.0


def ask(draft: Draft, count: Count, worker: str | None) -> Receipt:
    """Up to `count` trials. The receipt lacks their parameters, which `with_params` adds."""
    row = draft.row
    wanted = _how_many(draft, count)
    left = wanted if row.max_trials is None else row.max_trials - row.budget_used - row.pending
    new = []
    if row.status == "running" and min(wanted, left) > 0:
        new = _new_trials(draft, min(wanted, left), worker)
        if not new:
            settle(draft)
    receipt: Receipt = {"status": row.status, "uid": row.uid, "trials": [_lease(t) for t in new]}
    if len(new) < wanted and row.status != "finished":
        receipt["retry_after"] = _RETRY_SECONDS
    return receipt


def with_params(draft: Draft, receipt: Receipt) -> Receipt:
    draft.check_uid(receipt["uid"])
    stored = draft.trials([lease["id"] for lease in receipt["trials"]])
    handed = []
    for lease in receipt["trials"]:
        # The vectors are gone only when a repeat comes long after the trial's result.
        if vectors := stored[lease["id"]][1]:
            params = draft.setup.space.params(np.frombuffer(vectors.user_values).copy())
            handed.append({"id": lease["id"], "params": params, **lease})
    return {**receipt, "trials": handed}


def _how_many(draft: Draft, count: Count) -> int:
    limits, numbers = draft.limits, draft.setup.space.numbers
    most = min(limits.count, max(1, limits.reply_numbers // numbers))
    if count == "generation":
        return min(most, draft.setup.search.wanted(draft.state, draft.row.pending))
    if count > most:
        limit = "ASKTELL_MAX_COUNT" if most == limits.count else "ASKTELL_MAX_REPLY_NUMBERS"
        raise Invalid(f"count is {count}, and this session gives {most} at most ({limit})")
    return count


def _new_trials(draft: Draft, count: int, worker: str | None) -> list[TrialRow]:
    row = draft.row
    budget = Budget(row.budget_used, row.max_trials, row.target is not None)
    asked = draft.setup.search.ask(draft.state, row.last_trial + 1, count, row.pending, budget)
    new = []
    for values, point, tag, seed in zip(
        asked.values, asked.points, asked.tags, asked.seeds, strict=True
    ):
        trial = draft.add(Vectors(values.tobytes(), point.tobytes(), tag.tobytes()))
        trial.generation, trial.seed, trial.worker = int(tag[1]), int(seed), worker
        leases.grant(draft, trial)
        new.append(trial)
    return new


def _lease(trial: TrialRow) -> Receipt:
    return {
        "id": trial.id,
        "seed": trial.seed,
        "generation": trial.generation,
        "expires_at": moment(trial.expires_at),
    }

"""Handing out trials."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.optimizers.protocol import Budget
from asktell_service.records import Receipt, SessionRow, Trial, Vectors, moment
from asktell_service.schema import STORABLE, Model, Positive
from asktell_service.sessions.commands.session import Command, Session, check_uid
from asktell_service.sessions.commands.status import settle
from asktell_service.sessions.commands.waiting import note_served, note_waiting
from asktell_service.sessions.replies import Lease, opponent_of, params_of
from asktell_service.sessions.setup import Setup

Count = int | Literal["generation"]

_RETRY_SECONDS = 1.0
_USUAL_GENERATION = 20


class FromWorker(Model):
    worker: Annotated[str, Field(max_length=200), STORABLE] | None = Field(
        default=None, description="A name to show beside the trials."
    )
    uid: str | None = Field(default=None, description="409 if the session's is another.")


class Ask(FromWorker, Command):
    model_config = ConfigDict(json_schema_extra={"examples": [{"count": 1, "worker": "eu-3"}]})

    count: Positive | Literal["generation"] = 1

    @property
    def size(self) -> int:
        return size_of(self.count)

    def apply(self, session: Session) -> Receipt:
        check_uid(session.row, self.uid)
        return ask(session, [(self.count, self.worker)])[0]


def size_of(count: Count) -> int:
    return _USUAL_GENERATION if count == "generation" else count


def ask(session: Session, wishes: Sequence[tuple[Count, str | None]]) -> list[Receipt]:
    """Up to each count of trials for its worker, the first served first, in one step of the search.

    The receipts lack the trials' parameters, which `with_params` adds.
    """
    row, counts, total = session.row, [], 0
    for count, _ in wishes:
        counts.append(_how_many(session, count, row.pending + total))
        total += counts[-1]
    if row.max_trials is not None:
        total = min(total, row.max_trials - row.budget_used - row.pending)
    new = []
    if row.status == "running" and total > 0:
        new = _new_trials(session, total)
        if not new:
            settle(session)
    receipts, first = [], 0
    for count, (_, worker) in zip(counts, wishes, strict=True):
        receipts.append(_lease(session, new[first : first + count], count, worker))
        first += count
    return receipts


def _lease(session: Session, trials: list[Trial], wanted: int, worker: str | None) -> Receipt:
    row, leases = session.row, []
    for trial in trials:
        trial.worker = worker
        leases.append({"id": trial.id, "expires_at": moment(trial.expires_at)})
    receipt: Receipt = {"status": row.status, "uid": row.uid, "trials": leases}
    if len(trials) < wanted and not row.finish_reason:
        receipt["retry_after"] = _RETRY_SECONDS
    if trials:
        note_served(row)
    elif "retry_after" in receipt:
        note_waiting(row, worker, session.now)
    return receipt


def handed_out(receipt: Receipt) -> list[int]:
    return [lease["id"] for lease in receipt.get("trials", ())]


def with_params(session: Session, receipt: Receipt) -> Receipt:
    """The reply for a receipt: its trials gain what is too large to be stored twice."""
    if "trials" not in receipt:
        return receipt
    check_uid(session.row, receipt["uid"])
    leases = [
        Lease(
            id=trial.id,
            params=params_of(trial.vectors, session.setup.space),
            seed=trial.seed or 0,
            ticket=ticket(session.row, trial, trial.vectors),
            generation=trial.generation or 0,
            expires_at=lease["expires_at"],
            **opponent_of(trial.vectors, session.setup.space),
        )
        for lease in receipt["trials"]
        # The vectors are gone only when a repeat comes long after the trial's result.
        if (trial := session.trial(lease["id"])) and trial.vectors
    ]
    return {**receipt, "trials": leases}


def ticket(row: SessionRow, trial: Trial, vectors: Vectors) -> str:
    """Stands for all that a worker was given. An id does not: a restored copy reuses ids."""
    digest = hashlib.blake2b(f"{row.uid} {trial.id} {trial.seed} ".encode(), digest_size=8)
    digest.update(vectors.user_values + (vectors.opponent or b""))
    return digest.hexdigest()


def most_at_once(setup: Setup, limits: Limits) -> tuple[int, str]:
    """How many trials one request may ask or tell, and the setting that says so."""
    most = min(limits.count, max(1, limits.reply_numbers // setup.space.numbers))
    return most, "ASKTELL_MAX_COUNT" if most == limits.count else "ASKTELL_MAX_REPLY_NUMBERS"


def _how_many(session: Session, count: Count, out: int) -> int:
    most, limit = most_at_once(session.setup, session.limits)
    if count == "generation":
        return min(most, session.setup.search.optimizer.wanted(session.state, out))
    if count > most:
        raise Invalid(f"count is {count}, and this session gives {most} at most ({limit})")
    return count


def _new_trials(session: Session, count: int) -> list[Trial]:
    row, search = session.row, session.setup.search
    session.check_room("count", row.pending + count)
    budget = Budget(row.budget_used, row.max_trials, row.target)
    offers = search.ask(session.state, row.last_trial + 1, count, session.pending(), budget)
    new, until = [], session.now + row.lease_seconds
    for source, values, point, tag, generation, seed, opponent in offers:
        trial = session.add(source, Vectors.of(values, point, tag, opponent))
        trial.generation, trial.seed, trial.expires_at = generation, seed, until
        new.append(trial)
    if new and (row.next_expiry is None or until < row.next_expiry):
        row.next_expiry = until
    return new

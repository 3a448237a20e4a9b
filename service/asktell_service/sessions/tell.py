"""Taking results: in any order, from any worker, each counted once."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from asktell_service.errors import Conflict, Invalid, NotFound, naming
from asktell_service.optimizers.protocol import Floats, Results
from asktell_service.schema import Model, Natural
from asktell_service.sessions import leases
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.observed import Observed, moments_of
from asktell_service.sessions.outcomes import Outcome, Report, judge, note_spread, record, scores
from asktell_service.sessions.status import settle
from asktell_service.sessions.vectors import points_of, tags_of, values_of
from asktell_service.store.replays import Receipt
from asktell_service.store.trials import Stored


class _OfTrial(Model):
    trial: Natural


class Result(Report, _OfTrial):
    gradient: dict[str, Any] | None = Field(
        default=None, description="Of the value, by parameter. For `adam` sessions."
    )
    observations: dict[str, Observed] | None = Field(
        default=None, description="Statistics of what each policy saw, by parameter."
    )
    skip: bool = Field(default=False, description="Give the trial back untried.")

    @model_validator(mode="after")
    def _check_one_meaning(self) -> Self:
        if self.skip and (self.value is not None or self.error or self.metrics):
            raise Invalid(f"trial {self.trial} has both skip and a result")
        if not self.skip and not self.model_fields_set & {"value", "error", "metrics"}:
            raise Invalid(f"trial {self.trial} needs a value, an error or skip")
        return self


def tell(draft: Draft, results: Sequence[Result]) -> Receipt:
    if len(results) > draft.limits.count:
        raise Invalid(f"results has more than {draft.limits.count} items (ASKTELL_MAX_COUNT)")
    known = draft.trials([result.trial for result in results])
    fresh: list[tuple[Stored, Result]] = []
    accepted = 0
    for result in results:
        if result.trial not in known:
            raise NotFound(f"trial {result.trial} was never handed out by this session")
        stored = known[result.trial]
        if result.skip:
            accepted += _skip(draft, stored)
        elif _take(draft, stored, result):
            accepted += 1
            fresh.append((stored, result))
    if fresh:
        _teach(draft, fresh)
        settle(draft)
    return {"accepted": accepted, "duplicates": len(results) - accepted}


def _skip(draft: Draft, stored: Stored) -> bool:
    is_out = stored[0].status == "pending"
    if is_out:
        leases.release(draft, [stored])
    return is_out


def _take(draft: Draft, stored: Stored, result: Result) -> bool:
    """Record a result; False if the trial already has this very one."""
    trial = stored[0]
    with naming(f"trial {trial.id}"):
        if not draft.setup.definition.goals and not result.model_fields_set & {"value", "error"}:
            raise Invalid("value is missing; only a session with goals takes metrics alone")
        outcome = judge(draft, result)
    if trial.status in ("pending", "expired"):
        record(draft, stored, outcome)
        return True
    if outcome != Outcome.of(trial):
        raise Conflict(f"trial {trial.id} already has a different result")
    return False


def _teach(draft: Draft, fresh: list[tuple[Stored, Result]]) -> None:
    space = draft.setup.space
    trials = [trial for (trial, _), _ in fresh]
    # Only a trial with a result can have lost its vectors.
    vectors = [each for (_, each), _ in fresh if each is not None]
    points = points_of(vectors, space.size)
    gradients = _gradients(draft, points, [result for _, result in fresh])
    _observe(draft, fresh)
    results = Results(points, tags_of(vectors), *scores(trials), gradients)
    values = values_of(vectors, space.width)
    draft.setup.search.tell(draft.state, values, results, draft.row.pending)
    note_spread(draft, trials)


def _observe(draft: Draft, fresh: list[tuple[Stored, Result]]) -> None:
    for (trial, _), result in fresh:
        if result.observations:
            with naming(f"trial {trial.id}"):
                told = moments_of(draft.setup.space, result.observations)
            if trial.status == "complete":  # a simulation that blew up saw nothing typical
                for name, moments in told.items():
                    draft.setup.search.observe(draft.state, name, moments)


def _gradients(draft: Draft, points: Floats, results: list[Result]) -> Floats | None:
    told = [(row, result) for row, result in enumerate(results) if result.gradient]
    if not told:
        return None
    setup, gradients = draft.setup, np.full(points.shape, np.nan)
    for row, result in told:
        with naming(f"trial {result.trial}"):
            if setup.definition.algorithm != "adam":
                raise Invalid(f"gradient is for adam sessions, not {setup.definition.algorithm}")
            given = setup.search.observations.unfold_gradient(draft.state, result.gradient or {})
            gradients[row] = setup.sign * setup.space.gradient(points[row], given)
    return gradients

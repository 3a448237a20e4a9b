"""A new session that starts from what another has learned."""

import math
from typing import NamedTuple

import numpy as np
import orjson

from asktell_service.objectives.goals import goal_value
from asktell_service.optimizers.state import State
from asktell_service.schema import validate
from asktell_service.sessions import lifecycle
from asktell_service.sessions.definition import Controls, Definition, Fork
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.service import Sessions
from asktell_service.sessions.setup import Setup
from asktell_service.sessions.vectors import values_of
from asktell_service.store import trials
from asktell_service.store.replays import Receipt, Replay
from asktell_service.store.trials import TrialRow, Vectors

# How many of the parent's best results are passed on, and as many of its latest.
_RESULTS = 500
_NUMBERS = 5_000_000


class _Parent(NamedTuple):
    draft: Draft
    history: list[tuple[TrialRow, Vectors]]


def fork(service: Sessions, name: str, changes: Fork, replay: Replay | None) -> Receipt:
    parent = service.view(name, _read_parent)
    given = _definition(parent.draft, changes)
    return lifecycle.create(service, given, replay, lambda *child: _inherit(parent, *child))


def _read_parent(draft: Draft) -> _Parent:
    connection, row = draft.connection, draft.row
    count = max(1, min(_RESULTS, _NUMBERS // draft.setup.space.width))
    found = trials.page(connection, row.id, count, order="best")
    found += trials.results_between(connection, row.id, row.results - count + 1, row.results)
    by_sequence = {trial.sequence or 0: (trial, vectors) for trial, vectors in found if vectors}
    return _Parent(draft, [by_sequence[sequence] for sequence in sorted(by_sequence)])


def _definition(parent: Draft, changes: Fork) -> Definition:
    controls = {name: getattr(parent.row, name) for name in Controls.model_fields}
    fields = parent.setup.fields | controls
    sent = changes.model_dump(mode="json", include=changes.model_fields_set - {"options"})
    if changes.space is None:
        sent.pop("space", None)
    # Defaults are chosen anew, as they may depend on the space.
    same_algorithm = sent.get("algorithm", fields["algorithm"]) == fields["algorithm"]
    options = (parent.setup.chosen_options if same_algorithm else {}) | changes.options
    return validate(Definition, fields | sent | {"options": options})


def _inherit(parent: _Parent, child: Setup, state: State) -> None:
    old, new = parent.draft.setup, child.definition
    scored = [
        (trial, vectors, loss)
        for trial, vectors in parent.history
        if (loss := _loss(child, trial)) is not None
    ]
    parent_state = parent.draft.state
    if (old.definition.direction, old.definition.goals) != (new.direction, new.goals):
        parent_state = State()  # it was searching for something else: only its results count
        old.search.start(parent_state)
    child.search.inherit(
        state,
        old.search,
        parent_state,
        values_of([vectors for _, vectors, _ in scored], old.space.width),
        np.array([loss for _, _, loss in scored]),
        np.array([trial.violation or 0.0 for trial, _, _ in scored]),
    )


def _loss(child: Setup, trial: TrialRow) -> float | None:
    """A parent's result by the child's measure; None if it lacks a metric for the child's goals."""
    if trial.value is None:
        return math.inf
    goals = child.definition.goals
    if not goals:
        return child.sign * trial.value
    metrics = orjson.loads(trial.metrics or "{}")
    if not goals.keys() <= metrics.keys():
        return None
    value = goal_value(goals, metrics)
    return value if math.isfinite(value) else math.inf

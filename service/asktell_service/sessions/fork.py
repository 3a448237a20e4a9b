"""A new session that starts from what another has learned."""

import numpy as np

from asktell_service.optimizers.state import State
from asktell_service.records import Receipt, Replay, Trial
from asktell_service.schema import validate
from asktell_service.sessions import lifecycle
from asktell_service.sessions.definition import Controls, Definition, Fork
from asktell_service.sessions.engine import Engine
from asktell_service.sessions.front import Front
from asktell_service.sessions.setup import Setup
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.space.ranges import with_ranges, without_broken_starts
from asktell_service.store import replays, trials

# How many of the parent's best results are passed on, and as many of its latest.
_RESULTS = 500
_NUMBERS = 5_000_000


def fork(engine: Engine, name: str, changes: Fork, replay: Replay | None) -> Receipt:
    with engine.read(name) as parent:
        if (recorded := replays.find(parent.connection, replay)) is not None:
            return recorded
        history, parent_state = _history(parent), parent.state
    given = _definition(parent, changes)
    child, state = Setup.resolve(given, engine.limits), State()
    child.search.start(state)
    _inherit(child, state, parent.setup, parent_state, history)
    return lifecycle.add(engine, given, child, state, replay, may_join=False)


def _history(parent: Snapshot) -> list[Trial]:
    connection, row = parent.connection, parent.row
    count = max(1, min(_RESULTS, _NUMBERS // parent.setup.space.width))
    found = trials.page(connection, row.id, count, order="best")
    found += trials.results_between(connection, row.id, row.results - count + 1, row.results)
    if Front.is_kept(parent):
        front = Front(parent)
        found += parent.trials(front.trials[front.spread(count)].tolist()).values()
    by_sequence = {trial.sequence or 0: trial for trial in found if trial.vectors}
    return [by_sequence[sequence] for sequence in sorted(by_sequence)]


def _definition(parent: Snapshot, changes: Fork) -> Definition:
    controls = {name: getattr(parent.row, name) for name in Controls.model_fields}
    fields = parent.setup.fields | controls
    sent = changes.model_dump(mode="json", include=changes.model_fields_set - {"options", "ranges"})
    sent["space"] = with_ranges(changes.space or parent.setup.definition.space, changes.ranges)
    rules = changes.rules if "rules" in sent else parent.setup.definition.rules
    if rules and not changes.space:
        sent["space"] = without_broken_starts(sent["space"], rules)
    # Defaults are chosen anew, as they may depend on the space.
    same_algorithm = sent.get("algorithm", fields["algorithm"]) == fields["algorithm"]
    options = (parent.setup.chosen_options if same_algorithm else {}) | changes.options
    aims_anew = sent.get("objectives", fields["objectives"]) != fields["objectives"]
    if aims_anew:
        del fields["target"]
    if changes.matches or changes.objectives or aims_anew:
        del fields["direction"]
    return validate(Definition, fields | sent | {"options": options})


def _inherit(
    child: Setup, state: State, parent: Setup, parent_state: State, history: list[Trial]
) -> None:
    results = [own for trial in history if (own := child.objective.judged_anew(state, trial))]
    if not results:
        return
    old, new = parent.definition, child.definition
    if (old.direction, old.goals, old.objectives) != (new.direction, new.goals, new.objectives):
        parent_state = State()  # it was searching for something else: only its results count
        parent.search.start(parent_state)
    values = np.array([np.frombuffer(t.vectors.user_values) for t in results if t.vectors])
    child.search.inherit(
        state, parent.search, parent_state, values, child.objective.scores(results)
    )

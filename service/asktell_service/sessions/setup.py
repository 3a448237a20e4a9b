"""What never changes in a session: its definition, and all that is built on it."""

import math
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from asktell_service.errors import Invalid
from asktell_service.limits import MIB, Limits
from asktell_service.objectives.goals import Goals
from asktell_service.objectives.matches import Matches
from asktell_service.objectives.metrics import Metrics
from asktell_service.objectives.objective import Objective
from asktell_service.optimizers import resolve_options
from asktell_service.optimizers.protocol import Problem
from asktell_service.search import Search
from asktell_service.sessions.definition import Controls, Definition
from asktell_service.space import Space

_FIXED = Definition.model_fields.keys() - {"name", *Controls.model_fields}


@dataclass(frozen=True)
class Setup:
    definition: Definition  # with every default filled in; its name and controls are not used
    chosen_options: dict[str, Any]  # only these carry over to a fork
    space: Space
    objective: Objective

    @classmethod
    def resolve(cls, given: Definition, limits: Limits) -> "Setup":
        """Fill in the defaults of a new session, and refuse one that is past a limit."""
        if len({*(given.goals or ()), *(given.objectives or ())}) > limits.metrics:
            field = "objectives with goals" if given.objectives else "goals"
            raise Invalid(f"{field} has more than {limits.metrics} metrics (ASKTELL_MAX_METRICS)")
        if given.objectives:
            given = given.model_copy(update={"direction": next(iter(given.objectives.values()))})
        if given.seed is None:
            given = given.model_copy(update={"seed": secrets.randbits(31)})
        space = Space(given.space, limits, given.rules)
        options = resolve_options(given.algorithm, given.options, space, _problem(given))
        if (options.get("population") or 0) > limits.population:
            raise Invalid(
                f"options.population is above {limits.population} (ASKTELL_MAX_POPULATION)"
            )
        setup = cls._build(given.model_copy(update={"options": options}), given.options, space)
        if setup.state_bytes > limits.state_bytes:
            raise Invalid(
                f"space has {space.size} dimensions, whose search would take "
                f"{setup.state_bytes // MIB} MiB with these options, and the limit is "
                f"{limits.state_bytes // MIB} MiB (ASKTELL_MAX_STATE_BYTES)"
            )
        return setup

    @classmethod
    def from_json(
        cls, definition: str, chosen_options: str, limits: Limits | None = None
    ) -> "Setup":
        stored = _stored(orjson.loads(definition))
        space = Space(stored.space, limits, stored.rules)
        return cls._build(stored, orjson.loads(chosen_options), space)

    @classmethod
    def _build(cls, definition: Definition, chosen: dict[str, Any], space: Space) -> "Setup":
        return cls(definition, chosen, space, _objective(definition))

    @cached_property
    def search(self) -> Search:
        """Built on first use: that runs kernels, which most reads have no need of."""
        definition, problem = self.definition, self.problem
        return Search(self.space, definition.algorithm, definition.options, problem, self.objective)

    @cached_property
    def problem(self) -> Problem:
        return _problem(self.definition)

    def to_json(self) -> tuple[str, str]:
        return orjson.dumps(self.fields).decode(), orjson.dumps(self.chosen_options).decode()

    @cached_property
    def fields(self) -> dict[str, Any]:
        return self.definition.model_dump(mode="json", include=_FIXED)

    @cached_property
    def state_bytes(self) -> int:
        return self.search.state_bytes()

    @cached_property
    def start_values(self) -> bytes | None:
        """The stored form of the first trial's values, if any parameter has a `start`."""
        values = self.search.start_values
        return None if values is None else values.tobytes()


def stored_fields(definition: str) -> dict[str, Any]:
    """`Setup.fields`, with nothing built. One stored by an earlier release gains the later ones."""
    fields = orjson.loads(definition)
    if fields.keys() >= _FIXED:
        return fields
    return _stored(fields).model_dump(mode="json", include=_FIXED)


def _stored(fields: dict[str, Any]) -> Definition:
    stored = Definition.model_validate(fields)
    for name, goal in (stored.goals or {}).items():
        if "scale" not in goal.model_fields_set and not goal.width():
            # Stored by the first release, whose values count such a goal as 1 wide.
            (stored.goals or {})[name] = goal.model_copy(update={"scale": 1.0})
    return stored


def _objective(definition: Definition) -> Objective:
    if definition.matches:
        return Matches(definition.matches)
    if definition.objectives:
        return Metrics(definition.objectives, definition.goals or {}, definition.noisy)
    if definition.goals:
        return Goals(definition.goals)
    return Objective(maximize=definition.direction == "maximize")


def _problem(definition: Definition) -> Problem:
    assert definition.seed is not None
    seed, goals = definition.seed, _objective(definition).ranges
    policies = [spec for spec in definition.space.values() if spec.type == "policy"]
    problem = Problem(seed, definition.noisy, definition.shared_seeds, definition.workers, goals)
    return problem._replace(
        objectives=_objective(definition).count,
        matches=definition.matches,
        early_stopping=definition.early_stopping,
        has_policy=bool(policies),
        widest=max((spec.widest for spec in policies), default=math.inf),
    )

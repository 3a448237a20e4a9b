"""What a user says about a session when creating or forking it."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, GetPydanticSchema, model_validator

from asktell_service.errors import Invalid
from asktell_service.objectives.goals import Goal
from asktell_service.objectives.metrics import MOST_OBJECTIVES, Direction
from asktell_service.optimizers import ALGORITHMS, DEFAULT
from asktell_service.schema import WHOLE, Identifier, Model, Name, Natural, Positive
from asktell_service.space import SpaceSpec
from asktell_service.space.ranges import Ends
from asktell_service.space.rule import RulesSpec

LeaseSeconds = Annotated[float, Field(gt=0, le=365 * 86400)]


def _options_schema(*_: object) -> dict[str, Any]:
    return {"anyOf": [each.options.model_json_schema() for each in ALGORITHMS.values()]}


Options = Annotated[dict[str, Any], GetPydanticSchema(get_pydantic_json_schema=_options_schema)]


class Controls(Model):
    """The fields that may change while a session runs."""

    max_trials: Positive | None = Field(
        default=None, description="Finish after this many results, complete or failed."
    )
    target: float | None = Field(default=None, description="Finish at a feasible value this good.")
    lease_seconds: LeaseSeconds = Field(
        default=600.0, description="How long a trial may stay out with no heartbeat."
    )


class _Fields(Controls):
    name: Name | None = Field(default=None, description="Generated when left out.")
    algorithm: Literal[*ALGORITHMS] = DEFAULT  # type: ignore[valid-type]
    direction: Direction = "minimize"
    seed: Natural | None = Field(default=None, description="Drawn when left out.")
    noisy: bool = Field(default=False, description="The same parameters give different values.")
    shared_seeds: bool = Field(
        default=False, description="Trials that are compared with each other get the same seed."
    )
    objectives: dict[Identifier, Direction] | None = Field(
        default=None,
        min_length=1,
        max_length=MOST_OBJECTIVES,
        description="Metrics to improve, in place of a value. A trial's value is then the first.",
        examples=[{"win_rate": "maximize", "frame_ms": "minimize"}],
    )
    goals: dict[Identifier, Goal] | None = Field(
        default=None,
        min_length=1,
        description="Ranges for metrics: in place of a value, or as requirements of `objectives`.",
    )
    matches: Literal["self", "fixed"] | None = Field(
        default=None,
        description="Results are wins, draws and losses: against each trial's `opponent`, or "
        "against the worker's own. The session is then noisy, and its target is in Elo.",
    )
    rules: RulesSpec | None = None
    early_stopping: Literal["rounds", "curve"] | None = Field(
        default=None,
        description="Stop hopeless trials, by their reports: of the rounds whose mean a trial "
        "is, or of its value so far.",
    )
    workers: Annotated[int, Field(ge=1, le=1_000_000), WHOLE] | None = Field(
        default=None, description="A hint: how many trials run at once."
    )
    options: Options = Field(default_factory=dict, description="The algorithm's own settings.")


class Definition(_Fields):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "name": "boss-fight",
                    "max_trials": 2000,
                    "space": {
                        "damage": {"type": "float", "low": 1, "high": 100, "log": True},
                        "minions": {"type": "int", "low": 0, "high": 12, "step": 2},
                        "stance": {"type": "choice", "values": ["rush", "kite"]},
                    },
                }
            ]
        }
    )

    space: SpaceSpec

    @model_validator(mode="before")
    @classmethod
    def _imply_from_matches(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("matches"):
            return {"direction": "maximize", **given, "noisy": True}
        return given

    @model_validator(mode="after")
    def _check_matches(self) -> Self:
        faults = {
            "goals: the aim is to win": self.goals,
            "objectives: the aim is to win": self.objectives,
            "direction minimize: the aim is to win": self.direction == "minimize",
            "shared_seeds: both sides of a game have the same seed already": self.shared_seeds,
            "early_stopping: a trial of few games is cheap already": self.early_stopping,
            f"algorithm {self.algorithm}: only auto has a model of them": self.algorithm != "auto",
        }
        if self.matches and (fault := next((text for text in faults if faults[text]), None)):
            raise Invalid(f"matches cannot go with {fault}")
        return self

    @model_validator(mode="after")
    def _check_goals(self) -> Self:
        if self.goals and not self.objectives and self.direction == "maximize":
            raise Invalid("direction must be minimize with goals: the value is how far they miss")
        if self.goals and len({name.lower() for name in self.goals}) < len(self.goals):
            raise Invalid("goals has two names that differ only in letter case")
        return self

    @model_validator(mode="after")
    def _check_objectives(self) -> Self:
        if not self.objectives:
            return self
        names = {**self.objectives, **(self.goals or {})}
        if len({name.lower() for name in names}) < len(names):
            raise Invalid("objectives and goals have two names that differ only in letter case")
        first, direction = next(iter(self.objectives.items()))
        if "direction" in self.model_fields_set and self.direction != direction:
            raise Invalid(f"direction differs from that of objectives.{first}: leave it out")
        check_target(self.objectives, self.target)
        return self


def check_target(objectives: dict[str, Direction] | None, target: float | None) -> None:
    if target is not None and len(objectives or ()) > 1:
        raise Invalid("target is one value, and there are several objectives: use max_trials")


class Fork(_Fields):
    """Fields left out are the parent's. `space` and `rules` replace; `options` merge."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "boss-fight-2"}]})

    space: SpaceSpec | None = None
    ranges: dict[Identifier, Ends] = Field(
        default_factory=dict, description="New bounds for some parameters, and no other change."
    )

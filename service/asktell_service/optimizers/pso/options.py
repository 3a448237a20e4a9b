"""The swarm's settings and their defaults."""

import math
from typing import Annotated, NamedTuple

from pydantic import ConfigDict, Field

from asktell_service.optimizers.options import Population
from asktell_service.optimizers.protocol import Domain, Problem
from asktell_service.schema import Model

_Gain = Annotated[float, Field(ge=0, le=10)]


class Options(Model):
    """How the particles move."""

    model_config = ConfigDict(title="PsoOptions")

    population: Population | None = Field(
        None, description="The least number of particles; more join while all are out."
    )
    momentum: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="The share of its velocity that a particle keeps."
    )
    local_gain: _Gain | None = Field(None, description="The pull of a particle's own best point.")
    global_gain: _Gain | None = Field(None, description="The pull of the swarm's best point.")


class Settings(NamedTuple):
    """Options with every default filled in."""

    population: int
    momentum: float
    local_gain: float
    global_gain: float


def settle(options: Options, domain: Domain) -> Settings:
    population = min(40, 10 + math.floor(2 * math.sqrt(domain.size)))
    return Settings(population, 0.5, 1.7, 1.5)._replace(**options.model_dump(exclude_none=True))


def resolve(options: Options, domain: Domain, problem: Problem) -> Options:
    return Options(**settle(options, domain)._asdict())

"""Adam's settings and their defaults."""

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import ConfigDict, Field

from asktell_service.errors import Invalid
from asktell_service.optimizers.options import Population
from asktell_service.optimizers.protocol import Domain, Problem
from asktell_service.schema import Model

_Decay = Annotated[float, Field(ge=0, lt=1)]
_Size = Annotated[float, Field(ge=1e-12, le=1e6)]


class Options(Model):
    """Sizes are shares of each parameter's first spread; they adapt as the search goes."""

    model_config = ConfigDict(title="AdamOptions")

    population: Population | None = Field(
        None, description="Trials for each step. Default: by the size of the space and the fleet."
    )
    learning_rate: _Size | None = Field(None, description="The size of the first steps.")
    beta1: _Decay | None = Field(None, description="The decay of the gradient's running mean.")
    beta2: _Decay | None = Field(None, description="The decay of its running square.")
    perturbation: _Size | None = Field(
        None, description="How far from the estimate the first trials lie."
    )
    estimator: Literal["antithetic", "one_sided"] | None = Field(
        None, description="Compare mirrored pairs (the default), or each trial with the estimate."
    )


class Settings(NamedTuple):
    """Options with every default filled in."""

    population: int | None
    learning_rate: float
    beta1: float
    beta2: float
    perturbation: float
    estimator: Literal["antithetic", "one_sided"]


def default_population(size: int) -> int:
    return 2 * (2 + math.floor(1.5 * math.log(size)))


def settle(options: Options, domain: Domain) -> Settings:
    population = options.population or default_population(domain.size)
    # A gradient estimated from few pairs in many dimensions is mostly noise: trust it less.
    rate = 0.4 * math.sqrt(min(1, population / 2 / domain.size))
    defaults = Settings(None, float(f"{rate:.2g}"), 0.5, 0.99, 0.5, "antithetic")
    return defaults._replace(**options.model_dump(exclude_none=True))


def resolve(options: Options, domain: Domain, problem: Problem) -> Options:
    settings = settle(options, domain)
    if settings.estimator == "antithetic" and (settings.population or 0) % 2:
        raise Invalid("options.population must be even, because adam asks for mirrored pairs")
    return Options(**settings._asdict())

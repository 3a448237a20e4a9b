"""What a user may set, and what is chosen for them."""

from typing import Annotated, Literal

from pydantic import Field

from asktell_service.errors import Invalid
from asktell_service.optimizers.protocol import Domain, Problem
from asktell_service.schema import WHOLE, Model

LARGEST_POPULATION = 10_000
# A full covariance takes about n² results to learn, and is written with every generation.
_FULL_UP_TO = 100
_SURROGATE_UP_TO = 24
_SURROGATE_LIMIT = 100


class Options(Model):
    population: Annotated[int, Field(ge=2, le=LARGEST_POPULATION), WHOLE] | None = Field(
        None, description="Results a generation. Left out, it follows the fleet and the restarts."
    )
    covariance: Literal["auto", "full", "diagonal"] | None = Field(
        None, description=f"`auto` is full up to {_FULL_UP_TO} numbers, and diagonal above."
    )
    restarts: bool | None = Field(
        None, description="Search again when the search converges, or finish the session."
    )
    surrogate: bool | None = Field(
        None, description="Save evaluations with a quadratic model, for as long as it ranks well."
    )


def resolve(options: Options, domain: Domain, problem: Problem) -> Options:
    ordered = int((domain.categories == 0).sum())
    if options.surrogate and not fits_a_surrogate(domain):
        raise Invalid(
            f"options.surrogate takes at most {_SURROGATE_LIMIT} numbers and choice values, "
            f"and this space has {_inputs(domain)}"
        )
    if options.surrogate and problem.shared_seeds:
        raise Invalid("options.surrogate cannot be used with shared_seeds: it compares all values")
    covariance = options.covariance
    if covariance in (None, "auto"):
        covariance = "full" if ordered <= _FULL_UP_TO else "diagonal"
    surrogate = options.surrogate
    if surrogate is None:
        small = 0 < ordered <= _SURROGATE_UP_TO and fits_a_surrogate(domain)
        surrogate = small and not (problem.noisy or problem.shared_seeds)
    return Options(
        population=options.population,
        covariance=covariance,
        restarts=options.restarts is not False,
        surrogate=surrogate,
    )


def fits_a_surrogate(domain: Domain) -> bool:
    return _inputs(domain) <= _SURROGATE_LIMIT


def _inputs(domain: Domain) -> int:
    """One for each number, and one for each value of each choice."""
    return int(domain.categories.clip(1).sum())

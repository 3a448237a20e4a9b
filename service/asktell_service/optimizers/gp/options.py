"""What a user may set, and the spaces that are too large."""

from pydantic import ConfigDict, Field

from asktell_service.errors import Invalid
from asktell_service.optimizers.options import Population
from asktell_service.optimizers.protocol import Domain, Problem
from asktell_service.schema import Model

LARGEST_SPACE = 64


class Options(Model):
    """A Gaussian process learns its own settings from the results."""

    model_config = ConfigDict(title="GpOptions")

    population: Population | None = Field(
        default=None, description="Trials in a generation. Left out, one for each worker."
    )


def resolve(options: Options, domain: Domain, problem: Problem) -> Options:
    if domain.size > LARGEST_SPACE:
        raise Invalid(
            f"algorithm gp takes at most {LARGEST_SPACE} numbers and choices, and this space has "
            f"{domain.size}: its model would need more results than it can hold. Use auto"
        )
    return options

"""The observation statistics that workers tell with their results."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from asktell_service.errors import Invalid, quote, suggest
from asktell_service.policies.moments import Moments
from asktell_service.schema import Model, Natural
from asktell_service.space import Space
from asktell_service.space.policy import Policy


class Observed(Model):
    """Of the observations that one policy was given during one trial."""

    count: Natural
    # These limits keep every sum of squares finite.
    mean: list[Annotated[float, Field(ge=-1e100, le=1e100)]]
    variance: list[Annotated[float, Field(ge=0, le=1e200)]] = Field(
        description="The mean squared distance from `mean`."
    )


def policy_named(space: Space, name: str, field: str) -> Policy:
    found = space.parameters.get(name)
    if not isinstance(found, Policy):
        known = [key for key, each in space.parameters.items() if isinstance(each, Policy)]
        raise Invalid(f"{field} names {quote(name)}, which is no policy{suggest(name, known)}")
    return found


def moments_of(space: Space, told: Mapping[str, Observed]) -> dict[str, Moments]:
    """Check all that was told, and return what the search should use."""
    moments = {}
    for name, observed in told.items():
        count, mean, variance = observed.count, observed.mean, observed.variance
        policy = policy_named(space, name, "observations")
        if policy.is_discrete:
            raise Invalid(f"observations.{name}: discrete observations have no statistics")
        if not len(mean) == len(variance) == policy.inputs:
            raise Invalid(f"observations.{name}: mean and variance need {policy.inputs} numbers")
        if count and policy.spec.normalize:
            moments[name] = Moments(np.full(len(mean), float(count)), *np.array([mean, variance]))
    return moments

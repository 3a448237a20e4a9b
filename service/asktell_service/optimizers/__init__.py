"""The algorithms, by name. Each takes state in and gives state out, behind `protocol.Optimizer`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

from pydantic import ValidationError

from asktell_service.errors import Invalid
from asktell_service.optimizers import adam, auto, cma, front, gp, local, pso, random
from asktell_service.optimizers.protocol import Domain, Optimizer, Problem
from asktell_service.schema import Model

__all__ = ["ALGORITHMS", "DEFAULT", "build", "resolve_options"]


class _Algorithm(NamedTuple):
    options: type[Model]
    resolve: Callable[[Any, Domain, Problem], Model]
    build: Callable[[Any, Domain, Problem], Optimizer]
    takes_gradients: bool = False


ALGORITHMS = {
    "auto": _Algorithm(auto.Options, auto.resolve, auto.build),
    "gp": _Algorithm(gp.Options, gp.resolve, gp.Gp),
    "cma": _Algorithm(cma.Options, cma.resolve, cma.Cma),
    "adam": _Algorithm(adam.Options, adam.resolve, adam.Adam, takes_gradients=True),
    "pso": _Algorithm(pso.Options, pso.resolve, pso.Pso),
    "random": _Algorithm(random.Options, random.resolve, random.Random),
}

DEFAULT = "auto"


def resolve_options(
    algorithm: str, given: Mapping[str, Any], domain: Domain, problem: Problem
) -> dict[str, Any]:
    """Check a user's options and fill in the defaults, which the session then keeps."""
    options = _parse(algorithm, given)
    if problem.objectives > 1 and algorithm != "random":
        return front.resolve(algorithm, options.model_dump(), domain)
    if domain.size > 0:
        options = ALGORITHMS[algorithm].resolve(options, domain, problem)
    return options.model_dump()


def build(
    algorithm: str, options: Mapping[str, Any], domain: Domain, problem: Problem
) -> Optimizer:
    if domain.size == 0:  # a space of constants leaves nothing to search
        return random.Random(random.Options(), domain, problem)
    if problem.objectives > 1 and algorithm != "random":
        return front.FrontSearch(options, domain, problem)
    optimizer = ALGORITHMS[algorithm].build(_parse(algorithm, options), domain, problem)
    if problem.noisy and problem.goals:
        optimizer = cast(Optimizer, local.Smoothed(optimizer, domain, problem))
    if algorithm == "gp" or options.get("local"):
        optimizer = local.with_local_search(optimizer, domain, problem)
    return optimizer


def _parse(algorithm: str, given: Mapping[str, Any]) -> Model:
    try:
        return ALGORITHMS[algorithm].options.model_validate(dict(given))
    except ValidationError as errors:
        error = errors.errors()[0]
        field = ".".join(["options", *map(str, error["loc"][:1])])
        cause = error["msg"].removeprefix("Value error, ")
        raise Invalid(f"{field} (for {algorithm}): {cause[0].lower()}{cause[1:]}") from None

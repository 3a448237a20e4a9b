"""What the options of `auto` and `gp` mean when there are several objectives."""

from typing import Any

from asktell_service.errors import Invalid
from asktell_service.optimizers.protocol import Domain

METHOD = "front"
LARGEST_MODELLED = 64  # coordinates
_LARGEST_POPULATION = 1000


def resolve(algorithm: str, options: dict[str, Any], domain: Domain) -> dict[str, Any]:
    if algorithm not in ("auto", "gp"):
        raise Invalid(
            f"algorithm {algorithm} cannot take several objectives: use auto, gp or random"
        )
    for name in ("covariance", "restarts", "local"):
        if options.get(name) is not None:
            raise Invalid(f"options.{name} has no meaning with several objectives")
    if (options["population"] or 0) > _LARGEST_POPULATION:
        raise Invalid(f"options.population is above {_LARGEST_POPULATION}, with several objectives")
    fits = domain.size <= LARGEST_MODELLED
    if options.get("surrogate", True) and not fits:
        raise Invalid(
            f"models of several objectives take at most {LARGEST_MODELLED} numbers and choices, "
            f"and this space has {domain.size}. Use auto, with no options"
        )
    if algorithm == "gp":
        return options
    if options["method"] not in (None, METHOD):
        raise Invalid(f"options.method is chosen by the server, here {METHOD!r}: leave it out")
    return options | {"method": METHOD, "surrogate": fits and options["surrogate"] is not False}

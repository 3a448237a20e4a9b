"""Which method a session gets. The choice is stored among its options, so it never changes."""

from collections.abc import Callable

import numpy as np
from pydantic import ConfigDict, Field

from asktell_service.errors import Invalid
from asktell_service.optimizers import cma, surface
from asktell_service.optimizers.auto.handover import Handover
from asktell_service.optimizers.auto.scout import Scout
from asktell_service.optimizers.cma.options import fits_a_surrogate
from asktell_service.optimizers.protocol import Domain, Optimizer, Problem

_MODELLED_UP_TO = 40  # coordinates

# Each is built from the options that its CMA-ES, if it has one, is to run with.
METHODS: dict[str, Callable[[cma.Options, Domain, Problem], Optimizer]] = {
    "cma": cma.Cma,
    "gp_then_cma": Handover,
    "cma_with_scout": lambda options, *rest: Scout(cma.Cma(options, *rest), *rest),
    "gp_then_cma_with_scout": lambda options, *rest: Scout(Handover(options, *rest), *rest),
    "surface": lambda options, *rest: surface.ResponseSurface(*rest),
    "cma_or_surface": lambda options, *rest: surface.Switch(cma.Cma(options, *rest), *rest),
    "gp_then_cma_or_surface": lambda options, *rest: surface.Switch(
        Handover(options, *rest), *rest
    ),
}


def choose_method(domain: Domain, problem: Problem) -> str:
    """The first line that applies decides."""
    if problem.matches:
        return "surface"
    if problem.shared_seeds or problem.has_policy:  # only one generation's results compare
        return "cma"
    may_be_heavy = problem.noisy and not problem.goals and surface.fits(domain)
    is_large = domain.size > _MODELLED_UP_TO or not fits_a_surrogate(domain)
    free = np.isnan(domain.branches).sum(axis=1)
    if not problem.noisy and free.size > 1 and free.max() <= _MODELLED_UP_TO:
        return "cma_with_scout" if is_large else "gp_then_cma_with_scout"
    if is_large:
        return "cma_or_surface" if may_be_heavy else "cma"
    return "gp_then_cma_or_surface" if may_be_heavy else "gp_then_cma"


class Options(cma.Options):
    model_config = ConfigDict(title="AutoOptions")

    surrogate: bool | None = Field(
        None, description="With false, no model is used: the search is plain CMA-ES."
    )
    local: bool | None = Field(
        None, description="Model each goal and constraint. Default: unless `surrogate` is false."
    )
    method: str | None = Field(None, description="What the server chose. Leave it out.")


def resolve(options: Options, domain: Domain, problem: Problem) -> Options:
    if problem.matches and options.surrogate is False:
        raise Invalid("matches need a model: leave options.surrogate out")
    if problem.matches and not surface.fits(domain):
        raise Invalid(
            f"matches take a model of at most {surface.MOST_TERMS} terms, and this space needs "
            "more: three for each number, and one for each value of a choice"
        )
    method = "cma" if options.surrogate is False else choose_method(domain, problem)
    if options.method not in (None, method):
        raise Invalid(f"options.method is chosen by the server, here {method!r}: leave it out")
    local = options.surrogate is not False if options.local is None else options.local
    if method == "cma":
        return Options(
            **cma.resolve(options, domain, problem).model_dump(), local=local, method=method
        )
    plain = cma.resolve(options.model_copy(update={"surrogate": False}), domain, problem)
    return Options(
        **plain.model_dump(exclude={"surrogate"}), surrogate=True, local=local, method=method
    )


def build(options: Options, domain: Domain, problem: Problem) -> Optimizer:
    assert options.method
    if options.method != "cma":
        exact = not (problem.noisy or problem.shared_seeds)
        surrogate = exact and fits_a_surrogate(domain) and not domain.categories.all()
        options = options.model_copy(update={"surrogate": surrogate})
    return METHODS[str(options.method)](options, domain, problem)

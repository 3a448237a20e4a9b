"""A linear or quadratic model of the loss, in the coordinates in which a Gaussian is round.

Its points are eased (see `Domain.ease`): a loss that is quadratic in the user's numbers is not
quadratic in the optimizer's coordinates near a bound.
"""

from typing import NamedTuple

import numpy as np

from asktell_kernels.search import quadratic as kernels
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Box, Gaussian, Roots, to_normals, to_points
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State

LARGEST_MODEL = 350  # coefficients: a fit then takes a few milliseconds
_RIDGE = 1e-11


class Basis(NamedTuple):
    """The functions that a model is a weighted sum of. Choices enter as one term per value."""

    distribution: Distribution
    gaussian: Gaussian
    roots: Roots
    curved: int  # how many second-order terms: none, one for all axes, one each, or all pairs

    def normals(self, eased: Floats) -> Floats:
        return to_normals(self.gaussian, self.roots, self.distribution.numbers(eased))

    def rows(self, eased: Floats) -> Floats:
        return kernels.expand(self.normals(eased), self.distribution.indicators(eased), self.curved)

    def minimum(self, coefficients: Floats, radius: float, centre: Floats) -> Floats:
        """The lowest point within `radius` spreads of the mean, with the choices of `centre`."""
        distribution, size = self.distribution, self.gaussian.mean.size
        own = coefficients[1 + distribution.edges[-1] :]
        curvatures, axes = np.linalg.eigh(kernels.hessian(own[size:], size))
        gradient = own[:size].dot(axes)
        step = kernels.bounded_step(curvatures, gradient, radius)
        lowest = to_points(self.gaussian, self.roots, axes.dot(step)[None])[0]
        low, high = distribution.eased_box
        if ((lowest < low) | (lowest > high)).any():
            directions = to_points(self.gaussian._replace(mean=0 * step), self.roots, axes.T.copy())
            softness = np.abs(step) / (np.abs(gradient) + 1e-100)
            lowest = _push_inside(lowest, (directions.T * softness).dot(directions), (low, high))
        point = centre.copy()
        point[distribution.ordered] = lowest
        return distribution.domain.unease(point[None])[0]


def richest_basis(distribution: Distribution, state: State, affordable: float) -> Basis:
    """Around the current mean, with at most `affordable` coefficients if it is curved at all."""
    gaussian = state.get(Gaussian)
    mean = distribution.numbers(distribution.domain.ease(distribution.centre(state)[None]))[0]
    curved = _curved_terms(distribution, affordable)
    return Basis(distribution, gaussian._replace(mean=mean), state.get(Roots), curved)


def most_terms(distribution: Distribution) -> int:
    return flat_terms(distribution) + _curved_terms(distribution, LARGEST_MODEL)


def solve(rows: Floats, targets: Floats) -> Floats:
    """Least squares. A touch of ridge settles the terms that the rows say nothing about."""
    gram = rows.T.dot(rows)
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += _RIDGE * (diagonal + gram[0, 0])
    return np.linalg.solve(gram, rows.T.dot(targets))


def flat_terms(distribution: Distribution) -> int:
    return 1 + distribution.ordered.size + int(distribution.edges[-1])


def _curved_terms(distribution: Distribution, affordable: float) -> int:
    size = distribution.ordered.size
    room = min(affordable, LARGEST_MODEL) - flat_terms(distribution)
    return next((terms for terms in (size * (size + 1) // 2, size, 1) if terms <= room), 0)


def _push_inside(point: Floats, inverse_hessian: Floats, box: Box) -> Floats:
    """Hold the coordinates that are out at their bounds, and let the others give way."""
    inside = point.clip(*box)
    held = inside != point
    for _ in range(4):
        coupling = inverse_hessian[held]
        forces = np.linalg.lstsq(coupling[:, held], (inside - point)[held])[0]
        moved = np.where(held, inside, point + forces.dot(coupling))
        inside = moved.clip(*box)
        if (inside == moved).all():
            break
        held |= inside != moved
    return inside

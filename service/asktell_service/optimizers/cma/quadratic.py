"""A linear or quadratic model of the loss, in the coordinates in which a Gaussian is round."""

from typing import NamedTuple

import numpy as np

from asktell_kernels import _quadratic as kernels
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Gaussian, Roots, to_normals, to_points
from asktell_service.optimizers.protocol import Floats

LARGEST_MODEL = 350  # coefficients: a fit then takes a few milliseconds
K = dict(ridge=1e-11, min=1.1)


class Basis(NamedTuple):
    """The functions that a model is a weighted sum of. Choices enter as one term per value."""

    distribution: Distribution
    gaussian: Gaussian
    roots: Roots
    curved: int  # how many second-order terms: none, one for all axes, one each, or all pairs

    def rows(self, points: Floats) -> Floats:
        normals = to_normals(self.gaussian, self.roots, self.distribution.numbers(points))
        return kernels.expand(normals, self.distribution.indicators(points), self.curved)

    def minimum(self, coefficients: Floats, radius: float) -> Floats:
        """The ordered coordinates of the lowest point within `radius` spreads of the mean."""
        size = self.gaussian.mean.size
        own = coefficients[1 + self.distribution.edges[-1] :]
        curvatures, axes = np.linalg.eigh(kernels.hessian(own[size:], size))
        step = axes.dot(kernels.bounded_step(curvatures, own[:size].dot(axes), radius))
        return to_points(self.gaussian, self.roots, step[None])[0].clip(*self.distribution.box)


def flat_terms(distribution: Distribution) -> int:
    return 1 + distribution.ordered.size + int(distribution.edges[-1])


def curved_terms(distribution: Distribution, affordable: float) -> int:
    """The second-order terms of the richest model with at most `affordable` coefficients."""
    size = distribution.ordered.size
    room = min(affordable, LARGEST_MODEL) - flat_terms(distribution)
    return next((terms for terms in (size * (size + 1) // 2, size, 1) if terms <= room), 0)


def solve(rows: Floats, targets: Floats) -> Floats:
    """Least squares. A touch of ridge settles the terms that the rows say nothing about."""
    gram = rows.T.dot(rows)
    diagonal = gram.reshape(-1)[:: len(gram) + 1]
    diagonal += K["ridge"] * (diagonal + gram[0, 0])
    return np.linalg.solve(gram, rows.T.dot(targets))

"""The search distribution over the ordered coordinates, and its update."""

from typing import NamedTuple

import numpy as np

from asktell_kernels.search import cma as kernels
from asktell_service.optimizers.cma.ranking import Selection
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import part

Box = tuple[Floats, Floats]  # the lowest and the highest coordinates

_NO_MATRIX = np.empty((0, 0))
_SMALLEST_EIGENVALUE = 1e-15


@part("cma.gaussian")
class Gaussian(NamedTuple):
    mean: Floats  # (n,)
    sigma: float
    scales: Floats  # (n,) the spread of a coordinate is sigma times its scale
    covariance: Floats  # (n, n) of the scaled coordinates; empty when diagonal
    paths: Floats  # (3, n)
    spread: float  # the widest of any coordinate
    age: int = 0  # updates so far
    drift: float = 0.0  # the learning rates summed since the roots were computed


@part("cma.roots")
class Roots(NamedTuple):
    """The symmetric square root of a recent covariance, and its inverse; empty when diagonal."""

    root: Floats = _NO_MATRIX
    inverse: Floats = _NO_MATRIX
    elongation: float = 1.0  # the longest axis over the shortest


def begin(
    mean: Floats, spreads: Floats, correlation: Floats | None, box: Box
) -> tuple[Gaussian, Roots]:
    """A Gaussian with no past; without a correlation it stays diagonal."""
    covariance = _NO_MATRIX if correlation is None else correlation
    gaussian = Gaussian(mean, 1.0, spreads, covariance, np.zeros((3, mean.size)), 1.0)
    # An identity is its own root, and to find that out by decomposing it can take a minute.
    is_plain = np.count_nonzero(covariance) == len(covariance)
    roots = Roots(covariance, covariance) if is_plain else decompose(covariance)
    return widen(gaussian, 1.0, box), roots


def to_points(gaussian: Gaussian, roots: Roots, normals: Floats) -> Floats:
    """Map rows of standard normal numbers to samples. May overwrite `normals`."""
    points = normals.dot(roots.root) if roots.root.size else normals
    kernels.place(points, gaussian.mean, gaussian.sigma, gaussian.scales)
    return points


def to_normals(gaussian: Gaussian, roots: Roots, points: Floats) -> Floats:
    """The inverse of `to_points`."""
    steps = kernels.steps_to(points, gaussian.mean, gaussian.sigma, gaussian.scales)
    return steps.dot(roots.inverse) if roots.root.size else steps


def update(
    gaussian: Gaussian, roots: Roots, points: Floats, selection: Selection, box: Box
) -> tuple[Gaussian, Roots]:
    """One generation of active CMA-ES. The roots are new only when they had gone stale."""
    mean, sigma, scales, covariance, paths, _, age, drift = gaussian
    weights, mass = selection.weights, selection.mass
    mean, scales, paths = mean.copy(), scales.copy(), paths.copy()
    steps = kernels.steps_to(points, mean, sigma, scales)
    normals = steps.dot(roots.inverse) if covariance.size else steps
    kernels.clip_steps(steps, normals, weights)
    sigma = kernels.adapt_mean(steps, normals, weights, mass, age, mean, sigma, scales, paths)
    if covariance.size:
        old, covariance = covariance, np.empty(covariance.shape)
        drift += kernels.adapt_covariance(steps, weights, mass, paths, scales, old, covariance)
    # Quick changes of scale would wreck strong correlations.
    rate = 1 / max(1.0, roots.elongation - 1)
    kernels.adapt_scales(normals, weights, mass, paths, roots.inverse, rate, scales)
    if drift > min(0.25, 2.5 / mean.size):
        kernels.normalize(covariance, scales)
        roots, drift = decompose(covariance), 0.0
    spread = kernels.confine(mean, sigma, scales, *box)
    return Gaussian(mean, sigma, scales, covariance, paths, spread, age + 1, drift), roots


def widen(gaussian: Gaussian, factor: float, box: Box) -> Gaussian:
    mean, scales = gaussian.mean.copy(), gaussian.scales * factor
    spread = kernels.confine(mean, gaussian.sigma, scales, *box)
    return gaussian._replace(mean=mean, scales=scales, spread=spread)


def decompose(covariance: Floats) -> Roots:
    values, vectors = np.linalg.eigh(covariance)
    lengths = np.sqrt(np.maximum(values, _SMALLEST_EIGENVALUE))
    root, inverse = (vectors * lengths).dot(vectors.T), (vectors / lengths).dot(vectors.T)
    return Roots(root, inverse, float(lengths[-1] / lengths[0]))

"""Losses whose least feasible value, 0, lies where several curved constraints meet."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from testbed.objectives import rotation


class Corner(NamedTuple):
    """Over [-5, 5] in each of `size` dimensions."""

    size: int
    loss: Callable[[np.ndarray], float]
    constraints: Callable[[np.ndarray], np.ndarray]


def _corner(seed, size, count, bowl, bend, units=1.0):
    """Convex parts with no slope at the optimum, around planes that meet its KKT conditions."""
    rng = np.random.default_rng([seed, size, count])
    optimum = rng.uniform(-3, 3, size)
    normals = rng.normal(size=(count, size)) + rng.normal(size=size)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    slope = -rng.uniform(1, 4, count) @ normals
    axes = np.array([rotation(size, rng) for _ in range(count + 1)])

    def loss(x):
        return float(slope @ (x - optimum) + bowl(axes[0] @ (x - optimum)))

    def constraints(x):
        return units * (normals @ (x - optimum) + bend(axes[1:] @ (x - optimum)))

    return Corner(size, loss, constraints)


def balls(seed):
    """A sphere, within four balls."""
    return _corner(seed, 8, 4, lambda z: z @ z, lambda z: np.square(z).sum(axis=1) / 8)


def walls(seed):
    """A quartic bowl, within three exponential walls whose units span a million."""
    stretch = np.logspace(0, 1, 6)

    def bend(z):
        return (np.exp(z / 2) - 1 - z / 2).sum(axis=1)

    def bowl(z):
        return np.sum((stretch * z) ** 2 / 4 + z**4)

    return _corner(seed, 6, 3, bowl, bend, np.array([1e-3, 1, 1e3]))


def cones(seed):
    """A loss and six constraints that are round near the optimum and straight far from it."""
    stretch = np.logspace(-0.5, 0.5, 12)

    def bend(z):
        return (np.sqrt(1 + np.square(stretch * z).sum(axis=1)) - 1) / 3

    return _corner(seed, 12, 6, lambda z: 5 * np.log(np.cosh(z)).sum(), bend)

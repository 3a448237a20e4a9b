"""Losses whose least feasible value, 0, lies where several curved constraints meet."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from testbed.objectives import rotation
from testbed.searches import Driver, Outcome, box


class Corner(NamedTuple):
    """Over [-5, 5] in each of `size` dimensions."""

    size: int
    loss: Callable[[np.ndarray], float]
    constraints: Callable[[np.ndarray], np.ndarray]

    def outcome(self, params):
        x = np.array(params["x"])
        return Outcome(self.loss(x), constraints=self.constraints(x).tolist())

    def trials(self, target, most, algorithm="auto", options=None, **fields):
        """How many a session takes to reach a feasible `target`; infinite if more than `most`."""
        driver = Driver(box(self.size), algorithm, options, **fields)
        driver.run(self.outcome, most, count=1, target=target)
        return len(driver.history) if driver.best <= target else np.inf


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


def valley(seed):
    """A loss with a condition number of 1,000, within five ellipsoids that steepen far out."""
    stretch, squeeze = np.logspace(-0.75, 0.75, 10), np.logspace(-0.3, 0.3, 10)

    def bend(z):
        squares = np.square(squeeze * z).sum(axis=1) / 10
        return squares + squares**2

    return _corner(seed, 10, 5, lambda z: np.square(stretch * z).sum(), bend)

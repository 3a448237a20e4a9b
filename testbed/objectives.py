"""Losses with a known minimum of 0, placed at random by a seed."""

import numpy as np

from testbed.searches import box
from testbed.seeds import generator, shifted


def rotation(size, rng):
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def ellipsoid(seed, size=10):
    """Rotated, with a condition number of 10⁶ and its minimum within [-3, 3]."""
    rng = generator(seed)
    optimum, axes = rng.uniform(-3, 3, size), rotation(size, rng) * np.logspace(0, 3, size)
    return lambda x: float(np.square((x - optimum).dot(axes)).sum())


def rosenbrock(seed, size=10):
    optimum = generator(seed).uniform(-2, 2, size)
    return lambda x: _valley(x - optimum)


def _valley(gaps):
    y = gaps + 1
    return float(np.sum(100 * (y[1:] - y[:-1] ** 2) ** 2 + gaps[:-1] ** 2))


class Mixed:
    """Floats in [-5, 5], integers in [-10, 10], and choices of five values."""

    FLOAT_BOUND, INT_BOUND, VALUES = 5, 10, 5
    # How many floats, integers and choices each kind of problem has.
    KINDS = (
        ("sphere", 4, 4, 4),
        ("ellipsoid", 5, 5, 3),
        ("valley", 4, 3, 5),
        ("coupled", 4, 2, 4),
        ("rugged", 3, 3, 3),
        ("discrete", 1, 8, 8),
    )

    def __init__(self, kind, seed):
        self.floats, self.ints, self.choices = next(k[1:] for k in self.KINDS if k[0] == kind)
        rng = np.random.default_rng([shifted(seed), self.floats, self.ints])
        self._x, self._z = rng.uniform(-3, 3, self.floats), rng.integers(-7, 8, self.ints)
        self._c = rng.integers(self.VALUES, size=self.choices)
        self._axes = rotation(self.floats + self.ints, rng)
        self._shifts = rng.normal(size=(self.choices, self.VALUES, self.floats)) / 2
        self._loss = getattr(self, f"_{kind}")

    @property
    def space(self):
        whole = {"type": "int", "low": -self.INT_BOUND, "high": self.INT_BOUND}
        choice = {"type": "choice", "values": list(range(self.VALUES))}
        return (
            box(self.floats, -self.FLOAT_BOUND, self.FLOAT_BOUND)
            | {f"z{i}": whole for i in range(self.ints)}
            | {f"c{i}": choice for i in range(self.choices)}
        )

    def __call__(self, params):
        z = [params[f"z{i}"] for i in range(self.ints)]
        return self.loss(params["x"], z, [params[f"c{i}"] for i in range(self.choices)])

    def loss(self, x, z, c):
        return float(self._loss(x - self._x, z - self._z, (c - self._c) % self.VALUES))

    # Each takes the differences from the optimum.

    def _sphere(self, x, z, c):
        return x @ x + z @ z + np.count_nonzero(c)

    def _ellipsoid(self, x, z, c):
        """Floats and integers are rotated into each other; the condition number is 100."""
        y = self._axes @ np.concatenate([x, z / 2])
        return np.logspace(0, 2, y.size) @ y**2 + 3 * np.count_nonzero(c)

    def _valley(self, x, z, c):
        """A choice counts only once those before it are right."""
        return _valley(x / 2) + z @ z + np.count_nonzero(c.cumsum())

    def _coupled(self, x, z, c):
        """A wrong choice also moves the floats' optimum."""
        x = x - self._shifts[np.arange(c.size), c][c > 0].sum(axis=0)
        return x @ x + z @ z + np.count_nonzero(c)

    def _rugged(self, x, z, c):
        return np.sum(x**2 + 2 * (1 - np.cos(2 * np.pi * x))) + abs(z).sum() + c.sum() / 2

    def _discrete(self, x, z, c):
        return x @ x + np.logspace(-1, 1, z.size) @ z**2 + np.logspace(0, 1, c.size) @ (c > 0)

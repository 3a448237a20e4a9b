"""Simulated game engines whose true strength, in Elo, is known for every setting."""

import numpy as np

from testbed.objectives import rotation

LOW, HIGH = 0, 400
_UNIT = (HIGH - LOW) / 5
_DRAWS = 0.35  # between equal sides
_VALUES = 4  # of a choice

# What one parameter loses at a distance z from its best value; 1 at |z| = 1, or near it.
_PROFILES = {
    "cone": lambda z: 1.6 * (np.sqrt(z * z + 0.25) - 0.5),
    "bell": lambda z: 2.5 * (1 - np.exp(-z * z / 2)),
    "skewed": lambda z: 4 * (np.exp(0.7 * z) - 0.7 * z - 1),
    "asymmetric": lambda z: np.where(z < 0, 1.6, 0.4) * z * z,
    "flat-topped": lambda z: 2 * np.maximum(np.abs(z) - 0.3, 0) ** 2,
}
TUNED_ON = ("bowl", "uneven", "cone", "bell", "skewed", "coupled", "sharp")
HELD_OUT = ("rotated", "asymmetric", "flat-topped", "mostly irrelevant", "integers", "choices")
FIRST_SEED = 1000  # of the engines that benchmarks report on; the defaults were tuned on lower ones


def expected_score(elo):
    return 1 / (1 + 10 ** (-np.clip(elo, -4000, 4000) / 400))


def play(elo, games, rng):
    """(n, 3) wins, draws and losses of sides that are `elo` stronger than their opponents."""
    score = expected_score(np.atleast_1d(elo))
    draws = 4 * _DRAWS * score * (1 - score) * np.minimum(1, 2 * np.sqrt(score * (1 - score)))
    return rng.multinomial(games, np.stack([score - draws / 2, draws, 1 - score - draws / 2], -1))


class Engine:
    """`size` parameters in [0, 400], whose start is `gap` Elo short of the best.

    A fifth of the range away from its best value, a typical parameter loses 8 to 40 Elo.
    """

    def __init__(self, shape, seed, size=10, gap=60.0):
        rng = np.random.default_rng([seed, size, *shape.encode()])
        self.shape, self.gap = shape, gap
        self.choices = size // 3 if shape == "choices" else 0
        self.numbers = count = size - self.choices
        unevenness = {"uneven": 1.5, "rotated": 1.0}.get(shape, 0.6)
        typical = np.exp(rng.uniform(np.log(8), np.log(40))) * min(1, 10 / size) ** 0.5
        self._weights = typical * np.exp(unevenness * rng.normal(size=count))
        if shape == "sharp":  # ranges that are five times too wide
            self._weights *= 25
        if shape == "mostly irrelevant":
            self._weights *= 3 * (rng.permutation(count) < max(1, count // 4))
        self._axes = np.diag(rng.choice([-1.0, 1.0], count))
        if shape == "rotated":
            self._axes = rotation(count, rng)
        if shape == "coupled":
            self._axes += 0.5 * np.roll(self._axes, 1, axis=1)
        self._steps = rng.choice([1, 10, 25, 40], count) if shape == "integers" else None
        self._best = self._on_steps(rng.uniform(120, 280, count))
        self._costs = rng.uniform(0.5, 2, (self.choices, _VALUES)) * typical
        right = rng.integers(_VALUES, size=self.choices)
        self._costs[np.arange(self.choices), right] = 0
        self.start = np.concatenate([self._best, right])
        self._spoil(rng)
        self.gap = -self._strength(self.start[None])[0]

    @property
    def space(self):
        space = {}
        for i, start in enumerate(self.start.tolist()):
            spec = {"type": "float", "low": LOW, "high": HIGH, "start": start}
            if i >= self.numbers:
                spec = {"type": "choice", "values": list(range(_VALUES)), "start": int(start)}
            elif self._steps is not None:
                spec |= {"type": "int", "step": int(self._steps[i]), "start": int(start)}
            space[f"p{i:03}"] = spec
        return space

    def elo(self, values):
        """The gain over the start, for rows of values in the order of the names."""
        return self._strength(np.atleast_2d(values)) + self.gap

    def elo_of(self, params):
        return float(self.elo(np.array([params[name] for name in sorted(params)], float))[0])

    def _strength(self, values):
        z = (self._on_steps(values[:, : self.numbers]) - self._best) / _UNIT @ self._axes
        picked = np.rint(values[:, self.numbers :]).astype(int)
        costs = self._costs[np.arange(self.choices), picked].sum(axis=1)
        return -_PROFILES.get(self.shape, np.square)(z) @ self._weights - costs

    def _on_steps(self, numbers):
        return numbers if self._steps is None else np.rint(numbers / self._steps) * self._steps

    def _spoil(self, rng):
        """Make one choice wrong if the gap has room for it, and move the numbers for the rest."""
        if self.choices and self._costs[0].max() < 0.7 * self.gap:
            self.start[self.numbers] = self._costs[0].argmax()
        lengths = np.linspace(0, 600, 6001)[:, None]
        moved = np.tile(self.start, (len(lengths), 1))
        numbers = self._best + lengths * rng.normal(size=self.numbers)
        moved[:, : self.numbers] = self._on_steps(numbers.clip(LOW + 20, HIGH - 20))
        self.start = moved[np.abs(self._strength(moved) + self.gap).argmin()]

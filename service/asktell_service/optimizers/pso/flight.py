"""One particle: where it is born, what it remembers and how it moves."""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels import random_normal, random_uniform
from asktell_kernels.search.pso import pso_move, stop_at_bounds
from asktell_service.optimizers.protocol import Domain, Floats
from asktell_service.optimizers.pso.options import Settings
from asktell_service.optimizers.state import part

_FAR = 1e100
# How many of a particle's stepped and unordered coordinates jump in one move, on average. A swarm
# that agrees on such a value would otherwise never try another.
_JUMPS = 0.25

# Lower is better: the violation, then the loss. A failure is infinite in both.
Rank = tuple[float, float]
UNRANKED: Rank = (math.inf, math.inf)


@part("pso.particle")
class Particle(NamedTuple):
    position: Floats
    velocity: Floats
    best: Floats
    violation: float = math.inf  # this and the loss are those of `best`
    loss: float = math.inf
    moves: int = 0
    visits: int = 0  # returns to `best` under noise; `loss` is then their mean

    @property
    def rank(self) -> Rank:
        return self.violation, self.loss

    def revisited(self, rank: Rank) -> "Particle":
        """Rank `best` by its later results alone: the first was picked for being lucky."""
        if rank == UNRANKED:
            return self._replace(violation=math.inf, loss=math.inf, visits=0)
        share = 1 / (self.visits + 1)
        violation, loss = (
            (1 - share) * old + share * new for old, new in zip(self.rank, rank, strict=True)
        )
        return self._replace(violation=violation, loss=loss, visits=self.visits + 1)


class Flight:
    def __init__(self, settings: Settings, domain: Domain, noisy: bool) -> None:
        self._noisy = noisy
        self._gains = (settings.momentum, settings.local_gain, settings.global_gain)
        self._domain = domain
        self._low, self._high = np.maximum(domain.low, -_FAR), np.minimum(domain.high, _FAR)
        self._unordered = np.flatnonzero(domain.categories)
        self._stepped = np.flatnonzero(domain.steps(domain.start))
        self._discrete = len(self._unordered) + len(self._stepped)

    def born(self, centre: Floats, spread: Floats, seed: int) -> Particle:
        noise = random_normal(2 * len(centre), seed).reshape(2, -1)
        position = self._domain.snap((centre + spread * noise[0])[None])[0]
        j = self._unordered
        doubt, value = random_uniform(2 * len(j), seed).reshape(2, -1)
        position[j] = np.where(doubt < spread[j], self._any_value(value), centre[j])
        return Particle(position, 0.5 * spread * noise[1], position)

    def moved(self, particle: Particle, swarm_best: Floats, probe: float, seed: int) -> Particle:
        """`probe` is the spread of a random step on top, for the particle that has no pull."""
        x, v = particle.position.copy(), particle.velocity.copy()
        own_best = swarm_best if particle.rank == UNRANKED else particle.best
        u = random_uniform((4 if self._discrete else 2) * len(x), seed).reshape(-1, len(x))
        pso_move(x, v, own_best, swarm_best, u, *self._gains)
        if probe:
            x += probe * random_normal(len(x), seed).astype(np.float64)
        if self._discrete:
            self._jump(x, own_best, swarm_best, u)
        if self._noisy:  # particles that stop on a bound pile up there, where one is soon lucky
            out = (x < self._low) | (x > self._high)
            x[out], v[out] = self._domain.snap(x[None])[0, out], -v[out]
        stop_at_bounds(x, v, self._low, self._high)
        return particle._replace(position=x, velocity=v, moves=particle.moves + 1)

    def distance(self, position: Floats, other: Floats) -> float:
        """The root mean square gap over the coordinates that have an order."""
        gap = position - other
        gap[self._unordered] = 0
        return math.sqrt(gap @ gap / len(gap))

    def _jump(self, x: Floats, own_best: Floats, swarm_best: Floats, u: np.ndarray) -> None:
        """An unordered value cannot be approached: it is copied from the best that pulls more."""
        jumps = u[2] < _JUMPS / self._discrete
        j = self._unordered
        copied = np.where(
            self._gains[1] * u[0, j] > self._gains[2] * u[1, j], own_best[j], swarm_best[j]
        )
        x[j] = np.where(jumps[j], self._any_value(u[3, j]), copied)
        j = self._stepped[jumps[self._stepped]]
        if j.size:
            x[j] += np.where(u[3, j] < 0.5, -1, 1) * self._domain.steps(x)[j]

    def _any_value(self, shares: np.ndarray) -> Floats:
        return np.floor(shares * self._domain.categories[self._unordered])

"""Where trials go: around a centre, as far out as the noise asks and the model allows."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from asktell_kernels import random_uniform
from asktell_service.models.inputs import Inputs
from asktell_service.models.surface import USUAL_SKEW, Surface, Terms
from asktell_service.optimizers.protocol import Domain, Floats
from asktell_service.optimizers.state import part

_SPREADS = 5  # first spreads in one unit of `Inputs`
_DROP = 2.0
_MOST_DROP = 0.28  # of all numbers together, in standard deviations of one observation
_MOST_IN_SELF_PLAY = 0.17  # times the root of the count of numbers: it costs both sides alike
_WIDEST = 0.8
# Some trials go further out, which tells a lopsided peak from a slope: how far, and their odds.
_FURTHER, _FAR_ODDS = 1.7, 0.33
_STEP = 0.5  # the longest move of the centre at one fit, in widths
# Against a fixed opponent: the share of trials near the centre, and of numbers moved in each kind.
_NEAR, _MOVED_NEAR, _MOVED_FAR = 0.15, 0.1, 0.7
_MOVED = _NEAR * _MOVED_NEAR + (1 - _NEAR) * _MOVED_FAR
# In self-play: how lopsided a pair is, and the share of numbers that lean to the same side.
_LEAN, _LEANING_ALIKE = 0.14, 0.65
_DESCENTS, _LENGTHS = 6, np.geomspace(0.02, 2, 24)[:, None]  # of the search within the rules
_MOST_CHANGES = 3.0  # choices that differ from the centre's in one trial, on average
_LEAST_CHANCE = 0.02
_TO_LEAVE_HOME = 0.7  # standard deviations by which a choice's value must beat home's


@part("surface.design")
class Design(NamedTuple):
    """Numbers are in first spreads, and linear in the value or its logarithm."""

    centre: Floats  # (size,) for an unordered coordinate, an index
    widths: Floats  # the root mean square distance of each number from the centre, in usual trials
    shares: Floats  # of each choice's values, end to end
    wide: float  # the share of the trials that go further out


class Planner:
    def __init__(self, domain: Domain, terms: Terms, self_play: bool) -> None:
        self._domain, self._terms, self._self_play = domain, terms, self_play
        self._inputs = Inputs(domain)
        self._units = np.where(self._inputs.unordered, 1.0, _SPREADS)
        self._low = _SPREADS * self._inputs.low[terms.numbers]
        self._high = _SPREADS * self._inputs.high[terms.numbers]

    def positions(self, points: Floats) -> Floats:
        return self._inputs.of(points) * self._units

    def points(self, positions: Floats) -> Floats:
        return self._inputs.points(positions / self._units)

    def plan(self, surface: Surface, home: Floats, centre: Floats, observations: float) -> Design:
        """Move the centre towards the surface's minimum, and size the trials around it."""
        numbers, moved = self._terms.numbers, centre.copy()
        widths = self.widths(surface, observations)
        step = surface.newton_step(self._terms, centre[numbers] - home[numbers])
        moved[numbers] += step.clip(-_STEP * widths, _STEP * widths)
        moved[numbers] = moved[numbers].clip(self._low, self._high)
        if (tied := self._domain.tied).any():
            moved[tied] = self._within_rules(surface, centre, step, widths)[tied]
        surface = self.with_dependants(surface, home, moved)
        moved[self._terms.choices] = self._best_values(surface, home)
        odds = _FAR_ODDS * USUAL_SKEW / surface.skew
        return Design(moved, widths, self._shares(surface, moved), odds / (1 + odds))

    def with_dependants(self, surface: Surface, home: Floats, centre: Floats) -> Surface:
        """With each value's effect including the parameters that it makes exist, at the centre."""
        terms, sizes = self._terms, np.diff(self._terms.edges)
        values, owners = np.arange(terms.edges[-1]), np.repeat(np.arange(sizes.size), sizes)
        variants = np.tile(centre, (values.size, 1))
        variants[values, terms.choices[owners]] = values - terms.edges[owners]
        if not values.size or self._domain.present(points := self.points(variants)).all():
            return surface
        variants, coefficients = self.positions(points), surface.coefficients.copy()
        own = coefficients[terms.effects][terms.taken(variants)[values, owners]]
        losses = terms.rows(variants, home, centre) @ surface.coefficients
        coefficients[terms.effects] += losses - own
        return surface._replace(coefficients=coefficients)

    def draw(self, design: Design, seed: int, count: int) -> Floats:
        """The points of `count` trials, as a `Batch` holds them."""
        size, numbers = self._domain.size, self._terms.numbers
        dice = random_uniform(count * (3 * size + 2), seed).astype(np.float64).reshape(count, -1)
        kind, reach = dice[:, -1:], np.where(dice[:, -2:-1] < design.wide, _FURTHER, 1.0)
        signs, extents, rounding = dice[:, :-2].reshape(count, 3, size).transpose(1, 0, 2)
        steps = np.where(signs[:, numbers] < 0.5, reach, -reach) * design.widths
        values = self._values(design, extents[:, self._terms.choices])
        if not self._self_play:
            # Trials near the centre show how far below it the others lie: the curvature.
            moved = extents[:, numbers] < np.where(kind < _NEAR, _MOVED_NEAR, _MOVED_FAR)
            return self._around(design, steps * moved / math.sqrt(_MOVED), values, rounding)
        # Mirrored sides would show the slopes alone. Lopsided ones also show the curvature.
        lean = np.where((extents[:, numbers] < _LEANING_ALIKE) == (kind < 0.5), _LEAN, -_LEAN)
        lean /= reach**2
        ours, usual = signs[:, self._terms.choices] < 0.5, design.centre[self._terms.choices]
        sides = (
            self._around(design, steps * (lean + 1), np.where(ours, values, usual), rounding),
            self._around(design, steps * (lean - 1), np.where(ours, usual, values), 1 - rounding),
        )
        return np.hstack(sides)

    def leads(self, surface: Surface, centre: Floats) -> Floats:
        """By how many standard deviations each value of each choice beats the centre's."""
        terms, covariance = self._terms, surface.effect_covariance
        effects, doubts = surface.coefficients[terms.effects], covariance.diagonal()
        usual = np.repeat(terms.taken(centre), np.diff(terms.edges))
        variances = doubts + doubts[usual] - 2 * covariance[np.arange(usual.size), usual]
        return (effects[usual] - effects) / np.sqrt(np.maximum(variances, 1e-18))

    def widths(self, surface: Surface, observations: float) -> Floats:
        """Each number is moved until it loses the same amount, the drop.

        A larger drop cuts the noise in the slopes, and adds the bias of a loss that is no
        quadratic. The two balance when it falls with the cube root of the observations.
        """
        size = max(surface.curvatures.size, 1)
        level = math.exp(np.log(surface.curvatures).sum() / size)
        signal = observations * (4 if self._self_play else 1)  # both sides move, and apart
        drop = _DROP * (surface.noise * level / signal) ** (1 / 3)
        drop *= math.sqrt(USUAL_SKEW / surface.skew)
        most = _MOST_IN_SELF_PLAY * math.sqrt(size) if self._self_play else _MOST_DROP
        return np.minimum(np.sqrt(min(drop, most / size) / surface.curvatures), _WIDEST)

    def _within_rules(
        self, surface: Surface, centre: Floats, step: Floats, widths: Floats
    ) -> Floats:
        """The allowed point near `centre` that loses least against the end of the Newton `step`.

        The nearest allowed one would give way as much in a steep direction as in a flat one.
        """
        numbers, rng = self._terms.numbers, np.random.default_rng(0)
        weights, aim = surface.curvatures * self._domain.tied[numbers], centre[numbers] + step
        best = self.positions(self.points(centre[None]))[0]
        origin, strides = best[numbers], self._strides(best)[numbers]
        reach = np.maximum(_STEP * widths, 1.5 * strides)
        for _ in range(_DESCENTS):
            downhill = weights * (aim - best[numbers])
            downhill /= max(float(np.abs(downhill / reach).max()), 1e-300)
            tries = np.tile(best, (len(_LENGTHS), 1))
            dither = rng.normal(size=(len(tries), numbers.size)) * (_LENGTHS * reach + strides) / 2
            tries[:, numbers] += _LENGTHS * downhill + dither * (rng.random((len(tries), 1)) < 0.7)
            tries = np.vstack([best, self.positions(self.points(tries))])
            is_near = (np.abs(tries[:, numbers] - origin) <= reach).all(axis=1)
            best = tries[
                np.where(is_near, (tries[:, numbers] - aim) ** 2 @ weights, np.inf).argmin()
            ]
        return best

    def _strides(self, centre: Floats) -> Floats:
        return _SPREADS * self._domain.steps(self.points(centre[None])[0]) / self._inputs.units

    def _best_values(self, surface: Surface, home: Floats) -> list[int]:
        effects = surface.coefficients[self._terms.effects]
        allowed = self.leads(surface, home) > _TO_LEAVE_HOME
        allowed[self._terms.taken(home)] = True
        return [int(own.argmin()) for own in self._each_choice(np.where(allowed, effects, np.inf))]

    def _shares(self, surface: Surface, centre: Floats) -> Floats:
        """Another value is tried for as long as it may be better, and never given up."""
        terms, usual = self._terms, self._terms.taken(centre)
        sizes = np.diff(terms.edges)
        chances = np.array([NormalDist().cdf(z / 2) for z in self.leads(surface, centre).tolist()])
        chances = np.maximum(chances, _LEAST_CHANCE) / np.repeat(sizes - 1, sizes)
        chances[usual] = 0
        chances *= 2 if self._self_play else 1
        chances /= max(1.0, chances.sum() / _MOST_CHANGES)
        chances[usual] = (1 - np.add.reduceat(chances, terms.edges[:-1])).clip(0)
        return chances

    def _values(self, design: Design, dice: Floats) -> Floats:
        values = np.empty(dice.shape)
        for column, shares in enumerate(self._each_choice(design.shares)):
            values[:, column] = shares.cumsum()[:-1].searchsorted(dice[:, column] * shares.sum())
        return values

    def _each_choice(self, by_value: Floats) -> list[Floats]:
        return np.split(by_value, self._terms.edges[1:])[:-1] if by_value.size else []

    def _around(self, design: Design, steps: Floats, values: Floats, rounding: Floats) -> Floats:
        """Rounding at random lets a number with coarse steps try its neighbours."""
        numbers, positions = self._terms.numbers, np.empty(rounding.shape)
        inset = design.widths / 2
        middle = design.centre[numbers].clip(self._low + inset, self._high - inset)
        positions[:, numbers], positions[:, self._terms.choices] = middle + steps, values
        dither = self._strides(design.centre) * (rounding - 0.5)
        return self._domain.snap(self.points(positions + dither))

"""Means of repeated runs, with intervals that hold for few runs and for few-valued results."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.scores import Floats

_LARGEST = float(np.finfo(np.float64).max)
_DISCRETE = 0.6  # results are discrete if at most this share of them are distinct
_FEW_VALUES = 5  # results with no more values than this are taken to have shown their range


class Estimate(NamedTuple):
    """A mean and the ends of its confidence interval."""

    mean: float
    low: float
    high: float

    def __neg__(self) -> "Estimate":
        return Estimate(0.0 - self.mean, 0.0 - self.high, 0.0 - self.low)

    def minus(self, other: "Estimate") -> "Estimate":
        """For independent estimates: distances to the ends add in squares (Newcombe 1998)."""
        gap = min(max(self.mean - other.mean, -_LARGEST), _LARGEST)
        below = math.hypot(self.mean - self.low, other.high - other.mean)
        above = math.hypot(self.high - self.mean, other.mean - other.low)
        return finite(gap, gap - below, gap + above)


class Tally(NamedTuple):
    """Running statistics of one quantity. A sample is the mean of `weight` observations."""

    samples: float = 0
    weight: float = 0.0
    mean: float = 0.0
    spread: float = 0.0  # the weighted root mean square distance from the mean
    least: float = math.inf
    most: float = -math.inf

    @classmethod
    def of(cls, value: float, weight: float = 1.0, samples: float = 1) -> "Tally":
        return cls(samples, weight, value, 0.0, value, value)

    def merged(self, other: "Tally") -> "Tally":
        """The statistics of both together. Halves keep the largest floats from overflowing."""
        if not (self.samples and other.samples):
            return self if self.samples else other
        share = other.weight / (self.weight + other.weight)
        half_gap, ours, theirs = other.mean / 2 - self.mean / 2, (1 - share) ** 0.5, share**0.5
        return Tally(
            self.samples + other.samples,
            self.weight + other.weight,
            2 * (self.mean / 2 + share * half_gap),
            math.hypot(ours * self.spread, theirs * other.spread, 2 * ours * theirs * half_gap),
            min(self.least, other.least),
            max(self.most, other.most),
        )

    def is_clearly_below(self, other: "Tally", alpha: float = 0.05) -> bool:
        """Whether the means differ by more than their pooled noise explains."""
        if min(self.samples, other.samples) < 2:
            return False
        noise = math.hypot(self.spread * self.samples**0.5, other.spread * other.samples**0.5)
        freedom = self.samples + other.samples - 2
        error = noise * math.sqrt((1 / self.samples + 1 / other.samples) / freedom)
        return other.mean - self.mean > t_quantile(alpha, freedom) * error


def estimate(tally: Tally, seen: Floats, alpha: float) -> Estimate:
    """Student's t interval for two or more samples, which misses with the chance `alpha`.

    `seen` holds results of other parameters, which show whether outcomes are discrete. Five wins
    in a row have no variance, and do not rule out a loss. So discrete samples are padded with
    observations of the next outcome on either side.
    """
    outcomes = np.unique(seen).tolist()
    if len(outcomes) > max(2, _DISCRETE * len(seen)):
        return padded_estimate(tally, (), alpha)
    below = max((each for each in outcomes if each < tally.least), default=tally.least)
    above = min((each for each in outcomes if each > tally.most), default=tally.most)
    mean, low, high = padded_estimate(tally, (below, above), alpha)
    if len(outcomes) <= _FEW_VALUES:
        low, high = max(low, min([below, *outcomes])), min(high, max([above, *outcomes]))
    else:  # among many outcomes the pads lie close by, and must not pass for more samples
        plain = padded_estimate(tally, (), alpha)
        low, high = min(low, plain.low), max(high, plain.high)
    return Estimate(mean, low, high)


def padded_estimate(tally: Tally, pads: Sequence[float], alpha: float) -> Estimate:
    """With z²/2 more observations of each pad, as in Agresti and Coull's interval (1998)."""
    padded, copies = tally, normal_quantile(alpha) ** 2 / 2
    for pad in pads:
        padded = padded.merged(Tally.of(pad, copies, copies))
    freedom = padded.samples - 1
    half = t_quantile(alpha, freedom) * (padded.spread / math.sqrt(freedom))
    low, high = min(tally.mean, padded.mean - half), max(tally.mean, padded.mean + half)
    return finite(tally.mean, low, high)


def at_any_time(alpha: float, count: int, planned: int) -> float:
    """The level for one look after `count` samples, so that all looks together err at `alpha`.

    This is Robbins' normal mixture boundary (Howard et al., arXiv 1810.08240), narrowest near
    `planned` samples.
    """
    ratio = 8 * count / planned
    z = math.sqrt((1 + 1 / ratio) * (math.log1p(ratio) - 2 * math.log(alpha)))
    return max(math.erfc(z / math.sqrt(2)), 1e-15)


def normal_quantile(alpha: float) -> float:
    """The point that a standard normal number passes, in either direction, with this chance."""
    return -NormalDist().inv_cdf(alpha / 2)


def t_quantile(alpha: float, freedom: float) -> float:
    """As `normal_quantile`, for Student's t. Exact below 3 degrees; then Fisher's series."""
    if freedom < 2:
        return 1 / math.tan(math.pi * alpha / 2)
    if freedom < 3:
        return (1 - alpha) * math.sqrt(2 / (alpha * (2 - alpha)))
    z = normal_quantile(alpha)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def finite(*numbers: float) -> Estimate:
    return Estimate._make(min(max(number, -_LARGEST), _LARGEST) for number in numbers)

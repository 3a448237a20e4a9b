"""Student's t, for the few samples that a finalist gets."""

import math

import numpy as np

from asktell_service.optimizers.protocol import Floats

_FIRST_QUANTILES = (12.706, 4.303, 3.182, 2.776)
_Z = 1.959964


def t_quantile(freedom: int) -> float:
    """The 97.5% point: a table, then Fisher's series in 1 / freedom."""
    if freedom <= len(_FIRST_QUANTILES):
        return _FIRST_QUANTILES[freedom - 1]
    first = (_Z**3 + _Z) / 4
    second = (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96
    third = (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384
    return _Z + first / freedom + second / freedom**2 + third / freedom**3


def mean_and_interval(samples: Floats) -> tuple[float, tuple[float, float]]:
    """The mean of two or more finite samples and its 95% interval, all finite too."""
    unit = _unit(samples)
    scaled = samples / unit
    mean = float(scaled.mean())
    half = t_quantile(len(samples) - 1) * float(scaled.std(ddof=1)) / math.sqrt(len(samples))
    largest = float(np.finfo(np.float64).max)
    return mean * unit, (max((mean - half) * unit, -largest), min((mean + half) * unit, largest))


def clearly_lower(first: Floats, second: Floats) -> bool:
    """Whether the first mean is below the second by more than noise explains."""
    if min(len(first), len(second)) < 2:
        return False
    unit = _unit(np.concatenate([first, second]))
    a, b = first / unit, second / unit
    freedom = len(a) + len(b) - 2
    variance = (len(a) * a.var() + len(b) * b.var()) / freedom
    error = math.sqrt(variance * (1 / len(a) + 1 / len(b)))
    return bool(b.mean() - a.mean() > t_quantile(freedom) * error)


def _unit(samples: Floats) -> float:
    """A power of two that brings the samples near 1, so that their squares do not overflow."""
    return math.ldexp(1.0, math.frexp(float(np.abs(samples).max()))[1] - 1)

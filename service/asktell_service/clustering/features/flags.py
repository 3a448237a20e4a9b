"""Scaling flags: columns of two values, and counts that are nearly always the same.

Standardized, the rarer of two values would weigh the more the rarer it is, and any flag would be
the cleanest split in the table. So a step of 1 stays 1, as between the categories of a text column.
Flags that go together are evidence of groups, and weigh as if their values were equally common.
"""

import numpy as np

_USUAL_SHARE = 0.9
_LEAST_CORRELATION = 0.35
_CHANCE = 3  # standard errors of a correlation
_BLOCK = 256  # columns, so that the correlations of thousands need little memory


def flag_scales(samples: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """For (columns, rows) with gaps, the least scale of each column; 0 if it is no flag."""
    there = np.isfinite(samples)
    low, high = samples == lows[:, None], samples == highs[:, None]
    pairs = (low | high | ~there).all(axis=1) & there.any(axis=1) & (lows < highs)
    alone = highs - lows == 1
    alone[pairs] &= ~_go_together(high[pairs])
    scales = np.where(pairs, np.where(alone, 1.0, (highs - lows) / 2), 0.0)
    for i in np.flatnonzero(~pairs):
        scales[i] = _is_rare_count(samples[i, there[i]])
    return scales


def _is_rare_count(values: np.ndarray) -> bool:
    if not len(values) or (np.floor(values) < values).any():
        return False
    return bool((values == np.median(values)).mean() >= _USUAL_SHARE)


def _go_together(flags: np.ndarray) -> np.ndarray:
    """Which correlate with another. Two that are never both set may be one column's categories."""
    ones, rows = flags.astype(np.float32), max(flags.shape[1], 1)
    shares = ones.sum(axis=1) / rows
    stds = np.sqrt(shares * (1 - shares))
    least = max(_LEAST_CORRELATION, _CHANCE / rows**0.5)
    found = np.zeros(len(flags), bool)
    for first in range(0, len(flags), _BLOCK):
        block = slice(first, first + _BLOCK)
        both = ones[block] @ ones.T / rows
        covariances = both - np.outer(shares[block], shares)
        linked = (both > 0) & (np.abs(covariances) > least * np.outer(stds[block], stds))
        np.fill_diagonal(linked[:, block], False)
        found[block] = linked.any(axis=1)
    return found

"""Monotone maps of the losses, among which the likelihood chooses (Snelson et al. 2004).

One amplitude cannot describe both a steep wall and the floor beside it, but often can in logs. The
square of a cone is a quadratic.
"""

import numpy as np

from asktell_service.models.covariance import Mask
from asktell_service.optimizers.protocol import Floats

# Box-Cox powers and offsets, for gaps above the best in units of the median gap. The first map
# changes nothing. Those after the third would magnify the noise in the best results.
_MAPS = np.array(
    [
        (1, 1),
        (0, 3),
        (0, 1),
        (0, 0.3),
        (0, 0.1),
        (0, 0.02),
        (0.5, 0.3),
        (0.5, 0.02),
        (2, 1),
        (2, 0.1),
    ]
)
_GENTLE = 3
_LARGEST_GAP = 1e30
_JUMP = 100.0


def warp(losses: Floats, noisy: bool) -> tuple[Floats, Floats]:
    """Finite losses under each map, (n, maps), and the log of each map's Jacobian."""
    powers, offsets = _MAPS[: _GENTLE if noisy else None].T
    gaps = losses / 2 - losses.min() / 2
    positive = np.sort(gaps[gaps > 0])
    unit = positive[positive.size // 2] if positive.size else 1.0
    with np.errstate(over="ignore"):
        logs = np.log1p(np.minimum(gaps / unit, _LARGEST_GAP)[:, None] / offsets)
    warped = np.where(powers > 0, np.expm1(powers * logs) / np.where(powers > 0, powers, 1), logs)
    return warped * offsets, (powers - 1) * logs.sum(axis=0)


def penalties(losses: Floats) -> Mask:
    """Which finite losses lie so far above the rest that they only say that a trial went wrong.

    Those above the last hundredfold jump, if they are few or all alike.
    """
    gaps = losses / 2 - losses.min() / 2
    ordered = np.sort(gaps)
    jumps = np.flatnonzero((ordered[1:] / _JUMP > ordered[:-1]) & (ordered[:-1] > 0))
    if jumps.size:
        above = ordered[jumps[-1] + 1 :]
        if above.size <= losses.size // 4 or (above.size > 1 and above[0] > 0.99 * above[-1]):
            return gaps >= above[0]
    return np.zeros(losses.size, bool)

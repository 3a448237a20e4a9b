"""The mean of the recent trials, for a search that noise has brought to a standstill.

Its own centre then walks at random, and a wide distribution that is folded at a bound does best
with its centre on that bound. The trials themselves still lie around the optimum (Polyak and
Juditsky 1992).
"""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Domain, Floats, Problem, Results
from asktell_service.optimizers.scores import feasible_losses
from asktell_service.optimizers.state import State, part

_MOST_COORDINATES = 200
_LEAST_BLOCK, _BLOCK_SHARE = 50, 0.25  # of the results so far
_STANDSTILL = 0.25  # the largest change of the mean loss between blocks, in its standard deviations
_SLOPED = 3.0  # standard errors of a correlation


@part("averaging")
class _Blocks(NamedTuple):
    """Sums over three runs of feasible results: two full blocks, and the one that is filling."""

    sums: Floats  # (3, 6, size) of 1, x, y, x², y² and xy, for each coordinate x and the loss y
    origin: float  # subtracted from the losses
    results: int = 0


class Averaging:
    def __init__(self, domain: Domain, problem: Problem) -> None:
        self._domain = domain
        # Under shared seeds the losses of different generations cannot be compared.
        self._is_on = problem.noisy and not problem.shared_seeds
        self._is_on &= domain.size <= _MOST_COORDINATES

    def forget(self, state: State) -> None:
        state.drop(_Blocks)

    def note(self, state: State, results: Results) -> None:
        if not self._is_on:
            return
        losses = feasible_losses(results.scores.loss, results.scores.violations)
        if not (good := losses < np.inf).any():
            return
        fresh = _Blocks(np.zeros((3, 6, self._domain.size)), float(losses[good][0]))
        sums, origin, count = state.get(_Blocks) if state.has(_Blocks) else fresh
        if sums[2, 0, 0] >= max(_LEAST_BLOCK, _BLOCK_SHARE * count):
            sums = np.concatenate([sums[1:], fresh.sums[:1]])
        x, sums = self._domain.ease(results.points[good]), sums.copy()
        x = np.where(self._domain.present(results.points[good]), x, np.nan)  # never averaged
        with np.errstate(all="ignore"):  # what overflows is never taken for a standstill
            y = np.broadcast_to(losses[good, None] - origin, x.shape)
            sums[2] += np.array([np.ones(x.shape), x, y, x * x, y * y, x * y]).sum(axis=1)
        state.put(_Blocks(sums, origin, count + len(x)))

    def steadied(self, state: State, centre: Floats) -> Floats:
        """`centre`, or at a standstill the mean. Down a clear slope, as into a bound, it stays."""
        if not state.has(_Blocks) or not (sums := state.get(_Blocks).sums)[0, 0, 0]:
            return centre
        with np.errstate(all="ignore"):
            earlier, later = sums[0, :, 0] / sums[0, 0, 0], sums[1:, :, 0].sum(axis=0)
            later /= later[0]
            if not (earlier[2] - later[2]) ** 2 < _STANDSTILL**2 * (later[4] - later[2] ** 2):
                return centre
            count = sums[:, 0, 0].sum()
            _, x, y, xx, yy, xy = sums.sum(axis=0) / count
            slopes = (xy - x * y) * np.sqrt(count / (xx - x * x) / (yy - y * y))
            descent = slopes * np.sign(x - self._domain.ease(centre[None])[0])
        is_averaged = (descent < _SLOPED) & (self._domain.categories == 0)
        mean = self._domain.unease(np.where(is_averaged, x, self._domain.start)[None])[0]
        return np.where(is_averaged, mean, centre)

"""Where a running trial will end, judged by its gaps to a finished one: the anchor.

A first guess comes from a prior on how gaps behave. What that guess would have missed for other
finished trials is then regressed on their gaps and their parameters, which shows, for instance,
that the first rounds favour some settings, or that slow starters overtake. Each of a few strengths
of that regression counts by its evidence.
"""

import itertools
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.scores import Floats

_MOST_GROUPS = 16  # of rounds
_SHIFT = 10.0  # the variance of what all rounds' gaps share, in that of one round's luck
_BINS, _BIN_RATIO = 6, 2**0.5  # a curve's reports are averaged over stretches that grow like this
_MEMORY = 2.2  # the distance in log work over which a curve's gap changes
_JITTER = 0.1  # the variance of one report's noise, in that of a curve's gap
_USUAL_OF, _USUAL_WEIGHT = 6, 4.0  # the latest trials' scale counts as so many of a trial's groups
_PRIOR_WEIGHT = 3.0  # in finished trials

# The variance of a miss that is due to the gaps, the parameters, the anchor's luck and chance.
_STRENGTHS = np.array([*itertools.product((0, 2), (0, 0.3, 5), (0.3,), (1, 0.1, 0.01))])


class Forecast(NamedTuple):
    """A Student's t for the final gap."""

    gap: float
    deviation: float
    freedom: float


class Design(NamedTuple):
    """How the reports so far are averaged into a few groups, and the prior of those and the end."""

    averages: Floats  # (groups, reports)
    prior: Floats  # (groups + 1, groups + 1) a covariance, up to each trial's own scale


def rounds_design(played: int, rounds: int) -> Design:
    """Each round's gap is a common shift plus its own luck, and the end is their mean."""
    averages = _averages(np.arange(played) * min(played, _MOST_GROUPS) // played)
    luck = np.full((len(averages) + 1,) * 2, 1 / rounds)
    luck[:-1, :-1] = averages @ averages.T
    return Design(averages, _SHIFT + luck)


def curve_design(shares: Floats) -> Design:
    """The gap drifts smoothly with the log of the work done, which is `shares` of the whole."""
    logs = np.log(shares)
    averages = _averages(np.minimum((logs[-1] - logs) // np.log(_BIN_RATIO), _BINS - 1))
    places = np.append(averages @ logs, 0.0)
    apart = np.sqrt(3) * np.abs(places[:, None] - places) / _MEMORY
    jitter = _JITTER * np.append(averages.max(axis=1), 1.0)
    return Design(averages, (1 + apart) * np.exp(-apart) + np.diag(jitter))


def forecast(design: Design, gaps: Floats, finished: Floats, places: Floats) -> Forecast:
    """`finished` has a row for each other trial, the latest last: its gaps, then its final one.

    `places` are their parameters and then this trial's, less the anchor's.
    """
    useful = np.isfinite(finished).all(axis=1) & finished.any(axis=1)
    finished, places = finished[useful], places[np.append(useful, True)]
    if not (unit := float(np.abs(gaps).max())):
        return Forecast(0.0, 0.0, 1.0)
    groups = np.vstack([finished[:, :-1], gaps]) @ design.averages.T / unit
    count, size = len(finished), groups.shape[1]
    precision, cross = np.linalg.inv(design.prior[:-1, :-1]), design.prior[-1, :-1]
    guesses, doubt = groups @ precision @ cross, design.prior[-1, -1] - cross @ precision @ cross
    alike = groups @ precision @ groups.T / size * doubt
    usual = np.median(alike.diagonal()[:-1][-_USUAL_OF:]) if count else alike[-1, -1]
    variances = (size * alike.diagonal() + _USUAL_WEIGHT * usual) / (size + _USUAL_WEIGHT) + 1e-12
    shift, variance = 0.0, variances[-1]
    if count > 1:
        near = places @ places.T
        near *= np.median(variances / near.diagonal()) if near.diagonal().all() else 0.0
        misses = finished[:, -1] / unit - guesses[:-1]
        shift, variance = _regress(
            np.array([alike, near, np.full_like(near, variances.min()), np.diag(variances)]), misses
        )
    return Forecast(unit * (guesses[-1] + shift), unit * np.sqrt(variance), size + min(count, 2))


def _regress(kernels: Floats, misses: Floats) -> tuple[float, float]:
    """The mean and variance of the next miss, whose trial is the kernels' last."""
    if not (np.isfinite(kernels).all() and np.isfinite(misses).all()):
        return np.nan, np.nan
    covariances = np.tensordot(_STRENGTHS, kernels, 1) * (1 + 1e-9 * np.eye(len(misses) + 1))
    known, cross = covariances[:, :-1, :-1], covariances[:, -1, :-1]
    solved = np.linalg.solve(known, np.stack(np.broadcast_arrays(misses, cross), axis=2))
    squares, freedom = _PRIOR_WEIGHT + solved[:, :, 0] @ misses, _PRIOR_WEIGHT + len(misses)
    evidence = -(np.linalg.slogdet(known)[1] + freedom * np.log(squares)) / 2
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    means = solved[:, :, 1] @ misses
    variances = squares / freedom * (covariances[:, -1, -1] - np.vecdot(solved[:, :, 1], cross))
    mean = weights @ means
    return mean, weights @ (variances + (means - mean) ** 2)


def _averages(groups: np.ndarray) -> Floats:
    members = np.unique(groups)[:, None] == groups
    return members / members.sum(axis=1, keepdims=True)

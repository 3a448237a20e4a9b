"""Local regression: each output's mean near one point, as a Bayesian quadratic.

What the quadratic leaves out counts as noise that grows with the distance from that point, as
the remainder of a Taylor series does. So noisy results count from afar and exact ones only from
nearby, at any scale. Each output has its own noise, remainder and relevance of each input, found
by MacKay's (1992) fixed point for the evidence. A link is fitted by penalized quasi-likelihood
(Breslow and Clayton 1993), which is right for the mean whether a result is one match or a rate.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.models.inputs import Floats
from asktell_service.models.links import Links, logistic

_ROUNDS = 8
_MOST_CROSSED = 12  # inputs; with more, the products of two different inputs are left out
_FAR = 1e5  # radii
# First variances, as shares of the output's variance within the radius.
_LEVEL, _CURVATURE, _NOISE, _REMAINDER = 100.0, 0.03, 0.03, 0.01
_LEAST_VARIANCE = 1e-9
_INERTIA = 0.5  # how many results' worth of evidence a variance's last estimate has
_POOLING = 0.15  # and the mean relevance, in that of one input
_SATURATED = 0.03  # of the way from a link's end to its aim: nearer results only bound the latent


class Estimate(NamedTuple):
    """Of the m latents at one point, with derivatives by the d inputs."""

    mean: Floats  # (m,)
    error: Floats  # (m,) a standard deviation
    slopes: Floats  # (m, d)
    error_slopes: Floats  # (m, d)


def term_count(size: int, ordered: int) -> int:
    return 1 + size + len(_pairs(ordered)[0])


class Taylor:
    """Fitted to (n, d) `offsets` from the point and (n, m) `outputs`, which are NaN if missing.

    The first `ordered` inputs are numbers; the others are indicators, and get no curvature.
    """

    noise: Floats  # (m,) of one result's latent, at the link's aim
    misfit: Floats  # (m,) how far near results lie from what the others predict, in their units
    _weights: Floats
    _covariance: Floats
    _relevance: Floats
    _remainder: Floats

    def __init__(self, offsets: Floats, outputs: Floats, ordered: int, links: Links) -> None:
        self.links, self._ordered = links, ordered
        self._size = size = offsets.shape[1]
        self._first, self._second = _pairs(ordered)
        self._power = 3 if ordered <= _MOST_CROSSED else 2
        distances = np.linalg.norm(offsets, axis=1)
        reach = np.sort(distances)[: 2 * size + 4][-1] or distances.max() or 1.0
        self.radius = float(reach)
        self._fit((offsets / reach).clip(-_FAR, _FAR), outputs.T, distances <= reach)

    def keep(self, outputs: NDArray[np.intp]) -> None:
        """Drop all but these outputs."""
        self.links, self.noise = self.links.pick(outputs), self.noise[outputs]
        self._weights, self._covariance = self._weights[outputs], self._covariance[outputs]
        self._relevance, self._remainder = self._relevance[outputs], self._remainder[outputs]
        self.misfit = self.misfit[outputs]

    def predict(self, offsets: Floats) -> tuple[Floats, Floats]:
        """The latents at (k, d) offsets and their standard errors, each (k, m)."""
        u = (offsets / self.radius).clip(-_FAR, _FAR)
        terms = self._terms(u)
        variance = ((terms @ self._covariance) * terms).sum(axis=2)
        variance += self._remainder[:, None] * (self._relevance @ np.square(u).T) ** self._power
        return terms @ self._weights.T, np.sqrt(np.maximum(variance, 0)).T

    def expand(self, offset: Floats) -> Estimate:
        u, size = offset / self.radius, self._size
        terms, rows = self._terms(u[None])[0], np.arange(1 + size, self._weights.shape[1])
        jacobian = np.eye(terms.size, size, -1)
        jacobian[rows, self._first] = u[self._second]
        jacobian[rows, self._second] += u[self._first]
        pulls, squares = self._covariance @ terms, self._relevance @ (u * u)
        growth = self._remainder * squares ** (self._power - 1)
        error = np.sqrt(np.maximum(pulls @ terms + growth * squares, 1e-300))
        half = pulls @ jacobian + self._power * growth[:, None] * self._relevance * u
        slopes = self._weights @ jacobian / self.radius
        return Estimate(self._weights @ terms, error, slopes, half / (self.radius * error[:, None]))

    def curvature(self, by_mean: Floats, by_variance: Floats) -> Floats:
        """(d, d) second derivatives at the point of a weighted sum of the means and variances."""
        linear = slice(1, 1 + self._size)
        half = np.tensordot(by_variance, self._covariance[:, linear, linear], 1)
        half[self._first, self._second] += by_mean @ self._weights[:, linear.stop :]
        return (half + half.T) / self.radius**2

    @property
    def slope_errors(self) -> Floats:
        """(m, d) the standard errors of the slopes at the point."""
        return np.sqrt(self._covariance.diagonal(0, 1, 2)[:, 1 : 1 + self._size]) / self.radius

    def _terms(self, u: Floats) -> Floats:
        return np.hstack([np.ones((len(u), 1)), u, u[:, self._first] * u[:, self._second]])

    def _fit(self, u: Floats, outputs: Floats, near: NDArray[np.bool_]) -> None:
        size, terms, squares = self._size, self._terms(u), np.square(u).T
        observed = _Observed(outputs, self.links, near)
        count = len(outputs)
        slopes, curvature = np.full((count, size), 1.0), np.full(count, _CURVATURE)
        scatter = np.array([observed.first_noise, np.full(count, _REMAINDER)])
        for _ in range(_ROUNDS):
            typical = slopes.mean(axis=1, keepdims=True)
            relevance = 0.2 + 0.8 * slopes / typical
            bends = relevance[:, self._first] * relevance[:, self._second]
            priors = np.hstack([np.full((count, 1), _LEVEL), slopes, curvature[:, None] * bends])
            targets, noise_shape, doubt = observed.linearized()
            parts = scatter[:, :, None] * [noise_shape, (relevance @ squares) ** self._power]
            precisions = observed.known / (parts.sum(axis=0) + doubt)
            weighted = precisions[:, :, None] * terms
            covariance = _posterior(terms.T @ weighted, priors)
            gains = weighted @ covariance
            weights = (targets[:, None] @ gains)[:, 0]
            pulls = precisions * (targets - weights @ terms.T)
            observed.move(targets - (parts[0] + doubt) * pulls)

            free = precisions * (1 - np.einsum("mnp,np->mn", gains, terms)).clip(0)
            seen, expected = (parts * pulls**2).sum(axis=2), (parts * free).sum(axis=2)
            scatter = np.maximum(scatter * _growth(seen, expected), _LEAST_VARIANCE)
            sizes, determined = weights**2 / priors, 1 - covariance.diagonal(0, 1, 2) / priors
            linear, rest = np.s_[:, 1 : 1 + size], np.s_[:, 1 + size :]
            curvature *= _growth(sizes[rest].sum(axis=1), determined[rest].sum(axis=1))
            typical *= _growth(sizes[linear].sum(axis=1), determined[linear].sum(axis=1))[:, None]
            slopes = (weights[linear] ** 2 + _POOLING * typical) / (determined[linear] + _POOLING)
        unit = observed.unit
        self._weights = weights * unit[:, None]
        self._weights[:, 0] += observed.origin
        self._covariance = covariance * unit[:, None, None] ** 2
        self._relevance, self._remainder = relevance, scatter[1] * unit**2
        self.noise = np.sqrt(scatter[0]) * unit
        left_out = targets - pulls / np.maximum(free, 1e-9 * precisions + 1e-300)
        guesses = self.links.mean(observed.origin + unit * left_out.T).T
        self.misfit = np.nan_to_num(np.abs(guesses - outputs)) @ (1 / (1 + squares.sum(axis=0)))


class _Observed:
    """The (m, n) outputs as standardized latents, linearized at their last estimates."""

    def __init__(self, outputs: Floats, links: Links, near: NDArray[np.bool_]) -> None:
        self.known = np.isfinite(outputs)
        self._linked = (links.span > 0)[:, None]
        self._noise_power = 1 + links.is_soft[:, None]
        self._aim_slope = (links.aim * (1 - links.aim))[:, None]
        spans = np.where(self._linked, links.span[:, None], 1)
        self._values = np.where(self.known, (outputs - links.floor[:, None]) / spans, 0.5)
        edge = (_SATURATED * np.minimum(links.aim, 1 - links.aim))[:, None]
        shares = self._values.clip(edge, 1 - edge)
        self._at, self._edge = np.log(shares / (1 - shares)), edge
        latents = np.where(self._linked, self._at, self._values)
        shares_near = self.known * (near + 1e-12)
        shares_near /= np.maximum(shares_near.sum(axis=1, keepdims=True), 1e-300)
        self.origin = (shares_near * latents).sum(axis=1)
        unit = np.sqrt((shares_near * (latents - self.origin[:, None]) ** 2).sum(axis=1))
        self.unit = np.maximum(unit, np.maximum(1e-13 * np.abs(self.origin), 1e-100))
        # Results that are all at the ends are single matches, whose noise is the binomial's.
        at_ends = (self._values * (1 - self._values) < 1e-9) | ~self.known
        single = self._linked[:, 0] & at_ends.all(axis=1)
        self.unit[single] = 2.0
        self._at[single] /= 4
        self.first_noise = np.where(single, 0.25 / self._aim_slope[:, 0], _NOISE)

    def linearized(self) -> tuple[Floats, Floats, Floats]:
        """Working latents, their noise over that at the aim, and the variance of saturation."""
        shares, unit = logistic(self._at), self.unit[:, None]
        slopes = shares * (1 - shares)
        latents = np.where(self._linked, self._at + (self._values - shares) / slopes, self._values)
        shape = np.where(self._linked, self._aim_slope / slopes, 1.0) ** self._noise_power
        doubt = self._linked * (self._edge / slopes) ** 4 / unit**2
        return (latents - self.origin[:, None]) / unit, shape, doubt

    def move(self, standardized: Floats) -> None:
        latents = self.origin[:, None] + self.unit[:, None] * standardized
        self._at = (self._at + (latents - self._at).clip(-2, 2)).clip(-12, 12)


def _posterior(information: Floats, priors: Floats) -> Floats:
    """The (m, p, p) covariances of weights, scaled on the way so that rounding does no harm."""
    diagonal = np.arange(priors.shape[1])
    information[:, diagonal, diagonal] += 1 / priors
    scales = information.diagonal(0, 1, 2) ** -0.5
    outer = scales[:, :, None] * scales[:, None]
    return np.linalg.inv(information * outer + 1e-13 * np.eye(diagonal.size)) * outer


def _growth(seen: Floats, expected: Floats) -> Floats:
    return (seen + _INERTIA) / (expected + _INERTIA)


@functools.cache
def _pairs(ordered: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The two inputs of each quadratic term."""
    if ordered > _MOST_CROSSED:
        return np.arange(ordered), np.arange(ordered)
    first, second = np.triu_indices(ordered)
    return first, second

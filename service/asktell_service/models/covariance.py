"""The prior covariance of a Gaussian process: Matérn 5/2, alone or with simpler structure.

A loss is often close to a sum of effects of single inputs, or to a quadratic, and those take far
fewer results to learn. So the structured covariance adds five terms: additive, linear, a square
for each input, all products, and a round bowl. `asktell_kernels.search.gaussian_process` has the
formula. The terms share the lengths, and their shares of the variance are fitted.
"""

import numpy as np
from numpy.typing import NDArray

from asktell_kernels.search import gaussian_process as kernels
from asktell_service.models.inputs import Floats

Mask = NDArray[np.bool_]

STRUCTURE = 7  # settings: the logit of each of six terms, and the log of ρ
_MATERN_ALONE = np.array([1.0, 0, 0, 0, 0, 0, 1])


class Covariance:
    """Between any inputs and the (n, d) known ones, `x`, where the variance is about 1.

    `settings` holds the logs of the d lengths, and may go on with those of the structure.
    """

    def __init__(self, x: Floats, unordered: Mask, settings: Floats) -> None:
        size = x.shape[1]
        self._centre = x.sum(axis=0) / len(x) * ~unordered
        self._rows = x - self._centre
        self._columns = self._rows.T.copy()
        self._table = np.zeros((3, size))
        self._table[0], self._table[2] = np.exp(-2 * settings[:size]), unordered
        self._amplitudes, self.shares = _MATERN_ALONE, _MATERN_ALONE[:1]
        if settings.size > size:
            self._spreads = np.square(self._rows).sum(axis=0) / len(x) + 1e-6
            weights = self._table[0] * ~unordered
            self._table[1] = weights / (weights @ self._spreads or 1)
            odds = np.exp(settings[size:])
            self.shares = odds[:-1] / odds[:-1].sum()
            odds[:-1] = self.shares * (1, 1 / size, 1, size / 3, 1, size / 2)
            self._amplitudes = odds

    def among_known(self) -> Floats:
        """As `with_known`, of the known inputs: the lower triangles only."""
        return kernels.covariances(self._rows, self._columns, self._table, self._amplitudes, True)

    def with_known(self, x: Floats) -> Floats:
        """(4, k, n): the covariances, then what their derivatives are made of."""
        rows = self._centred(x)
        return kernels.covariances(rows, self._columns, self._table, self._amplitudes, False)

    def between(self, a: Floats, b: Floats) -> Floats:
        rows, columns = self._centred(a), self._centred(b).T.copy()
        return kernels.covariances(rows, columns, self._table, self._amplitudes, False)[0]

    def variances(self, x: Floats) -> tuple[Floats, Floats]:
        """(k,), and their (k, d) derivatives by the inputs."""
        return kernels.variances(self._centred(x), self._table, self._amplitudes)

    def by_inputs(self, x: Floats, parts: Floats, factors: Floats) -> Floats:
        """The (k, d) derivatives of each row of `factors` times the covariances `with_known`."""
        rows = self._centred(x)
        return kernels.by_rows(rows, self._columns, self._table, self._amplitudes, parts, factors)

    def by_settings(self, parts: Floats, factors: Floats) -> Floats:
        """The derivatives of the sum of `factors` times the covariances `among_known`."""
        table, amplitudes = self._table, self._amplitudes
        by_w, by_v, by_a = kernels.by_settings(self._columns, table, amplitudes, parts, factors)
        if self.shares.size == 1:
            return -2 * by_w
        by_w += by_v - table[1] * self._spreads * by_v.sum()
        by_a[:-1] -= self.shares * by_a[:-1].sum()
        return np.concatenate([-2 * by_w, by_a])

    def add_known(self, x: Floats) -> None:
        self._columns = np.hstack([self._columns, self._centred(x).T]).copy()

    def _centred(self, x: Floats) -> Floats:
        return np.subtract(x, self._centre, order="C")

"""A Gaussian process for each objective and constraint, and one for whether a trial completes."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asktell_service.models.covariance import Mask
from asktell_service.models.gaussian_process import GaussianProcess, Prior, fit
from asktell_service.optimizers.front.memory import Table
from asktell_service.optimizers.front.options import LARGEST_MODELLED
from asktell_service.optimizers.scores import Floats, Integers

_EXACT = Prior(apart=0.65, noise=1e-6, noise_deviation=4.0, structure=2.5)
_NOISY = Prior(noise=0.1, noise_deviation=2.0, structure=2.5)
_WARM_STEPS, _COLD_STEPS = 4, 20  # of descent on the settings
_CLEARLY_LIKELIER = 2.0  # in logs
# A metric is modelled as log(1 + bend × gap) / bend, where the gap is above its lowest value and in
# units of the median gap. The likelihood chooses the bend. Sharp ones would magnify noise.
_BENDS, _GENTLE = np.array([1e-9, 0.3, 1, 3, 10, 50]), 4
_LARGEST_GAP = 1e12
_MOST_CONSTRAINTS = 12  # with a process each; the rest share one for their largest
_STEEPNESS, _EVEN_LABEL = 6.0, 0.2  # of the chance to complete, by the mean of labels 1 and -1


class Fits(NamedTuple):
    """What each metric's model found, for the next to start from."""

    settings: Floats  # a row for each metric
    bends: Floats
    rows: int  # how many results had ever been seen at that time
    count: int = 0  # type: ignore[assignment]


class Metric:
    """The model of one column of results."""

    def __init__(
        self, x: Floats, values: Floats, runs: Floats, unordered: Mask, noisy: bool
    ) -> None:
        self._x, self._runs, self._unordered, self._noisy = x, runs, unordered, noisy
        self.lowest = values.min()
        self._gaps = values - self.lowest
        self._unit = np.median(self._gaps[self._gaps > 0]) if self._gaps.any() else 1.0
        self._gaps = np.minimum(self._gaps, _LARGEST_GAP * self._unit) / self._unit

    def settle(self, settings: Floats, bend: float) -> None:
        """Use these settings as they are."""
        self.bend, y = bend, np.log1p(bend * self._gaps)[:, None] / bend
        self.process = GaussianProcess(self._x, y, self._unordered, settings, self._runs)
        if self._noisy and bend > _BENDS[0]:  # a log's mean lies below the mean's log
            y = y + bend * self.process.noise / 2 / self._runs[:, None]
            self.process = GaussianProcess(self._x, y, self._unordered, settings, self._runs)

    def fit(self, last: Floats | None, afresh: bool) -> None:
        """Choose the bend and the settings. Those fitted to one bend keep favouring it."""
        x, unordered, runs = self._x, self._unordered, self._runs
        prior, bends = (_NOISY, _BENDS[:_GENTLE]) if self._noisy else (_EXACT, _BENDS)
        logs = np.log1p(self._gaps[:, None] * bends)
        y, costs = logs / bends, logs.sum(axis=0)  # the costs are those of the Jacobians
        start = prior.usual(unordered.size) if last is None else last
        best = (GaussianProcess(x, y, unordered, start, runs).surprise() + costs).argmin()
        steps = _COLD_STEPS if last is None else _WARM_STEPS
        process = fit(x, y[:, [best]], unordered, prior, start=start, steps=steps, runs=runs)
        if afresh:
            plain = fit(x, y[:, :1], unordered, prior, steps=_COLD_STEPS, runs=runs)
            if plain.surprise()[0] + _CLEARLY_LIKELIER < process.surprise()[0] + costs[best]:
                process, best = plain, 0
        self.bend, self.process = bends[best], process
        if self._noisy and best:
            self.settle(process.settings, self.bend)

    def means(self, x: Floats) -> Floats:
        return self._values(self.process.mean(x)[:, 0])

    def quantiles(self, x: Floats, deviations: Floats) -> Floats:
        """(k, q): the true values that lie so many standard deviations from the mean."""
        mean, variance = self.process.predict(x)
        return self._values(mean + np.sqrt(variance) * deviations)

    def noise(self) -> float:
        return math.sqrt(self.process.noise[0]) * self._unit * (1 + self.bend)

    def log_chance_below_zero(self, x: Floats) -> Floats:
        gap = min(-self.lowest, _LARGEST_GAP * self._unit) / self._unit
        level = math.log1p(self.bend * gap) / self.bend if gap > 0 else gap
        mean, variance = self.process.predict(x)
        z = ((level - mean) / np.sqrt(variance))[:, 0].clip(-1e6, 1e6)
        return -np.logaddexp(0, -1.5976 * z - 0.070566 * z**3)  # log Φ(z), after Bowling 2009

    def _values(self, y: Floats) -> Floats:
        """Below the lowest value, the map goes on as a straight line."""
        above = np.expm1(np.minimum(self.bend * y, 40)) / self.bend
        return self.lowest + self._unit * np.where(y > 0, above, y)


class Models:
    """Of a table with a complete row. `x` holds its rows' inputs, and `seen` counts all results.

    Settings are fitted again once the results have grown by the share `patience`.
    """

    def __init__(
        self,
        table: Table,
        x: Floats,
        unordered: Mask,
        noisy: bool,
        last: Fits | None,
        seen: int,
        patience: float,
    ) -> None:
        if unordered.size > LARGEST_MODELLED:  # then only runs of the same place are alike
            x, unordered = table.firsts()[:, None].astype(np.float64), np.ones(1, bool)
        # The processes see the table 1 wide, so one prior serves at every scale.
        self._units = np.where(unordered, 1.0, np.ptp(x * ~unordered, axis=0).max() or 1.0)
        self._table, self._x, done = table, x / self._units, table.complete
        columns = [*table.losses[done].T, *_constraint_columns(table.constraints[done])]
        metrics = [Metric(self._x[done], c, table.runs[done], unordered, noisy) for c in columns]
        if last and len(last.bends) != len(metrics):
            last = None
        if last and seen - last.rows <= patience * len(x):
            self.fits = last
            for metric, settings, bend in zip(metrics, last.settings, last.bends, strict=True):
                metric.settle(settings, bend)
        else:
            count = last.count + 1 if last else 0
            for j, metric in enumerate(metrics):
                metric.fit(last and last.settings[j], afresh=count % 10 == 1)
            found = np.array([each.process.settings for each in metrics])
            self.fits = Fits(found, np.array([each.bend for each in metrics]), seen, count)
        self.objectives = metrics[: table.losses.shape[1]]
        self.constraints = metrics[len(self.objectives) :]
        self._unordered = unordered

    @cached_property
    def _completion(self) -> GaussianProcess | None:
        if self._table.complete.all():
            return None
        labels = np.where(self._table.complete, 1.0, -1.0)[:, None]
        return fit(self._x, labels, self._unordered, steps=4, runs=self._table.runs)

    def estimates(self) -> Table:
        """The table, with estimated means in place of its complete rows' results."""
        losses, constraints = self._table.losses.copy(), self._table.constraints.copy()
        firsts, runs = self._table.firsts(), self._table.runs
        own = self.constraints[: min(constraints.shape[1], _MOST_CONSTRAINTS)]
        for column, metric in zip([*losses.T, *constraints.T], self.objectives + own, strict=False):
            known = self._table.complete & ~np.isnan(column)
            told, places = column[known], firsts[known]
            if not told.size or _is_exact(told, places):
                continue
            if metric in own and told.min() == 0:  # as in "no crashes": any estimate would miss it
                sums, counts = (np.bincount(places, runs[known] * each) for each in (told, 1))
                column[known] = sums[places] / counts[places]
            else:
                column[known] = metric.means(self._x[known]).clip(told.min(), told.max())
        return self._table._replace(losses=losses, constraints=constraints)

    def intervals(self, rows: Integers) -> Floats:
        """(k, m, 2): at 95%, of the mean losses at these rows of the table."""
        ends = np.array([-1.96, 1.96])
        return np.stack([each.quantiles(self._x[rows], ends) for each in self.objectives], axis=1)

    def noise(self) -> Floats:
        """(m,) the standard deviation of one run's losses, at the median result."""
        return np.array([each.noise() for each in self.objectives])

    def quantiles(self, x: Floats, deviations: Floats) -> Floats:
        """(k, m, q) losses."""
        x = x / self._units
        return np.stack([each.quantiles(x, deviations) for each in self.objectives], axis=1)

    def log_chances(self, x: Floats) -> Floats:
        """That a trial completes and is feasible."""
        x = x / self._units
        total = sum((each.log_chance_below_zero(x) for each in self.constraints), np.zeros(len(x)))
        if self._completion:
            total -= np.logaddexp(0, _STEEPNESS * (_EVEN_LABEL - self._completion.mean(x)[:, 0]))
        return total

    def expect(self, x: Floats) -> None:
        """Nothing more will be learned at these inputs."""
        for metric in self.objectives + self.constraints:
            metric.process = metric.process.with_pending(x / self._units)


def _constraint_columns(constraints: Floats) -> list[Floats]:
    """A constraint that a result left out was met."""
    filled = np.where(np.isnan(constraints), np.fmin.reduce(constraints, initial=0), constraints)
    own, rest = filled[:, :_MOST_CONSTRAINTS], filled[:, _MOST_CONSTRAINTS:]
    return [*own.T, *([rest.max(axis=1)] if rest.size else [])]


def _is_exact(told: Floats, places: Integers) -> bool:
    """Whether repeats always agree, in a metric with too many values for that to be chance."""
    distinct = len(np.unique(places))
    agree = len(set(zip(places.tolist(), told.tolist(), strict=True))) == distinct < len(told)
    return agree and 2 * len(np.unique(told)) > distinct

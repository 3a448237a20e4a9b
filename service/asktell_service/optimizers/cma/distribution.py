"""What points are drawn from: a Gaussian for ordered coordinates, probabilities for choices."""

import math
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_kernels.search.choices import adapt_choices, draw_choices
from asktell_kernels.search.cma import draw_normals
from asktell_service.optimizers.cma import gaussian as normal
from asktell_service.optimizers.cma.gaussian import Box, Gaussian, Roots
from asktell_service.optimizers.cma.ranking import Selection
from asktell_service.optimizers.protocol import Belief, Domain, Floats
from asktell_service.optimizers.state import State, part

# The share of samples in which no settled discrete coordinate is changed (arXiv 2504.07884).
_UNCHANGED = 0.73
_PLATEAU_GROWTH = 1.4


@part("cma.choices")
class Choices(NamedTuple):
    probabilities: Floats  # of every choice's values, end to end


class Distribution:
    def __init__(self, domain: Domain, seed: int, full: bool, choice_rate: float) -> None:
        self.domain = domain
        self.full = full
        self._choice_rate = choice_rate
        self.ordered = np.flatnonzero(domain.categories == 0)
        self.unordered = np.flatnonzero(domain.categories)
        self.box = (domain.low[self.ordered], domain.high[self.ordered])
        self.edges = np.concatenate([[0], np.cumsum(domain.categories[self.unordered])])
        self._stepped = np.flatnonzero(domain.steps(domain.start)[self.ordered])
        self.discrete = self._stepped.size + self.unordered.size
        self._margin = 1 - _UNCHANGED ** (1 / max(self.discrete, 2))
        self._normal_stream, self._choice_stream = derive_state(seed, 0), derive_state(seed, 1)

    @cached_property
    def eased_box(self) -> Box:
        low, high = self.numbers(self.domain.eased_bounds)
        return low, high

    @cached_property
    def straight_box(self) -> Box:
        """Where continuous coordinates begin to ease into their bounds."""
        bounds, eased = np.array(self.box), np.array(self.eased_box)
        edges = 2 * eased - np.nan_to_num(bounds)
        edges[:, self._stepped] = [[-np.inf], [np.inf]]
        return edges[0], edges[1]

    def adopt(self, state: State, belief: Belief) -> None:
        """Forget the past and sample from `belief`."""
        sizes, doubt = np.diff(self.edges), belief.spread[self.unordered].clip(self._margin, 1)
        probabilities = np.repeat(doubt / sizes, sizes)
        probabilities[self.edges[:-1] + belief.centre[self.unordered].astype(int)] += 1 - doubt
        state.put(Choices(probabilities))
        correlation = np.eye(self.ordered.size) if self.full else None
        if self.full and belief.correlation is not None:
            correlation = belief.correlation[np.ix_(self.ordered, self.ordered)].copy()
        mean, spreads = self.numbers(belief.centre), self.numbers(belief.spread)
        gaussian, roots = normal.begin(mean, spreads, correlation, self.box)
        state.put(self._keep_margin(gaussian, belief.centre[None]))
        state.put(roots)

    def belief(self, state: State) -> Belief:
        gaussian, sizes = state.get(Gaussian), np.diff(self.edges)
        rarest = np.array([own.min() for own in self._each_choice(state)])
        spreads = gaussian.sigma * gaussian.scales
        correlation = None
        if gaussian.covariance.size:
            deviations = np.sqrt(gaussian.covariance.diagonal())
            spreads, correlation = spreads * deviations, np.eye(self.domain.size)
            block = np.ix_(self.ordered, self.ordered)
            correlation[block] = gaussian.covariance / np.outer(deviations, deviations)
        return Belief(self.centre(state), self.join(spreads, rarest * sizes), correlation)

    def sample(self, state: State, first: int, count: int) -> Floats:
        """Samples number `first` onwards."""
        normals = np.empty((count, self.ordered.size))
        draw_normals(normals, self._normal_stream, first)
        numbers = normal.to_points(state.get(Gaussian), state.get(Roots), normals)
        if not self.unordered.size:
            return numbers
        probabilities = state.get(Choices).probabilities
        drawn = draw_choices(probabilities, self.edges, self._choice_stream, first, count)
        return self.join(numbers, drawn)

    def centre(self, state: State) -> Floats:
        """The mean, with the likeliest value of each choice."""
        if not self.unordered.size:
            return state.get(Gaussian).mean.copy()
        likeliest = np.array([own.argmax() for own in self._each_choice(state)], float)
        return self.join(state.get(Gaussian).mean, likeliest)

    def continuous_spread(self, state: State) -> float:
        """The widest of the coordinates that no margin holds open; infinite if there are none."""
        gaussian = state.get(Gaussian)
        scales = np.delete(gaussian.scales, self._stepped)
        return gaussian.sigma * scales.max() if scales.size else math.inf

    def update(self, state: State, points: Floats, selection: Selection) -> None:
        if not selection.mass:  # a plateau shows no direction, so look further afield
            self.widen(state, _PLATEAU_GROWTH)
            return
        if self.ordered.size:
            self._update_gaussian(state, points, selection)
        if self.unordered.size:
            rate = self._choice_rate * math.sqrt(selection.mass / math.sqrt(self.unordered.size))
            self._update_choices(state, points, selection.weights, min(rate, 0.7))

    def widen(self, state: State, factor: float) -> None:
        state.put(normal.widen(state.get(Gaussian), factor, self.box))

    def numbers(self, points: Floats) -> Floats:
        """The ordered coordinates of one point or of rows of points."""
        return points.take(self.ordered, axis=-1) if self.unordered.size else points

    def indicators(self, points: Floats) -> Floats:
        """For each point, a column per value of each choice: 1 where the point has it."""
        columns = np.zeros((len(points), self.edges[-1]))
        if self.unordered.size:
            taken = self.edges[:-1] + points[:, self.unordered].astype(int)
            np.put_along_axis(columns, taken, 1.0, axis=1)
        return columns

    def join(self, numbers: Floats, choices: Floats) -> Floats:
        points = np.empty((*numbers.shape[:-1], self.domain.size))
        points[..., self.ordered] = numbers
        points[..., self.unordered] = choices
        return points

    def _each_choice(self, state: State) -> list[Floats]:
        return np.split(state.get(Choices).probabilities, self.edges[1:])[:-1]

    def _update_gaussian(self, state: State, points: Floats, selection: Selection) -> None:
        old, roots = state.get(Gaussian), state.get(Roots)
        gaussian, new_roots = normal.update(old, roots, self.numbers(points), selection, self.box)
        if self._stepped.size:
            gaussian = self._keep_margin(gaussian, points[selection.weights > 0])
        state.put(gaussian)
        if new_roots is not roots:
            state.put(new_roots)

    def _update_choices(self, state: State, points: Floats, weights: Floats, rate: float) -> None:
        probabilities = state.get(Choices).probabilities.copy()
        drawn = points.take(self.unordered, axis=1)
        adapt_choices(probabilities, self.edges, drawn, weights, rate, self._margin)
        state.put(Choices(probabilities))

    def _keep_margin(self, gaussian: Gaussian, selected: Floats) -> Gaussian:
        """Hold each stepped coordinate wide enough to try its neighbours (Marty et al. 2024).

        One that is held, and on which the selected points agree, is centred on its value: near
        the edge of a step, half of all samples would fall on the neighbour.
        """
        stepped, columns = self._stepped, self.ordered[self._stepped]
        centre = self.join(gaussian.mean, self.domain.start[self.unordered])
        widths = self.domain.steps(centre)[columns]
        floor = widths / 2 / NormalDist().inv_cdf(1 - self._margin / 2) / gaussian.sigma
        values = self.domain.snap(selected)[:, columns]
        held = gaussian.scales[stepped] < 1.2 * floor
        settled = held & (values == values[0]).all(axis=0)
        mean, scales = gaussian.mean.copy(), gaussian.scales.copy()
        mean[stepped[settled]] = values[0, settled]
        scales[stepped] = np.maximum(scales[stepped], floor)
        return gaussian._replace(mean=mean, scales=scales)

"""One step of the local search: fit the models, move the centre, and size the next samples."""

from typing import NamedTuple

import numpy as np

from asktell_service.models.taylor import Taylor
from asktell_service.optimizers.local.cost import Cost, goal_limits
from asktell_service.optimizers.local.evidence import (
    LARGEST,
    Features,
    Mask,
    Rows,
    constraint_outputs,
)
from asktell_service.optimizers.protocol import Domain
from asktell_service.optimizers.ranges import Ranges
from asktell_service.optimizers.scores import Floats

FIRST_SPREAD, _WIDEST = 0.12, 0.3  # in inputs, where a range is 1 wide
_REACH = 5.0  # spreads that the centre may move along an input in one step
_SIGNAL = 3.0  # samples should move a metric by this many times its noise,
_MOST_LOGITS = 1.0  # but not out of a link's straight part
_SATURATED = 0.02  # of a link's slope at its aim
_STEP_SHARE = 0.35  # of the last step's length, which the next samples cover
_FAILURE_RATE = 0.35  # from which failures steer the centre away
_CLEAR_SLOPE = 2.5  # standard errors
_MOST_EVIDENCE = 4.0
_CANDIDATES = 128
_RESULTS_FOR_SLOPES, _NARROWING = 8, 0.35


class Step(NamedTuple):
    centre: Floats  # legal inputs
    spread: float  # that the next samples should have
    value: float  # of the goals at the old centre, from the models
    is_missed: bool  # there, beyond doubt
    flat: float = 0.0  # the share of the next trials that should look anywhere for a slope
    evidence: float = 0.0  # standard errors against the start, if the centre may meet the goals


class Planner:
    def __init__(self, domain: Domain) -> None:
        self._domain, self.features = domain, Features(domain)
        self._inputs = self.features.inputs
        self._discrete = (domain.steps(domain.start) > 0) | self._inputs.unordered

    def step(
        self, rows: Rows, ranges: Ranges, centre: Floats, spread: float, rng: np.random.Generator
    ) -> Step:
        goals, failed = ranges.low.size, np.isinf(rows.losses)
        constraints = constraint_outputs(rows.constraints, ~failed)
        if goals:
            outputs, aims = rows.metrics.clip(-LARGEST, LARGEST), ranges.aims()
            if failed.any():
                outputs, aims = np.c_[outputs, failed], np.append(aims, _FAILURE_RATE)
                ranges = Ranges._make(map(np.append, ranges, (-np.inf, _FAILURE_RATE, 1, 0.3)))
        else:
            outputs, aims = np.where(failed, np.nan, rows.losses)[:, None], np.array([np.nan])
        constraints = constraints[:, (constraints > 0).any(axis=0)]  # the others never bind
        columns = aims.size + np.arange(constraints.shape[1])
        outputs, aims = np.c_[outputs, constraints], np.append(aims, np.zeros(columns.size))
        model = self.features.fit(rows.inputs, outputs, aims, centre, exact=not goals)
        limits = goal_limits(model, ranges, _room(ranges, outputs, model)) if goals else None
        moved = self._cheapest(Cost(model, limits, columns), centre, spread, rng)
        ordered = self.features.ordered
        wanted = _STEP_SHARE * float(np.abs(moved - centre)[ordered].max(initial=0))
        if not goals:
            return Step(moved, min(wanted, _WIDEST), np.inf, True)

        latents, errors = (each[0] for each in model.predict(np.zeros((1, self.features.size))))
        near = model.links.mean(np.array([latents, latents - errors, latents + errors]))
        ranges = Ranges._make(column[:goals] for column in ranges)
        means, below, above = near[:, :goals]
        missed = (above < ranges.low) | (below > ranges.high)
        is_flat = (model.links.slope(latents) < _SATURATED * model.links.slope_at_aim())[:goals]
        is_flat |= np.ptp(outputs[~failed, :goals], axis=0) == 0
        flat = 1.0 if missed.any() and is_flat.all() else 0.5 * (missed & is_flat).any()
        if len(failed) >= _RESULTS_FOR_SLOPES * self.features.size:  # noise may hide a plateau
            slopes = np.abs(model.expand(np.zeros(self.features.size)).slopes) / model.slope_errors
            flat = max(flat, 0.5 * (missed & (slopes[:goals].max(axis=1) < _CLEAR_SLOPE)).any())
        # Once the slopes are known, results near the centre say most about the means there.
        narrowing = min(1.0, _RESULTS_FOR_SLOPES * self.features.size / len(failed)) ** _NARROWING
        telling = self._telling_spread(model, ranges, missed)
        wanted = min(max(wanted, telling * (1.0 if missed.any() else narrowing)), _WIDEST)
        broken = (near[1, columns] > 0).any()
        value = np.inf if broken else float(ranges.value(means))
        if missed.any() or broken:
            return Step(moved, wanted, value, True, flat)
        return Step(moved, wanted, value, False, flat, self._against_start(model, ranges, centre))

    def _against_start(self, model: Taylor, ranges: Ranges, centre: Floats) -> float:
        """By how many standard errors the start falls short of lying one inside every range."""
        both = self.features.of(np.array([self._inputs.of(self._domain.start[None])[0], centre]))
        goals = slice(ranges.low.size)
        latents, errors = (each[0, goals] for each in model.predict(both[:1] - both[1]))
        low, high = model.links.pick(goals).latent(np.array([ranges.low, ranges.high]))
        misses = np.maximum(low - latents, latents - high) / np.maximum(errors, 1e-100)
        return float(np.clip(misses.max() + 1, 0, _MOST_EVIDENCE))

    def spreads(self, centre: Floats, spread: float) -> Floats:
        """Along each input: wide enough to reach an integer's neighbours now and then."""
        steps = self._domain.steps(self._inputs.points(centre[None])[0]) / self._inputs.units
        return np.maximum(spread, 0.35 * steps)

    def scattered(
        self, centre: Floats, shifts: Floats, rate: float, rng: np.random.Generator
    ) -> Floats:
        """Legal inputs at `shifts` from the centre; each choice is drawn anew at this `rate`."""
        drawn = np.floor(rng.random(shifts.shape) * self._domain.categories)
        choices = np.where(rng.random(shifts.shape) < rate, drawn, centre)
        return self._inputs.legal(np.where(self._inputs.unordered, choices, centre + shifts))

    def _telling_spread(self, model: Taylor, ranges: Ranges, missed: Mask) -> float:
        """The spread at which the metrics' changes stand out from their noise.

        It lies between what suits most goals and what the least responsive missed one needs.
        """
        goals, links, ordered = ranges.low.size, model.links, self.features.ordered.size
        if not ordered:
            return FIRST_SPREAD
        slopes = np.hypot(model.expand(np.zeros(self.features.size)).slopes, model.slope_errors)
        change = np.minimum(_SIGNAL * model.noise, np.where(links.span > 0, _MOST_LOGITS, np.inf))
        widths = np.nan_to_num(ranges.high - ranges.low, posinf=0)
        at_aim = links.slope_at_aim()[:goals]
        change = np.maximum(change[:goals], widths / at_aim / 8)
        spreads = np.minimum(change / np.linalg.norm(slopes[:goals, :ordered], axis=1), _WIDEST)
        usual = np.median(spreads)
        return float(np.sqrt(usual * spreads[missed].max(initial=usual)))

    def _cheapest(
        self, cost: Cost, centre: Floats, spread: float, rng: np.random.Generator
    ) -> Floats:
        inputs, origin = self._inputs, self.features.of(centre)
        spreads = self.spreads(centre, spread)
        low = np.maximum(centre - _REACH * spreads, inputs.low)
        high = np.minimum(centre + _REACH * spreads, inputs.high)

        def solved(start: Floats, held: Mask) -> Floats:
            box = [np.where(held, start, end) for end in (start, low, high)]
            offset = cost.minimize(*(self.features.of(np.array(box)) - origin))
            moved, ordered = start.copy(), self.features.ordered
            moved[ordered] = (origin + offset)[: ordered.size]
            return moved

        def best_of(tried: Floats) -> Floats:
            return tried[cost.at(self.features.of(tried) - origin).argmin()]

        starts = [centre]
        if inputs.unordered.any():  # another choice may pay only once the numbers have followed
            shifts = np.zeros((8, centre.size))
            others = self.scattered(centre, shifts, 1.5 / inputs.unordered.sum(), rng)
            others = others[(others != centre)[:, inputs.unordered].any(axis=1)]
            starts += [best_of(others), others[0]] if len(others) else []
        best = best_of(np.array([solved(start, inputs.unordered) for start in starts]))
        if not self._discrete.any():
            return best
        steps = self.spreads(centre, 0.0)
        for _ in range(3):
            shifts = rng.normal(size=(_CANDIDATES, centre.size)) * steps
            shifts *= np.linspace(0, 2.5, _CANDIDATES)[:, None]
            best = best_of(np.vstack([self.scattered(best, shifts, 0.0, rng), centre]))
        return best if self._discrete.all() else solved(best, self._discrete)


def _room(ranges: Ranges, outputs: Floats, model: Taylor) -> Floats:
    """Each goal's room; inside a single end, no more than its metric is known to reach."""
    count, links = ranges.low.size, model.links
    swing = np.fmax.reduce(outputs[:, :count]) - np.fmin.reduce(outputs[:, :count])
    inward = np.where(np.isinf(ranges.low), links.aim[:count], 1 - links.aim[:count])
    to_saturation = np.where(links.span[:count] > 0, inward * links.span[:count], np.inf)
    one_end = np.fmin(np.minimum(ranges.room(), to_saturation / 2), swing / 10)
    return np.where(np.isinf(ranges.high - ranges.low), one_end, ranges.room())

"""What the survey's model knows beyond doubt: effects, leeway, and how the noise compares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from asktell_service.insights.conflicts import conflicts
from asktell_service.insights.survey import Survey
from asktell_service.optimizers.local.evidence import INDICATOR
from asktell_service.optimizers.scores import Floats

_SURE = 4.0  # standard errors; an effect is one of up to thousands that are looked at
_LEAST_SHARE = 0.1  # of a metric's largest effect
_LIKELY = 2.0  # standard errors inside a range
# Shares of the scatter. The search for goals keeps its trials three times as wide as the noise.
_NOISY_VALUE, _NOISY_METRIC = 0.7, 0.2
_RUNGS = 64  # values tried on each side of the recommendation
_FEWEST_TO_RULE_OUT = 30  # results, or four for each feature


class Effect(BaseModel):
    """Raising a parameter a little from its recommended value changes a metric's mean."""

    parameter: str = Field(description="The name of a series.")
    metric: str
    slope: float | None = Field(description="For one unit more; null for a choice.")
    share: float = Field(description="Of the metric's largest effect, compared over their ranges.")


class Leeway(BaseModel):
    """Where one value may lie, with the others as recommended, and every goal is still met."""

    parameter: str = Field(description="The name of a series.")
    low: float | None
    high: float | None
    choices: list[Any] | None = Field(description="In place of `low` and `high`, for a choice.")


class Findings(BaseModel):
    """About the recommendation. What the results leave in doubt is left out."""

    effects: list[Effect] = Field(description="By metric, largest first.")
    leeway: list[Leeway] = Field(description="Empty unless the goals are likely to be met.")
    conflicts: list[list[str]] = Field(description="Goals that cannot be met together nearby.")


def findings(survey: Survey) -> Findings:
    shares, slopes = _effect_shares(survey)
    effects = [
        Effect(
            parameter=survey.series[j].name,
            metric=metric,
            slope=slopes[output, j] if np.isfinite(slopes[output, j]) else None,
            share=shares[output, j],
        )
        for metric, output in survey.metrics.items()
        for j in np.argsort(-shares[output])
        if shares[output, j] >= _LEAST_SHARE
    ]
    names, is_moved = list(survey.metrics), np.asarray(shares.any(axis=1))
    return Findings(
        effects=effects,
        leeway=list(_leeway(survey)),
        conflicts=[[names[i] for i in goals] for goals in conflicts(survey, is_moved)],
    )


def unmoved(survey: Survey) -> list[int]:
    """Those of the goals' outputs, or the loss's, which are constant or nothing but noise."""
    count = max(survey.ranges.low.size, 1)
    if len(survey.inputs) < max(_FEWEST_TO_RULE_OUT, 4 * survey.features.size):
        return []
    outputs = survey.outputs[:, :count].argsort(axis=0).argsort(axis=0) * 1.0
    for ranks, column in zip(outputs.T, survey.outputs.T, strict=False):
        _, ties = np.unique(column, return_inverse=True)
        ranks[:] = (np.bincount(ties, ranks) / np.bincount(ties))[ties]
    outputs -= outputs.mean(axis=0)
    variances, x = outputs.var(axis=0), survey.offsets(survey.inputs)
    # With no effect, a regression explains what chance gives it, and neighbours are not alike.
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300)
    terms = np.c_[np.ones(len(x)), x, x * x]
    weights, _, rank, _ = np.linalg.lstsq(terms, outputs)
    chance = (rank - 1) / (len(x) - 1)
    limit = chance + _LIKELY * (2 * chance * (1 - chance) / len(x)) ** 0.5
    is_unexplained = (terms @ weights).var(axis=0) <= limit * variances
    distances = np.square(x).sum(axis=1) - 2 * x @ x.T + np.diag(np.full(len(x), np.inf))
    likeness = (outputs * outputs[distances.argmin(axis=1)]).mean(axis=0)
    is_unlike = likeness <= _LIKELY * 1.3 * variances / len(x) ** 0.5
    is_moved = _effect_shares(survey, _LIKELY + 1)[0][:count].any(axis=1)
    return np.flatnonzero(is_unexplained & is_unlike & ~is_moved).tolist()


def looks_noisy(survey: Survey) -> bool:
    """Whether, near the recommendation, the model takes much of the scatter for noise."""
    model, ranges, count = survey.model, survey.ranges, max(survey.ranges.low.size, 1)
    if len(survey.inputs) < _FEWEST_TO_RULE_OUT:
        return False
    outputs, noise = survey.outputs[:, :count], (model.noise * model.links.slope_at_aim())[:count]
    near = np.linalg.norm(survey.offsets(survey.inputs), axis=1) <= model.radius
    scatter = outputs[near].std(axis=0)
    share, least = _NOISY_VALUE, 0.01 * outputs[:_FEWEST_TO_RULE_OUT].std(axis=0)
    if ranges.low.size:
        share, least = _NOISY_METRIC, 0.1 * ranges.scale
    return bool(((noise > np.maximum(share * scatter, least)) & (scatter > 0)).any())


def trials_needed(survey: Survey) -> Floats:
    """For each goal, the least number of trials that can place its mean within its range."""
    ranges, noise = survey.ranges, survey.model.noise * survey.model.links.slope_at_aim()
    widths = np.where(ranges.high > ranges.low, ranges.high - ranges.low, np.inf)
    return np.square(_LIKELY * noise[: widths.size] / (widths / 2))


def _effect_shares(survey: Survey, sure: float = _SURE) -> tuple[Floats, Floats]:
    """Each (m, size): an effect over the output's largest, or 0 if in doubt; and the slopes."""
    model, ordered, centre = survey.model, survey.features.ordered, survey.centre
    here = model.expand(np.zeros(survey.features.size))
    sizes, errors = np.zeros((2, here.mean.size, centre.size))
    sizes[:, ordered] = here.slopes[:, : ordered.size]
    errors[:, ordered] = model.slope_errors[:, : ordered.size]
    slopes = np.full(sizes.shape, np.nan)
    per_input = _units_per_input(survey)[ordered]
    slopes[:, ordered] = sizes[:, ordered] * model.links.slope(here.mean)[:, None] / per_input
    outputs = np.arange(here.mean.size)
    for j in np.flatnonzero(survey.features.inputs.unordered).tolist():
        latents, deviations = model.predict(survey.offsets(_line(survey, j, _tried(survey, j))))
        gaps, doubts = np.abs(latents - here.mean), np.hypot(deviations, here.error)
        clearest = (gaps / doubts).argmax(axis=0)
        sizes[:, j], errors[:, j] = np.array([gaps, doubts])[:, clearest, outputs] / INDICATOR
    sizes = np.abs(sizes)
    is_sure = (sizes > sure * errors) & (np.ptp(np.nan_to_num(survey.outputs), axis=0) > 0)[:, None]
    is_sure &= survey.present
    return is_sure * sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-300), slopes


def _units_per_input(survey: Survey) -> Floats:
    """The derivative of each value by its input, as if there were no bounds or steps."""
    inputs, box = survey.features.inputs, survey.space.box
    logs = np.array([each.log for each in survey.series])
    inside = np.where(np.isfinite(inputs.high - inputs.low), [inputs.low, inputs.high], 0).mean(0)
    inside = inside.clip(inputs.low + 0.2, inputs.high - 0.2)
    points = box.snap(box.unease(np.array([inside, survey.centre]) * inputs.units))
    there, here = box.values(points)[:, box.columns]
    slopes = box.slopes(points[0]) * inputs.units
    return slopes * np.divide(here, there, out=np.ones(here.size), where=logs)


def _leeway(survey: Survey) -> Iterator[Leeway]:
    if not survey.ranges.low.size or not _holds(survey, survey.centre[None])[0]:
        return
    for j, series in enumerate(survey.series):
        if not survey.present[j]:
            continue
        tried = _tried(survey, j)
        if series.choices is not None:
            kept = tried[_holds(survey, _line(survey, j, tried))]
            choices = [series.choices[int(index)] for index in kept]
            yield Leeway(parameter=series.name, low=None, high=None, choices=choices)
            continue
        ends = []
        for farthest in (tried[0], tried[-1]):
            shares = np.linspace(0, 1, _RUNGS) ** 2
            line = _line(survey, j, survey.centre[j] + shares * (farthest - survey.centre[j]))
            rung = (
                np.append(_holds(survey, line) & _moves_alone(survey, j, line), False).argmin() - 1
            )
            ends.append(survey.values(line[[max(int(rung), 0)]])[0, j])
        if ends[0] == ends[1] and survey.space.tied[j]:  # a rule lets it move only with others
            continue
        yield Leeway(parameter=series.name, low=ends[0], high=ends[1], choices=None)


def _holds(survey: Survey, inputs: Floats) -> np.ndarray:
    ranges, below, above = survey.ranges, *(survey.means(inputs, s * _LIKELY) for s in (-1, 1))
    goals = np.s_[:, : ranges.low.size]
    inside = (below[goals] >= ranges.low) & (above[goals] <= ranges.high)
    return np.c_[inside, above[:, survey.constraints] <= 0].all(axis=1)


def _moves_alone(survey: Survey, j: int, line: Floats) -> np.ndarray:
    """Where no rule has made another number give way to input `j`."""
    others = survey.space.tied & survey.present & (np.arange(survey.centre.size) != j)
    return np.all(np.abs(line - survey.centre)[:, others] < 1e-9, axis=1)


def _tried(survey: Survey, j: int) -> Floats:
    """The sorted values of one input among the results and the recommendation."""
    return np.unique(np.append(survey.inputs[:, j], survey.centre[j]))


def _line(survey: Survey, j: int, along: Floats) -> Floats:
    """Legal inputs that differ from the recommendation in one place."""
    line = np.tile(survey.centre, (along.size, 1))
    line[:, j] = along
    return survey.features.inputs.legal(line)

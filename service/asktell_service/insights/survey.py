"""A local model of a sample's metrics, about the recommendation. Findings are read from it."""

from typing import NamedTuple

import numpy as np

from asktell_service.insights.sample import Sample, Series
from asktell_service.models.taylor import Taylor
from asktell_service.optimizers.local.evidence import (
    LARGEST,
    Features,
    can_model,
    constraint_outputs,
)
from asktell_service.optimizers.ranges import Ranges
from asktell_service.optimizers.scores import Floats
from asktell_service.space import Space

_FEWEST_RESULTS = 15
_RESULTS_PER_FEATURE = 2
_MOST_OTHER_METRICS = 12


class Survey(NamedTuple):
    """The model's outputs: the goals or else the loss, then other metrics, then constraints."""

    space: Space
    features: Features
    series: list[Series]  # one for each coordinate
    inputs: Floats  # (n, size) of the complete results
    outputs: Floats  # (n, m)
    centre: Floats  # (size,) the recommendation's inputs
    present: np.ndarray  # (size,) false for a parameter that the recommendation lacks
    ranges: Ranges
    metrics: dict[str, int]  # each one's output
    constraints: np.ndarray  # their outputs
    model: Taylor

    def offsets(self, inputs: Floats) -> Floats:
        return self.features.of(inputs) - self.features.of(self.centre)

    def means(self, inputs: Floats, errors: float = 0.0) -> Floats:
        """(k, m) the outputs' means at these inputs, plus this many standard errors."""
        latents, deviations = self.model.predict(self.offsets(inputs))
        return self.model.links.mean(latents + errors * deviations)

    def values(self, inputs: Floats) -> Floats:
        """(k, size) inputs in the user's units."""
        return self.space.values(self.features.inputs.points(inputs))[:, self.space.columns]


def survey(
    space: Space, sample: Sample, goals: tuple[str, ...], ranges: Ranges, recommended: Floats
) -> Survey | None:
    """None if the results are too few for the space, or the space too large for a model."""
    sample = sample.complete()
    count, others = len(sample.results), [name for name in sample.metrics if name not in goals]
    others = [name for name in others if np.isfinite(sample.metrics[name]).mean() > 0.9]
    others = others[:_MOST_OTHER_METRICS]
    if not sample.whole or not can_model(space, max(len(goals), 1) + len(others)):
        return None
    features = Features(space)
    if count < max(_FEWEST_RESULTS, _RESULTS_PER_FEATURE * features.size):
        return None
    values = np.tile(recommended, (count + 1, 1))
    values[1:, [each.column for each in sample.series]] = sample.values
    inputs = features.inputs.of(space.points(values))
    centre, inputs = inputs[0], inputs[1:]
    first = [sample.metrics[name] for name in goals] or [sample.losses]
    told = np.transpose([*first, *(sample.metrics[name] for name in others)])
    constraints = constraint_outputs(sample.constraints, np.ones(count, bool))
    aims = np.append(
        np.nanmean(told.clip(-LARGEST, LARGEST), axis=0), np.zeros(constraints.shape[1])
    )
    aims[: len(first)] = ranges.aims() if goals else np.nan
    outputs = np.c_[told, constraints].clip(-LARGEST, LARGEST)
    metrics = {name: i for i, name in enumerate(goals)}
    metrics |= {name: i for i, name in enumerate(others, len(first))}
    by_column = {each.column: each for each in sample.series}
    return Survey(
        space,
        features,
        [by_column[column] for column in space.columns],
        inputs,
        outputs,
        centre,
        space.exists(recommended[None])[0, space.columns],
        ranges,
        metrics,
        np.arange(told.shape[1], aims.size),
        features.fit(inputs, outputs, aims, centre),
    )

"""The results that local models are fitted to, and the form in which they take them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.models.inputs import Inputs
from asktell_service.models.links import Links, choose_links, soft_links
from asktell_service.models.taylor import Taylor, term_count
from asktell_service.optimizers.history import History
from asktell_service.optimizers.protocol import Domain
from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.optimizers.state import part

Mask = NDArray[np.bool_]

INDICATOR = 0.25  # so another value of a choice lies as far off as a third of a number's range
_MOST_FEATURES = 100
_MOST_WORK = 3e8  # outputs × terms³
_MOST_CONSTRAINTS = 32  # that get a model each; the others share one of their largest
_MOST_RESULTS = 2000
_MOST_NUMBERS = 3_000_000  # outputs × results × terms, in one fit
_CLEARLY_LESS = 0.9  # the share of a plainer link's misfit under which a soft link is taken
_OUTLYING = 1e3  # times as far from an output's aim as the next nearer result
LARGEST = 1e100  # of an output, so that its square is finite


@part("local.rows")
class Rows(NamedTuple):
    inputs: Floats
    losses: Floats
    violations: Floats
    constraints: Floats
    metrics: Floats
    own: Mask  # the local search asked for it

    def scores(self) -> Scores:
        return Scores(self.losses[:, None], self.violations, self.constraints, self.metrics)


HISTORY = History("local", Rows, _MOST_RESULTS)


class Features:
    """Inputs as a model's features: the numbers, then an indicator for each value of a choice."""

    def __init__(self, domain: Domain) -> None:
        self.inputs = Inputs(domain)
        self.ordered = np.flatnonzero(domain.categories == 0)
        self._choices = np.repeat(np.arange(domain.size), domain.categories)
        self._values = np.arange(self._choices.size) - np.searchsorted(self._choices, self._choices)
        self.size = feature_count(domain)

    def of(self, inputs: Floats) -> Floats:
        indicators = (inputs[..., self._choices] == self._values) * INDICATOR
        return np.concatenate([inputs[..., self.ordered], indicators], axis=-1)

    def fit(
        self, inputs: Floats, outputs: Floats, aims: Floats, centre: Floats, exact: bool = False
    ) -> Taylor:
        """A model about `centre`, of as many of the nearest results as its cost allows.

        An output is modelled most closely near its aim, which may be NaN. `exact` results close
        in on one point, where they would look piled up, so they get no links.
        """
        offsets, outputs = self.of(inputs) - self.of(centre), _tamed(outputs, aims)
        terms = term_count(self.size, self.ordered.size)
        most = max(_MOST_NUMBERS // (2 * aims.size * terms), 2 * self.size)
        if exact:  # the farther ones then count for nothing
            most = min(most, 3 * terms)
        nearest = np.argsort(np.square(offsets).sum(axis=1), kind="stable")[:most]
        if exact:
            links = Links.identity(aims.size)
            return Taylor(offsets[nearest], outputs[nearest], self.ordered.size, links)

        soft = soft_links(outputs, aims)
        twice, kept = np.flatnonzero(soft.is_soft), np.arange(aims.size)
        links = Links._make(map(np.append, choose_links(outputs, aims), soft.pick(twice)))
        outputs = np.c_[outputs, outputs[:, twice]]
        model = Taylor(offsets[nearest], outputs[nearest], self.ordered.size, links)
        levels_off = model.misfit[aims.size :] < _CLEARLY_LESS * model.misfit[twice]
        kept[twice[levels_off]] = aims.size + np.flatnonzero(levels_off)
        model.keep(kept)
        return model


def constraint_outputs(constraints: Floats, complete: Mask) -> Floats:
    """A column for each place that every list has, and one for the largest of the others."""
    known = np.isfinite(constraints[complete])
    known = known[known.any(axis=1)]  # a stopped trial has told none
    shared = min(int(known.all(axis=0).sum()), _MOST_CONSTRAINTS)
    outputs = constraints[:, :shared]
    if shared < constraints.shape[1]:
        outputs = np.c_[outputs, np.fmax.reduce(constraints[:, shared:], axis=1)]
    return np.where(complete[:, None], outputs, np.nan)


def can_model(domain: Domain, outputs: int) -> bool:
    """Whether a fit would take no more than a fraction of a second."""
    size, ordered = feature_count(domain), int(np.sum(domain.categories == 0))
    return 0 < size <= _MOST_FEATURES and outputs * term_count(size, ordered) ** 3 <= _MOST_WORK


def feature_count(domain: Domain) -> int:
    return int(np.maximum(domain.categories, 1).sum())


def _tamed(outputs: Floats, aims: Floats) -> Floats:
    """Without the huge numbers that workers send as a penalty."""
    outputs = outputs.clip(-LARGEST, LARGEST)
    gaps = np.abs(outputs - np.where(np.isnan(aims), np.fmin.reduce(outputs), aims))
    for column, output in zip(gaps.T, outputs.T, strict=True):
        sizes = np.unique(column[column > 0])
        sizes = sizes[max(sizes.size // 2 - 1, 0) :]
        if (jumps := sizes[1:][sizes[1:] > _OUTLYING * sizes[:-1]]).size:
            output[column >= jumps[0]] = np.nan
    return outputs

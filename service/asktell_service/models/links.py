"""The scale on which a metric is modelled: its own, or a logit where it saturates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.models.inputs import Floats

_PILE_DEPTH = 0.1  # of the way from the extreme result to the aim
_FEWEST_IN_A_PILE = 3
_OUTER, _SHORT_SIDE = 0.7, 0.3  # shares of the farthest result's distance from the aim
_FARTHEST = 30.0  # logits


class Links(NamedTuple):
    """For each of m outputs: mean = floor + span · logistic(latent), or the latent itself."""

    floor: Floats
    span: Floats  # 0 where the latent is the mean
    aim: Floats  # the share of the span at which accuracy matters
    # The noise of a count of wins vanishes at its ends. Past a soft end, results scatter as ever.
    is_soft: NDArray[np.bool_]

    @classmethod
    def identity(cls, count: int) -> "Links":
        return cls(np.zeros(count), np.zeros(count), np.full(count, 0.5), np.zeros(count, bool))

    def pick(self, outputs: NDArray[np.intp] | slice) -> "Links":
        return Links._make(column[outputs] for column in self)

    def latent(self, means: Floats) -> Floats:
        """Of (..., m) means. Past a floor or a ceiling it is infinite."""
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = ((means - self.floor) / self.span).clip(0, 1)
            return np.where(self.span > 0, np.log(shares) - np.log1p(-shares), means)

    def mean(self, latents: Floats) -> Floats:
        return np.where(self.span > 0, self.floor + self.span * logistic(latents), latents)

    def slope(self, latents: Floats) -> Floats:
        """The derivative of `mean`."""
        shares = logistic(latents)
        return np.where(self.span > 0, self.span * shares * (1 - shares), 1.0)

    def slope_at_aim(self) -> Floats:
        return np.where(self.span > 0, self.span * self.aim * (1 - self.aim), 1.0)


def logistic(latents: Floats) -> Floats:
    return 1 / (1 + np.exp(-latents.clip(-_FARTHEST, _FARTHEST)))


def choose_links(outputs: Floats, aims: Floats) -> Links:
    """A logit for each of the (n, m) outputs whose results pile up at an extreme, as wins do.

    Only the results' spacing counts, so a rate gets the same link in percent. An aim of NaN
    keeps the output's own scale.
    """
    links = Links.identity(aims.size)
    for j, aim in enumerate(aims):
        gaps = outputs[:, j][np.isfinite(outputs[:, j])] - aim
        below, above = _pile(-gaps), _pile(gaps)
        if below or above:
            # An end with no pile is put well beyond the results.
            room = max(below, above) + 2 * np.abs(gaps[gaps * (below - above) > 0]).max(initial=0)
            below, above = below or room, above or room
            links.floor[j], links.span[j] = aim - below, below + above
            links.aim[j] = below / (below + above)
    return links


def soft_links(outputs: Floats, aims: Floats) -> Links:
    """Logits that level off among each output's outermost results, where it has any.

    Luck keeps many a win rate from 0 and 1, and noise then hides the pile. Only a fit can tell
    whether such a link is better than that of `choose_links`.
    """
    links = Links.identity(aims.size)
    for j, aim in enumerate(aims):
        gaps = outputs[:, j][np.isfinite(outputs[:, j])] - aim
        ends = np.array([_outer(-gaps), _outer(gaps)])
        if ends.any() and np.unique(gaps).size > _FEWEST_IN_A_PILE:
            below, above = np.where(ends < _SHORT_SIDE * ends.max(), ends.max(), ends)
            links.floor[j], links.span[j] = aim - below, below + above
            links.aim[j], links.is_soft[j] = below / (below + above), True
    return links


def _outer(gaps: Floats) -> float:
    outer = gaps[gaps > _OUTER * gaps.max(initial=0)]
    return float(np.median(outer)) if outer.size else 0.0


def _pile(gaps: Floats) -> float:
    """The largest gap if it is positive and many results lie at it; else 0."""
    largest = float(gaps.max(initial=0))
    piled = np.count_nonzero(gaps > (1 - _PILE_DEPTH) * largest)
    enough = piled >= _FEWEST_IN_A_PILE or np.count_nonzero(gaps == largest) > 1
    # Of the results that are nearer to the extreme than to the aim, as if they were spread evenly.
    expected = 2 * _PILE_DEPTH * np.count_nonzero(gaps > largest / 2)
    return largest if enough and piled > 1.5 * expected + 1.5 * expected**0.5 else 0.0

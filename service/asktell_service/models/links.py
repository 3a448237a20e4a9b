"""The scale on which a metric is modelled: its own, or a logit where it saturates."""

from typing import NamedTuple

import numpy as np

from asktell_service.models.inputs import Floats

_PILE_DEPTH = 0.1  # of the way from the extreme result to the aim
_FEWEST_IN_A_PILE = 3
_FARTHEST = 30.0  # logits


class Links(NamedTuple):
    """For each of m outputs: mean = floor + span · logistic(latent), or the latent itself."""

    floor: Floats
    span: Floats  # 0 where the latent is the mean
    aim: Floats  # the share of the span at which accuracy matters

    @classmethod
    def identity(cls, count: int) -> "Links":
        return cls(np.zeros(count), np.zeros(count), np.full(count, 0.5))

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


def _pile(gaps: Floats) -> float:
    """The largest gap if it is positive and many results lie at it; else 0."""
    largest = float(gaps.max(initial=0))
    piled = np.count_nonzero(gaps > (1 - _PILE_DEPTH) * largest)
    enough = piled >= _FEWEST_IN_A_PILE or np.count_nonzero(gaps == largest) > 1
    # Of the results that are nearer to the extreme than to the aim, as if they were spread evenly.
    expected = 2 * _PILE_DEPTH * np.count_nonzero(gaps > largest / 2)
    return largest if enough and piled > 1.5 * expected + 1.5 * expected**0.5 else 0.0

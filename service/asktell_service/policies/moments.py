"""The running mean and variance of a policy's inputs, proof against a simulation that blows up.

One huge observation would make an input's variance huge, and so mute it for good. So workers'
reports vote, input by input. One that is far wider than the statistics is left out, and statistics
that most reports contradict, as when the first was the wild one, start afresh.
"""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import part

# An observation that varies less than this, outright or beside its mean, counts as constant.
_LEAST_STD, _LEAST_SHARE_OF_MEAN = 1e-8, 1e-6
_FAR = 30.0  # a ratio of spreads
_FIRST_LEAD, _SAFE_LEAD, _LARGEST_LEAD = 2, 8, 16  # in votes
_ZERO_IS_FAR = 3.0  # standard deviations from the mean; one less is near


@part("observations")
class Moments(NamedTuple):
    counts: Floats  # (inputs,) 0 for an input that a fork has added
    mean: Floats
    variance: Floats
    keeps_zero: bool = False  # an input whose values lie around 0 is not centred

    @property
    def varies(self) -> np.ndarray:
        return np.sqrt(self.variance) > _LEAST_STD + _LEAST_SHARE_OF_MEAN * np.abs(self.mean)

    def origin_and_unit(self) -> tuple[Floats, Floats]:
        """A constant has the unit 1, since its weights would otherwise magnify rounding errors."""
        std = np.where(self.varies, np.sqrt(self.variance), 1.0)
        if not self.keeps_zero:
            return self.mean, std
        kept = self.varies * self.mean * (_ZERO_IS_FAR - np.abs(self.mean) / std).clip(0, 1)
        return self.mean - kept, np.hypot(std, kept)

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both samples together. `other` must not be empty."""
        counts = self.counts + other.counts
        share, gap = other.counts / counts, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Moments(counts, self.mean + share * gap, variance, self.keeps_zero)


@part("observations.votes")
class Votes(NamedTuple):
    lead: Floats  # (inputs,) of the reports that agree with the statistics, over the others
    last_mean: Floats

    @classmethod
    def first(cls, report: Moments) -> "Votes":
        return cls(np.full(report.mean.size, float(_FIRST_LEAD)), report.mean)

    @classmethod
    def inherited(cls, moments: Moments) -> "Votes":
        """For statistics that a search has long relied on."""
        return cls(np.where(moments.varies, _LARGEST_LEAD, _FIRST_LEAD) * 1.0, moments.mean)


def update(moments: Moments, votes: Votes, report: Moments) -> tuple[Moments, Votes]:
    """Take one worker's report."""
    squares = report.variance + (report.mean - moments.mean) ** 2
    is_wide = moments.varies & (squares > _FAR**2 * moments.variance)
    # An input may hold still in each episode and differ between them.
    own = report._replace(variance=report.variance + (report.mean - votes.last_mean) ** 2)
    # A policy that has learned to hold something steady sees narrow values too.
    is_narrow = (own.variance < moments.variance / _FAR**2) & (votes.lead < _SAFE_LEAD)
    vote = np.where(is_wide | is_narrow, -1, 1) * (is_wide | moments.varies & own.varies)
    lead = np.minimum(votes.lead + vote, _LARGEST_LEAD)
    kept = np.where(is_wide, moments[:3], moments.merged(report)[:3])
    counts, mean, variance = np.where(lead < 0, report[:3], kept)
    return (
        Moments(counts, mean, variance, moments.keeps_zero),
        Votes(np.where(lead < 0, _FIRST_LEAD, lead), report.mean),
    )

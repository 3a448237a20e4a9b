"""What every source of trials offers a search."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from asktell_service.optimizers.protocol import TAG_WIDTH, Budget, Floats, Integers, Pending
from asktell_service.optimizers.scores import Scores
from asktell_service.optimizers.state import State

OWN_SEED = -1


class Trials(NamedTuple):
    """Trials as a search hands them out, and as it gets them back."""

    sources: Sequence[str]  # the name of each one's source
    values: Floats  # (n, width)
    points: Floats  # (n, size)
    tags: Integers  # (n, TAG_WIDTH), which only a trial's own source reads
    opponents: Floats | None = None  # (n, width) in self-play

    def rows(self, which: Any) -> "Trials":
        sources, *arrays = (np.asarray(column)[which] for column in self if column is not None)
        return Trials(sources.tolist(), *arrays)


class Proposal(NamedTuple):
    """New trials of one source. The search fills in what is left out."""

    values: Floats
    tags: Integers
    points: Floats | None = None  # else those of the values
    generations: Integers | None = None  # else the current one
    seeds: Integers | None = None  # for the simulation; else, and where it is OWN_SEED, a fresh one
    opponents: Floats | None = None  # in self-play, their values; else the start's


class Source(Protocol):
    name: str  # stored with each of its trials

    def start(self, state: State) -> None: ...

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Proposal | None:
        """At most `count` trials."""

    def tell(self, state: State, trials: Trials, scores: Scores, pending: Pending) -> None:
        """Take the results of its own trials."""

    def release(self, state: State, trials: Trials) -> None:
        """Its own trials expired or were skipped. Their results may still come."""


def blank_tags(count: int) -> Integers:
    return np.zeros((count, TAG_WIDTH), np.int64)

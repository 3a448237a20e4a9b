"""What a search takes from a session and hands back."""

from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import TAG_WIDTH, Floats, Integers, Results

# Column 0 of a tag is the optimizer's restart, or one of these for a trial that it did not ask.
QUEUED = -1
RERUN = -2


class Budget(NamedTuple):
    used: int  # results so far
    limit: int | None
    has_target: bool = False  # a noisy session must then re-run its finalists as it goes


class Asked(NamedTuple):
    points: Floats  # (n, size)
    values: Floats  # (n, width)
    tags: Integers  # (n, TAG_WIDTH); column 1 is the generation
    seeds: Integers  # (n,)


class Recommendation(NamedTuple):
    """The last three come from re-runs of these very values, or are None."""

    values: Floats
    loss: float | None = None
    interval: tuple[float, float] | None = None
    samples: int | None = None


def own_tags(kind: int, count: int) -> Integers:
    tags = np.zeros((count, TAG_WIDTH), np.int64)
    tags[:, 0] = kind
    return tags


def select(results: Results, rows: np.ndarray) -> Results:
    gradients = None if results.gradients is None else results.gradients[rows]
    return Results(
        results.points[rows],
        results.tags[rows],
        results.losses[rows],
        results.violations[rows],
        gradients,
    )

"""Which goals cannot be met together, near a recommendation that misses some."""

from collections.abc import Iterator

import numpy as np

from asktell_service.insights.survey import Survey
from asktell_service.optimizers.local.cost import Cost, goal_limits
from asktell_service.optimizers.local.evidence import INDICATOR
from asktell_service.optimizers.scores import Floats

_CLOSE, _NEARBY, _FARTHEST = 0.02, 0.1, 0.5  # of each range
_ERRORS = 2.0  # by which each metric is given the benefit of the doubt
_LEFT_IN_DOUBT = 0.1  # of the least miss², which must remain even so
_LEFT_NEARBY = 0.6  # and remain after any move nearby
_MOST_GOALS = 12


def conflicts(survey: Survey, is_moved: np.ndarray) -> Iterator[list[int]]:
    """Sets of goals, each of which cannot be met whole, and could be without any one of them.

    Only goals whose metric `is_moved` by a parameter count: a flat one may change farther off.
    """
    ranges = survey.ranges
    if not ranges.low.size or not survey.features.ordered.size:
        return
    misses = ranges.misses(survey.means(survey.centre[None])[0, : ranges.low.size])
    goals = [i for i in np.argsort(misses).tolist() if is_moved[i]][-_MOST_GOALS:]
    if not misses[goals].any():
        return
    compromise, _ = _least_miss(survey, goals, np.zeros(survey.features.size), _FARTHEST, 1.0)
    while _is_impossible(survey, goals, compromise):
        conflict = goals
        for goal in goals:
            rest = [other for other in conflict if other != goal]
            conflict = rest if _is_impossible(survey, rest, compromise) else conflict
        yield sorted(conflict)
        goals = [goal for goal in goals if goal not in conflict]


def _is_impossible(survey: Survey, goals: list[int], compromise: Floats) -> bool:
    """At the best compromise these goals' miss is one that neither doubt nor a move removes."""
    least = _least_miss(survey, goals, compromise, _CLOSE, 0.0)[1] if goals else 0.0
    return (
        least > 1e-6
        and _least_miss(survey, goals, compromise, _CLOSE, -_ERRORS)[1] > _LEFT_IN_DOUBT * least
        and _least_miss(survey, goals, compromise, _NEARBY, 0.0)[1] > _LEFT_NEARBY * least
    )


def _least_miss(
    survey: Survey, goals: list[int], start: Floats, reach: float, errors: float
) -> tuple[Floats, float]:
    """Where, within `reach` of an offset, these goals' value is least, and that value.

    Each miss counts as this many standard errors larger. Choices may take any mixture of their
    values, which can only make it smaller.
    """
    inputs, features = survey.features.inputs, survey.features
    limits = goal_limits(survey.model, survey.ranges, 0.0, np.array([[0.0, errors, 1.0]]))
    limits = type(limits)._make(column[np.isin(limits.output, goals)] for column in limits)
    cost = Cost(survey.model, limits, survey.constraints[:0])
    bounds = np.array([[0.0], [INDICATOR]]).repeat(features.size, axis=1)
    bounds[:, : features.ordered.size] = np.array([inputs.low, inputs.high])[:, features.ordered]
    low, high = np.clip([start - reach, start + reach], *(bounds - features.of(survey.centre)))
    offset = cost.minimize(start, low, high)
    return offset, float(cost.at(offset[None])[0])

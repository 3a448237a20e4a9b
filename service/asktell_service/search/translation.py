"""Translate what one search has learned into a space with other bounds or other parameters."""

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.elite import summarize
from asktell_service.optimizers.protocol import Belief, Floats, Integers
from asktell_service.space import Space

# The least spread: in a fork that only goes on; in one where a change may have moved the optimum
# of every coordinate; and for a coordinate that has been given room where it was held back.
_GOING_ON, _DISTURBED, _FREED = 1e-8, 0.1, 0.7
_LEAST_DOUBT = 0.2  # about an unordered value
_NEAR_A_BOUND = 0.3
_LEAST_ELITE = 10
_FAR = 1e100  # in coordinates; its square is still finite

Mask = NDArray[np.bool_]


def translate(belief: Belief, parent: Space, child: Space) -> Belief:
    """The parent's belief in the child's coordinates. Whatever is new starts as it would alone."""
    middle = parent.snap(belief.centre[None])[0]
    reach = np.where(parent.categories > 0, 0, belief.spread)
    probes = np.clip([middle, middle - reach, middle + reach], parent.low, parent.high)
    values = child.carry(parent, parent.values(probes))
    values[:, _restarted(parent, child)] = np.nan
    new = np.isnan(values[0, child.columns])
    centre, below, above = np.clip(child.points(fill(values, child)), -_FAR, _FAR)
    spread = np.maximum(above - centre, centre - below)

    source = _sources(parent, child)
    kept = source >= 0
    was_constant = ~kept & (spread == 0)
    freed = _freed(middle, reach, source, parent, child) | was_constant
    moved = not np.allclose(child.values(centre[None]), values[:1], rtol=1e-9, atol=0)
    disturbed = moved or freed.any() or not kept.all() or child.size != parent.size
    spread = np.maximum(spread, np.where(freed, _FREED, _DISTURBED if disturbed else _GOING_ON))
    unordered = kept & (child.categories > 0)
    spread[unordered] = np.maximum(belief.spread[source[unordered]], _LEAST_DOUBT)
    spread[new | _with_new_values(parent, child)] = 1
    return Belief(centre, spread, _correlation(belief, source, kept & ~new & ~freed))


def around_the_best(space: Space, values: Floats) -> Belief:
    """A belief made of results alone, given best first."""
    points = space.points(values[: max(_LEAST_ELITE, 4 * space.size)])
    prior = np.full(space.size, 1.0 if len(points) < _LEAST_ELITE else 0.0)
    return summarize(points, space.categories, prior)._replace(centre=points[0])


def fill(values: Floats, space: Space) -> Floats:
    """Replace NaN with the values that the space starts from."""
    start = space.values(space.start[None])[0]
    start = np.where(np.isnan(space.given_start), start, space.given_start)
    return np.where(np.isnan(values), start, values)


def nearest_legal(values: Floats, space: Space) -> Floats:
    """Carried rows, filled in and moved within the bounds and onto the steps."""
    return space.nearest(fill(values, space))


def _restarted(parent: Space, child: Space) -> Mask:
    """The columns of parameters to which the fork gives another start: the user knows better."""
    restarted = np.zeros(child.width, bool)
    for name, new in child.parameters.items():
        if new.start is not None and name in parent.parameters:
            old = parent.parameters[name]
            restarted[new.columns] = old.start is None or old.spec.start != new.spec.start
    return restarted


def _with_new_values(parent: Space, child: Space) -> Mask:
    """The child's unordered coordinates that have a value which the parent could not try."""
    gained = np.zeros(child.width, bool)
    for name, new in child.parameters.items():
        if new.categories and name in parent.parameters:
            in_parent = parent.parameters[name].carry(new, new.ladder()[:, None])
            gained[new.columns] = np.isnan(in_parent).any()
    return gained[child.columns]


def _sources(parent: Space, child: Space) -> Integers:
    """For each of the child's coordinates, the parent's that means the same, or -1."""
    by_column = np.full(parent.width, -1)
    by_column[parent.columns] = np.arange(parent.size)
    source = np.full(child.width, -1)
    for name, new in child.parameters.items():
        old = parent.parameters.get(name)
        if old is not None and type(old) is type(new) and len(old.axes) == len(new.axes):
            source[new.columns] = by_column[old.columns]
    return source[child.columns]


def _freed(centre: Floats, spread: Floats, source: Integers, parent: Space, child: Space) -> Mask:
    """The child's coordinates that lay against a bound which has now moved outward."""
    freed = np.zeros(child.size, bool)
    near = 2 * spread + parent.steps(centre) + _NEAR_A_BOUND
    kept = (source >= 0) & (child.categories == 0)
    for old, new, outward in ((parent.low, child.low, -1), (parent.high, child.high, 1)):
        room = outward * (_edge(child, new)[kept] - _edge(parent, old)[source[kept]])
        freed[kept] |= (np.abs(old - centre) < near)[source[kept]] & (room > 0)
    return freed


def _edge(space: Space, bound: Floats) -> Floats:
    return space.values(np.clip(bound, -_FAR, _FAR)[None])[0, space.columns]


def _correlation(belief: Belief, source: Integers, kept: Mask) -> Floats | None:
    if belief.correlation is None or len(source) > 2 * len(belief.centre):
        return None
    correlation = np.eye(len(source))
    correlation[np.ix_(kept, kept)] = belief.correlation[np.ix_(source[kept], source[kept])]
    return correlation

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
    values = child.carry(parent, parent.box.values(probes))
    values[:, _restarted(parent, child)] = np.nan
    new = np.isnan(values[0, child.columns])
    centre, below, above = np.clip(child.points(fill(values, child)), -_FAR, _FAR)
    spread = np.maximum(above - centre, centre - below)
    moved = not np.allclose(child.box.values(centre[None]), values[:1], rtol=1e-9, atol=0)
    if child.tied.any():
        legal = nearest_legal(values[:1], child)
        shift = child.points(legal)[0].clip(-_FAR, _FAR) - centre
        shift *= child.tied & child.exists(legal)[0, child.columns]
        centre, spread = centre + shift, np.maximum(spread, np.minimum(np.abs(shift) / 2, 1))
        moved = moved or np.abs(shift).max() > 1e-6

    source = _sources(parent, child)
    kept = source >= 0
    was_constant = ~kept & (spread == 0)
    freed = _freed(middle, reach, source, parent, child) | was_constant | _untied(parent, child)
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
    return describe(space, points, prior)._replace(centre=_with_stand_ins(space, points)[0])


def describe(space: Space, points: Floats, prior: Floats) -> Belief:
    """As `summarize`; points say nothing about a parameter that they lack."""
    belief = summarize(_with_stand_ins(space, points), space.categories, prior)
    counts = space.present(points).sum(axis=0)
    least = np.where(counts < len(points), 1 / np.maximum(counts, 1), 0)
    return belief._replace(spread=np.maximum(belief.spread, least))


def _with_stand_ins(space: Space, points: Floats) -> Floats:
    """What a point lacks is taken from the first point that has it."""
    present = space.present(points)
    return np.where(present, points, points[present.argmax(axis=0), np.arange(space.size)])


def fill(values: Floats, space: Space) -> Floats:
    """Replace NaN with the values that the space starts from."""
    return np.where(np.isnan(values), space.defaults, values)


def nearest_legal(values: Floats, space: Space) -> Floats:
    """Carried rows, filled in and moved within the bounds and the rules, and onto the steps."""
    return space.nearest(fill(values, space))


def _restarted(parent: Space, child: Space) -> Mask:
    """The columns of parameters to which the fork gives another start: the user knows better."""
    restarted = np.zeros(child.width, bool)
    for name, new in child.parameters.items():
        if new.start is not None and name in parent.parameters:
            old = parent.parameters[name]
            restarted[new.columns] = old.start is None or old.spec.start != new.spec.start
    return restarted


def _untied(parent: Space, child: Space) -> Mask:
    """The child's coordinates that a rule or an order held, which is now gone or changed."""
    kept = [each[1:4] for sums in child.sums for each in sums.sums]
    lifted = [each for sums in parent.sums for each in sums.sums if each[1:4] not in kept]
    names, untied = {name for each in lifted for name in each.weights}, np.zeros(child.width, bool)
    for name in child.parameters.keys() & parent.parameters.keys():
        new, old = child.parameters[name], parent.parameters[name]
        reordered = old.tie and old.spec.monotone != getattr(new.spec, "monotone", None)
        untied[new.columns] = name in names or bool(reordered)
    return untied[child.columns]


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
    return space.box.values(np.clip(bound, -_FAR, _FAR)[None])[0, space.columns]


def _correlation(belief: Belief, source: Integers, kept: Mask) -> Floats | None:
    if belief.correlation is None or len(source) > 2 * len(belief.centre):
        return None
    correlation = np.eye(len(source))
    correlation[np.ix_(kept, kept)] = belief.correlation[np.ix_(source[kept], source[kept])]
    return correlation

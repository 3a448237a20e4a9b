"""The branches of a conditional space: each fixes a choice that others depend on."""

import itertools
from collections.abc import Mapping

import numpy as np

from asktell_service.space.axes import Floats
from asktell_service.space.box import Box
from asktell_service.space.conditions import Conditions

_MOST_BRANCHES = _MOST_PARENTS = 64
_MOST_ROUTES = 4  # to one parameter

Path = Mapping[str, float]  # the value of a parent, and those of the parents that it needs


def branches(box: Box, conditions: Conditions, ruled: set[str]) -> Floats:
    """(k, size) coordinates: NaN where a branch leaves one free, and the start where it lacks one.

    Integers have an order, along which a search finds its way, so no branch ends in one. Nor
    does any pass through one that is `ruled`, which cannot be fixed by itself.
    """
    needed = {each.parent for own in conditions.own.values() for each in own}
    if len(needed) > _MOST_PARENTS:
        return np.empty((0, box.size))
    paths: list[Path] = []
    routes: dict[str, list[Path]] = {}  # by parent, the ways to make it exist
    for name in filter(needed.__contains__, conditions.order):
        routes[name] = _routes(name, conditions, routes)
        if len(paths) < 4 * _MOST_BRANCHES:
            values = range(min(box.parameters[name].categories, _MOST_BRANCHES))
            paths += [{**route, name: value} for route in routes[name] for value in values]
    leaves = [path for path in paths if not any(path.items() < each.items() for each in paths)]
    leaves = [path for path in leaves if ruled.isdisjoint(path)][:_MOST_BRANCHES]
    return np.reshape(
        [_coordinates(box, conditions, path) for path in leaves], (len(leaves), box.size)
    )


def _routes(name: str, conditions: Conditions, routes: Mapping[str, list[Path]]) -> list[Path]:
    found: list[Path] = [{}]
    for each in sorted(conditions.own[name], key=lambda each: each.parent):
        ways = itertools.product(found, routes[each.parent], sorted(each.values)[:_MOST_ROUTES])
        pairs = ((old, {**route, each.parent: value}) for old, route, value in ways)
        agreed = ({**old, **new} for old, new in pairs if {**old, **new} == {**new, **old})
        found = list(itertools.islice(agreed, _MOST_ROUTES))
    return found


def _coordinates(box: Box, conditions: Conditions, path: Path) -> Floats:
    row, held, absent = box.values(box.start[None])[0], np.zeros(box.width, bool), set()
    for name, own in conditions.own.items():
        columns = box.parameters[name].columns
        if name in path:
            row[columns], held[columns] = path[name], True
        elif any(
            each.parent in absent or (each.parent in path and path[each.parent] not in each.values)
            for each in own
        ):
            absent.add(name)
            held[columns] = True
    return np.where(held[box.columns], box.points(row[None])[0], np.nan)

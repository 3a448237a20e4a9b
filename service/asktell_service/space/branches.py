"""The branches of a conditional space: each fixes a choice that others depend on."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from asktell_service.space.axes import Floats
from asktell_service.space.box import Box
from asktell_service.space.conditions import Conditions

_MOST_BRANCHES = 64

Path = Mapping[str, float]  # the value of a parent, and those of the parents that it needs


def branches(box: Box, conditions: Conditions, ruled: set[str]) -> Floats:
    """(k, size) coordinates: NaN where a branch leaves one free, and the start where it lacks one.

    Integers have an order, along which a search finds its way, so no branch ends in one. Nor
    does any pass through one that is `ruled`, which cannot be fixed by itself.
    """
    needed = {each.parent for own in conditions.own.values() for each in own}
    ends = [name for name in conditions.order if name in needed and box.parameters[name].categories]
    paths: list[Path] = []
    routes: dict[str, list[Path]] = {}  # by parent, the ways to make it exist
    for name in filter(needed.__contains__, conditions.order):
        routes[name] = list(itertools.islice(_routes(name, conditions, routes), _MOST_BRANCHES))
        if name in ends and len(paths) < 4 * _MOST_BRANCHES:
            values = range(min(box.parameters[name].categories, _MOST_BRANCHES))
            paths += [{**route, name: value} for route in routes[name][:4] for value in values]
    leaves = [path for path in paths if not any(path.items() < each.items() for each in paths)]
    leaves = [path for path in leaves if ruled.isdisjoint(path)][:_MOST_BRANCHES]
    return np.reshape(
        [_coordinates(box, conditions, path) for path in leaves], (len(leaves), box.size)
    )


def _routes(name: str, conditions: Conditions, routes: Mapping[str, list[Path]]) -> Iterator[Path]:
    options = [
        [
            {**route, each.parent: value}
            for route in routes[each.parent]
            for value in sorted(each.values)[:_MOST_BRANCHES]
        ]
        for each in sorted(conditions.own[name], key=lambda each: each.parent)
    ]
    for parts in itertools.islice(itertools.product(*options), 4 * _MOST_BRANCHES):
        merged = {key: value for part in parts for key, value in part.items()}
        if all(part.items() <= merged.items() for part in parts):
            yield merged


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

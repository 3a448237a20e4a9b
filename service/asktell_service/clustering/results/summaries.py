"""A few words on what sets each cluster apart: from all rows, and from clusters much like it."""

import math
from collections import defaultdict

import numpy as np

from asktell_service.clustering.features.mapping import Features
from asktell_service.readers.options import Unit

_NOTABLE = 0.4  # stds from the overall mean
_MOST_WORDS = 3
_MOST_ROUNDS = 12


def summarize(
    centers: list[list[float]], deviations: np.ndarray, features: Features, units: dict[str, Unit]
) -> list[str]:
    """Clusters that would get the same words also get their value where they differ most."""
    plain = {each.name for each in features.inputs if each.categories is None}
    units = units | {name: "%" for name in features.names if name not in plain}
    words = [_standing_out(row, features.names, plain) for row in deviations]
    values: list[dict[int, str]] = [{} for _ in centers]
    for _ in range(_MOST_ROUNDS):  # each parts at least the closest two of every group
        for twins in _alike(words, values):
            for cluster, rival in zip(twins, twins[_nearest(deviations[twins])], strict=True):
                i = int(np.abs(deviations[cluster] - deviations[rival]).argmax())
                unit = units.get(features.names[i], "")
                values[cluster][i] = _told_apart(centers[cluster][i], centers[rival][i], unit)
    return [_sentence(*each, features.names) for each in zip(words, values, strict=True)]


def _standing_out(deviations: np.ndarray, names: list[str], plain: set[str]) -> dict[int, str]:
    words = {}
    for i in np.argsort(-np.abs(deviations), kind="stable")[:_MOST_WORDS].tolist():
        if abs(deviations[i]) >= _NOTABLE:
            above, below = ("high", "low") if names[i] in plain else ("often", "seldom")
            words[i] = f"{above if deviations[i] > 0 else below} {names[i]}"
    return words


def _alike(words: list[dict[int, str]], values: list[dict[int, str]]) -> list[np.ndarray]:
    """The groups of clusters that say the same, in whatever order."""
    groups = defaultdict(list)
    for cluster, said in enumerate(zip(words, values, strict=True)):
        groups[tuple(frozenset(part.items()) for part in said)].append(cluster)
    return [np.array(group) for group in groups.values() if len(group) > 1]


def _nearest(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    nearest = np.empty(len(points), int)
    for i, point in enumerate(centred):
        distances = squares - 2 * (centred @ point)
        distances[i] = np.inf
        nearest[i] = distances.argmin()
    return nearest


def _told_apart(value: float, other: float, unit: Unit) -> str:
    """To two digits, or as many more as show the difference."""
    if unit == "%":
        return _told_apart(100 * value, 100 * other, "") + "%"
    finest = min((size for size in (abs(value) / 10, abs(value - other) / 2) if size), default=1)
    finest = max(finest, abs(value - other) / 1000)
    rounded = round(value, -math.floor(math.log10(finest)))
    digits = f"{abs(rounded):{',' * (abs(rounded) >= 10_000)}.15g}"
    return "-" * (rounded < 0) + (f"{digits} s" if unit == "duration" else unit + digits)


def _sentence(words: dict[int, str], values: dict[int, str], names: list[str]) -> str:
    parts = [f"{text} (about {values[i]})" if i in values else text for i, text in words.items()]
    others = [f"{names[i]} about {value}" for i, value in values.items() if i not in words]
    return ", ".join([*(parts or ["near the average"]), *others])

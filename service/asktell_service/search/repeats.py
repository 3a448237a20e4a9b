"""Without noise, a point is worth one trial. These are the points that have had theirs."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State, part
from asktell_service.space import Space

_BUCKETS = 64
_ALTERNATIVES = 24


@part("repeats.seen")
class _Seen(NamedTuple):
    """One bucket of the points' hashes."""

    hashes: NDArray[np.uint64]


def note(state: State, row: Floats, *, seen: bool) -> bool:
    """Remember or forget a row of values. Returns whether that changed anything."""
    key = _hash(row)
    bucket = int(key[0]) % _BUCKETS
    hashes = state.get(_Seen, bucket).hashes if state.has(_Seen, bucket) else key[:0]
    if (hashes == key).any() == seen:
        return False
    state.put(_Seen(np.append(hashes, key) if seen else hashes[hashes != key]), bucket)
    return True


class DiscreteBranches:
    """Where every float is absent, many points of a conditional space are the same trial."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._smooth = space.columns[np.isinf(space.box.levels)]

    def claim(self, state: State, points: Floats) -> Floats:
        """A point that would repeat a trial has ever more of its coordinates drawn anew."""
        space, points = self._space, points.copy()
        values = space.values(points)
        for i in self._discrete(values):
            if note(state, values[i], seen=True):
                continue
            rng = np.random.default_rng([i, *_hash(points[i])])
            drawn = space.scatter(int(rng.integers(2**32)), _ALTERNATIVES)
            rates = np.linspace(1 / space.size, 1, _ALTERNATIVES)[:, None]
            others = np.where(rng.random(drawn.shape) < rates, drawn, points[i])
            for point, row in zip(others, space.values(others), strict=True):
                if not self._discrete(row[None]).size or note(state, row, seen=True):
                    points[i] = point
                    break
        return points

    def mark(self, state: State, values: Floats, *, seen: bool) -> None:
        for row in values[self._discrete(values)]:
            note(state, row, seen=seen)

    def _discrete(self, values: Floats) -> NDArray[np.intp]:
        return np.flatnonzero(~self._space.exists(values)[:, self._smooth].any(axis=1))


def _hash(row: Floats) -> NDArray[np.uint64]:
    digest = hashlib.blake2b((row + 0.0).tobytes(), digest_size=8).digest()  # -0.0 is 0.0
    return np.frombuffer(digest, "<u8")

"""Without noise, a point is worth one trial. These are the points that have had theirs."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State, part
from asktell_service.space import Space

_BUCKETS = 64
_ALTERNATIVES = (24, 1_000)  # the second draw is for branches that are rare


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
        """Points that repeat no trial, as far as others can be found."""
        points, values = points.copy(), self._space.values(points)
        for i in self._discrete(values):
            if not note(state, values[i], seen=True):
                points[i] = self._instead(state, points[i], int(i))
        return points

    def _instead(self, state: State, point: Floats, place: int) -> Floats:
        """Ever more of its coordinates are drawn anew."""
        space, rng = self._space, np.random.default_rng([place, *_hash(point)])
        for count in _ALTERNATIVES:
            drawn = space.scatter(int(rng.integers(2**32)), count)
            rates = np.linspace(1 / space.size, 1, count)[:, None]
            others = np.where(rng.random(drawn.shape) < rates, drawn, point)
            rows = space.values(others)
            discrete = set(self._discrete(rows).tolist())
            for i, row in enumerate(rows):
                if i not in discrete or note(state, row, seen=True):
                    return others[i]
        return point

    def mark(self, state: State, values: Floats, *, seen: bool) -> None:
        for row in values[self._discrete(values)]:
            note(state, row, seen=seen)

    def _discrete(self, values: Floats) -> NDArray[np.intp]:
        return np.flatnonzero(~self._space.exists(values)[:, self._smooth].any(axis=1))


def _hash(row: Floats) -> NDArray[np.uint64]:
    digest = hashlib.blake2b((row + 0.0).tobytes(), digest_size=8).digest()  # -0.0 is 0.0
    return np.frombuffer(digest, "<u8")

"""The front of a session's trials, kept up to date with each result.

A front can hold most of a long session's trials. So it is stored in leaves of neighbours, and an
index of the leaves' boxes says which few a new result has to be compared with, and may change.
"""

from typing import NamedTuple

import numpy as np

from asktell_kernels.search.fronts import standings
from asktell_service.optimizers.scores import Floats, Integers
from asktell_service.optimizers.state import State, part

_LEAF = 128  # trials, at most


@part("archive.leaf")
class Members(NamedTuple):
    trials: Integers
    losses: Floats  # (n, m)


@part("archive")
class _Index(NamedTuple):
    """A box around each leaf. One that is empty has a box that holds nothing."""

    lows: Floats  # (leaves, m)
    highs: Floats


def is_beaten(state: State, losses: Floats) -> bool:
    """Whether a trial on the front is nowhere worse than (m,) `losses`, and somewhere better."""
    if not state.has(_Index):
        return False
    leaves = np.flatnonzero(standings(state.get(_Index).lows, losses) > 0).tolist()
    return any(standings(state.get(Members, leaf).losses, losses).max() > 0 for leaf in leaves)


def add(state: State, trial: int, losses: Floats) -> None:
    """Take a feasible result."""
    if not state.has(_Index):
        _put(state, 0, Members(np.array([trial]), losses[None]))
        return
    if is_beaten(state, losses):
        return
    for leaf in np.flatnonzero(standings(state.get(_Index).highs, losses) < 0).tolist():
        old = state.get(Members, leaf)
        if not (stays := standings(old.losses, losses) >= 0).all():
            _put(state, leaf, Members(old.trials[stays], old.losses[stays]))
    leaf = _nearest(state.get(_Index), losses)
    old = state.get(Members, leaf)
    grown = Members(np.append(old.trials, trial), np.vstack([old.losses, losses]))
    if len(grown.trials) <= _LEAF:
        _put(state, leaf, grown)
        return
    lows = state.get(_Index).lows
    widest = (np.ptp(grown.losses / 2, axis=0) / _spans(state.get(_Index))).argmax()
    halves = np.array_split(np.argsort(grown.losses[:, widest], kind="stable"), 2)
    free = next(iter(np.flatnonzero(lows[:, 0] == np.inf).tolist()), len(lows))
    for place, rows in zip((leaf, free), halves, strict=True):
        _put(state, place, Members(grown.trials[rows], grown.losses[rows]))


def members(state: State) -> Members | None:
    if not state.has(_Index):
        return None
    leaves = [state.get(Members, leaf) for leaf in range(len(state.get(_Index).lows))]
    return Members(*map(np.concatenate, zip(*leaves, strict=True)))


def _put(state: State, leaf: int, held: Members) -> None:
    state.put(held, leaf)
    box = held.losses.min(axis=0, initial=np.inf), held.losses.max(axis=0, initial=-np.inf)
    old = state.get(_Index) if state.has(_Index) else _Index(*(end[None][:0] for end in box))
    new = _Index(
        *(
            np.vstack([ends[:leaf], end, ends[leaf + 1 :]])
            for ends, end in zip(old, box, strict=True)
        )
    )
    if not all(map(np.array_equal, old, new)):
        state.put(new)


def _nearest(index: _Index, losses: Floats) -> int:
    with np.errstate(over="ignore"):
        gaps = np.maximum(index.lows / 2 - losses / 2, losses / 2 - index.highs / 2).clip(0)
        return int((gaps / _spans(index)).sum(axis=1).argmin())


def _spans(index: _Index) -> Floats:
    """Half the front's extent in each objective, and above 0."""
    return np.maximum(index.highs.max(axis=0) / 2 - index.lows.min(axis=0) / 2, 1e-300)

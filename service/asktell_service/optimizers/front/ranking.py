"""How results compare in several objectives, whatever their units. `losses` is always (n, m)."""

import numpy as np

from asktell_kernels.search import fronts as kernels
from asktell_service.optimizers.scores import Floats, Integers

_BALANCE = 1e-3  # the weight of the sum, which decides between points with the same worst


def shares(losses: Floats) -> Floats:
    """Finite losses as shares of the way from each objective's best to its worst."""
    gaps = losses / 2 - losses.min(axis=0) / 2
    spans = gaps.max(axis=0)
    return gaps / np.where(spans > 0, spans, 1.0)


def depths(losses: Floats) -> Integers:
    """0 for the front, 1 for the front of the rest, and so on."""
    order, found = np.lexsort(losses.T), np.empty(len(losses), np.int64)
    found[order] = kernels.depths(np.ascontiguousarray(losses[order]))
    return found


def most_balanced_first(losses: Floats) -> Integers:
    """The rows of a front, by their largest share."""
    scaled = shares(losses)
    return np.argsort(scaled.max(axis=1) + _BALANCE * scaled.sum(axis=1), kind="stable")


def best_first(losses: Floats, tiers: Floats, count: int) -> Integers:
    """The best `count` rows: by tier, then by depth, then so that every prefix is well spread."""
    feasible, others = np.flatnonzero(tiers == 0), np.flatnonzero(tiers > 0)
    found, order = depths(losses[feasible]), list[int]()
    for depth in range(found.max(initial=-1) + 1):
        if len(order) >= count:
            break
        layer = feasible[found == depth]
        order += layer[_spread_first(losses[layer])].tolist()
    order += others[np.argsort(tiers[others], kind="stable")].tolist()
    return np.array(order[:count], np.int64)


def _spread_first(losses: Floats) -> Integers:
    """Each objective's best stays to the last, or the front would shrink from its ends."""
    scaled, spared = shares(losses), np.zeros(len(losses), bool)
    spared[(scaled + _BALANCE * scaled.sum(axis=1, keepdims=True)).argmin(axis=0)] = True
    return np.argsort(-kernels.departures(np.ascontiguousarray(scaled), spared))

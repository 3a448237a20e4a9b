"""A bounded sample of the rows, laid on the plane along which they differ most."""

from typing import Any

import numpy as np

from asktell_kernels import clustered_index
from asktell_service.clustering.features.mapping import Features
from asktell_service.clustering.shapes import Axis, Map

POINTS = 2_000
_POOL = 200_000
_POWER_STEPS = 12


def choose_rows(labels: np.ndarray, k: int, seed: int) -> np.ndarray:
    """A sorted random sample, in which small clusters get a few rows more than their share."""
    pool = np.random.default_rng(seed).choice(len(labels), min(len(labels), _POOL), replace=False)
    index = clustered_index(labels[pool], k)
    rank_in_cluster = index.position_of_row - index.starts[labels[pool]]
    priority = np.argsort(rank_in_cluster >= min(10, POINTS // (2 * k)), kind="stable")
    return np.sort(pool[priority[:POINTS]])


def draw_map(sample: np.ndarray, centers: np.ndarray, features: Features, **identities: Any) -> Map:
    """`identities` are the sample's labels, rows and ids."""
    sample, names = sample.astype(np.float64), features.names
    mean, variances = sample.mean(axis=0), sample.var(axis=0)
    if len(names) <= 2:  # the columns themselves read better than any rotation of them
        padding = ((0, 0), (0, 2 - len(names)))
        points, centers = (np.pad(features.to_user_units(x), padding) for x in (sample, centers))
        titles, spreads = [*names, ""][:2], [*variances, 0][:2]
    else:
        directions = _principal_directions(sample - mean)
        points, centers = (sample - mean) @ directions, (centers - mean) @ directions
        titles, spreads = [_title(d, names) for d in directions.T], list(points.var(axis=0))
    total = variances.sum() or 1.0
    axes = [Axis(label=t, explained=s / total) for t, s in zip(titles, spreads, strict=True)]
    x, y = points.T.tolist()
    return Map(axes=axes, x=x, y=y, centers=centers.tolist(), **identities)


def _principal_directions(centred: np.ndarray) -> np.ndarray:
    """(columns, 2), by subspace iteration: a full SVD of a wide table would take minutes."""
    width = centred.shape[1]
    centred = centred / (np.abs(centred).max() or 1.0)
    basis = np.random.default_rng(0).standard_normal((width, min(width, 10)))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    within = centred @ basis
    directions = basis @ np.linalg.eigh(within.T @ within)[1][:, :-3:-1]
    return directions * np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])


def _title(direction: np.ndarray, names: list[str]) -> str:
    weights = np.abs(direction)
    main = [i for i in np.argsort(-weights)[:3] if weights[i] >= weights.max() / 2]
    return ", ".join(f"{'more' if direction[i] > 0 else 'less'} {names[i]}" for i in main)

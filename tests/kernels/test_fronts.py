import itertools

import numpy as np
import pytest

from asktell_kernels.search import fronts


@pytest.mark.parametrize("objectives", [2, 3, 5])
def test_gains_are_those_counted_on_a_grid(objectives):
    rng = np.random.default_rng(objectives)
    front, outcomes = rng.integers(1, 5, (6, objectives)), rng.integers(0, 6, (4, objectives, 2))
    weights, boxes = np.array([0.3, 0.7]), np.array([[[0.0] * objectives, [5.0] * objectives]])
    for point in front:
        boxes = fronts.carve(boxes, point.astype(float))
    levels, owners = np.tile(np.arange(6.0), objectives), np.arange(objectives).repeat(6)
    corners = boxes.astype(np.int64) + 6 * np.arange(objectives)
    gains = fronts.expected_gains(outcomes.astype(float), weights, levels, owners, corners)

    cells = np.array(list(itertools.product(range(5), repeat=objectives)))
    cells = cells[~(front <= cells[:, None]).all(axis=2).any(axis=1)]
    chances = (outcomes[:, None] <= cells[:, :, None]) @ weights
    assert gains == pytest.approx(chances.prod(axis=2).sum(axis=1))


def test_depths_peel_one_front_after_another():
    rows = np.unique(np.random.default_rng(0).integers(0, 6, (60, 3)), axis=0).astype(float)
    found = fronts.depths(rows)
    for depth in range(found.max() + 1):
        rest = rows[found >= depth]
        beaten = [((rest <= own).all(1) & (rest < own).any(1)).any() for own in rest]
        assert (found[found >= depth] > depth).tolist() == beaten


def test_the_most_nearly_beaten_row_goes_first_unless_spared():
    rows = np.array([[0, 1], [0.01, 0.6], [0.5, 0.5], [0.52, 0.2], [1, 0]])
    assert fronts.departures(rows, np.zeros(5, bool)).argsort()[:2].tolist() == [0, 2]
    assert fronts.departures(rows, np.arange(5) == 0).argsort()[[0, -1]].tolist() == [2, 0]

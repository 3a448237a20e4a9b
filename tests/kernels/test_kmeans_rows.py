"""The CPU's passes over the rows, against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest

from asktell_kernels._kmeans import cpu
from asktell_kernels._kmeans.api import nearest, open_rows
from tests.support.arrays import noise


def distances(x, centers, power=2):
    return (abs(x[:, None].astype(float) - centers) ** power).sum(axis=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", ["centers", "boxes"])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (65, 3, 2), (1025, 4, 5), (2111, 7, 17), (999, 35, 33)]
)
def test_moving_centres_always_get_their_nearest_rows_and_the_lowest_wins_a_tie(
    dtype, method, shape
):
    # Sixteenths make the arithmetic exact, and ties common.
    (count, width, k), random = shape, np.random.default_rng(0)
    x = random.integers(-3, 4, (count, width)).astype(dtype)
    rows, centers, before = open_rows(x), x[random.integers(count, size=k)], np.zeros(count)
    for step in (0, 1, 1 / 16, 1 / 16, 0, 1 / 16, 2):
        centers[random.integers(k, size=3), random.integers(width)] += step
        tally = rows.assign(centers, method)
        labels = distances(x, centers, 1 if method == "boxes" else 2).argmin(axis=1)
        np.testing.assert_array_equal(rows.labels(), labels)
        assert tally.changed == (labels != before).sum()
        assert tally.counts.tolist() == np.bincount(labels, minlength=k).tolist()
        if method == "centers":
            sums = [(x[labels == j] - centers[j]).sum(axis=0) for j in range(k)]
            np.testing.assert_array_equal(tally.sums, sums)
        before = labels


AWKWARD = {
    "noise": lambda x: x,
    "far from zero": lambda x: x + 100000,
    "tight groups far apart": lambda x: x + 1e4 * np.sign(x[:, :1]),
    "outliers": lambda x: x * np.where(np.arange(len(x)) % 37, 1, 1e9)[:, None],
    "one large column": lambda x: x * np.r_[1e5, np.ones(x.shape[1] - 1)],
    "ties": np.sign,
    "mostly zeros": lambda x: x * (x > 2.5),
    "tiny": lambda x: x * np.where(np.arange(len(x)) % 500, 1e-19, 1)[:, None],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", AWKWARD)
def test_screening_and_pruning_never_change_a_label(monkeypatch, dtype, kind):
    x = AWKWARD[kind](noise((3000, 21), np.float64)).astype(dtype)
    rows, centers = open_rows(x), x[:41]
    for _ in range(12):
        monkeypatch.setattr(cpu, "screen_pays", lambda width, k: True)
        tally = rows.assign(centers, "centers")
        monkeypatch.setattr(cpu, "screen_pays", lambda width, k: False)
        np.testing.assert_array_equal(rows.labels(), nearest(x, centers)[0])
        centers = (centers + tally.sums / np.maximum(tally.counts, 1)[:, None]).astype(dtype)


def test_costs_and_draws_follow_the_distances_to_the_centres_so_far():
    x = noise((5003, 6))
    rows, least = open_rows(x), distances(x, x[:2]).min(axis=1)
    rows.approach(x[0], first=True)
    assert rows.approach(x[1], first=False) == pytest.approx(least.sum())
    expected = np.minimum(distances(x, x[2:7]), least[:, None]).sum(axis=0)
    np.testing.assert_allclose(rows.costs(x[2:7]), expected, rtol=1e-6)
    wanted = [2, 1023, 1024, 5002]
    targets = np.r_[0, (np.cumsum(least) - least / 2)[wanted], 2 * least.sum()]
    assert rows.draw(targets).tolist() == [2, *wanted, 5002]
    assert rows.farthest(3)[0].tolist() == np.argsort(-least)[:3].tolist()


def test_a_centres_utility_is_what_its_removal_would_cost():
    x = noise((2000, 3))
    apart = distances(x, x[:5])
    without = [np.delete(apart, j, axis=1).min(axis=1).sum() for j in range(5)]
    expected = np.array(without) - apart.min(axis=1).sum()
    np.testing.assert_allclose(open_rows(x).utilities(x[:5]), expected, rtol=1e-5)


@pytest.mark.slow
def test_a_processor_without_wide_vectors_gives_the_same_labels():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "float32 and not boxes"]
    env = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    run = subprocess.run(command, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout

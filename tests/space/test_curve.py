"""Curves: few control points, a full-size array."""

import numpy as np
import pytest

from asktell_kernels import gaussian_filter
from testbed.searches import Driver, make_space
from testbed.seeds import on_most_seeds

SINE = np.sin(np.linspace(0, np.pi, 80))


def curve(shape, points, **fields):
    return {"type": "curve", "shape": shape, "points": points, **fields}


def shown(spec, controls):
    return make_space(c=spec).params(np.array(controls, float))["c"]


def sine_error(params):
    return np.mean((params["c"] - SINE) ** 2)


def test_the_outer_control_points_lie_on_the_end_elements():
    assert shown(curve([5], [3]), [0, 4, 2]).tolist() == [0, 2, 4, 3, 2]
    assert shown(curve([2, 3], 2), [0, 2, 10, 30]).tolist() == [[0, 1, 2], [10, 20, 30]]


def test_nearest_gives_flat_steps():
    assert shown(curve([4], [2], interpolation="nearest"), [1, 7]).tolist() == [1, 1, 7, 7]


def test_smooth_filters_every_axis():
    controls = np.random.default_rng(0).normal(size=9)
    expected = gaussian_filter(gaussian_filter(shown(curve([7, 8], 3), controls), 2, 0), 2, 1)
    np.testing.assert_allclose(shown(curve([7, 8], 3, smooth=2), controls), expected)


def test_every_element_keeps_its_own_bounds():
    low, high = [1, 0, 0, 0.6, 0, 0, 0], [1, 2, 0.1, 2, 2, 2, 2]
    space = make_space(c=curve([7], [3], low=low, high=high, smooth=1))
    curves = np.array([space.params(row)["c"] for row in space.values(space.scatter(0, 50))])
    assert ((low <= curves) & (curves <= high)).all()


@pytest.mark.parametrize(
    "spec",
    [
        curve([80], [9], low=0, high=1),
        curve([30], [7], smooth=3),
        curve([6, 5, 4], [3, 2, 1], interpolation="nearest"),
        curve([9], [3], low=0, high=[9, 9, 1, 9, 9, 9, 9, 9, 9]),
    ],
)
def test_an_exported_curve_imports_as_the_same_curve(spec):
    space = make_space(c=spec)
    for row in space.values(space.scatter(0, 3)):
        exported = space.params(row)["c"]
        imported = space.params(space.parse({"c": exported.tolist()}))["c"]
        np.testing.assert_allclose(imported, exported, atol=1e-9)


@pytest.mark.parametrize("start", [[1, 3, 2], [1, 2, 3, 2.5, 2]])
def test_a_start_is_given_by_control_point_or_by_element(start):
    (first,) = Driver({"c": curve([5], [3], start=start, low=0, high=9)}, "cma").ask()
    assert first.params["c"] == pytest.approx([1, 2, 3, 2.5, 2])


@pytest.mark.parametrize("algorithm", ["cma", "adam", "pso"])
@on_most_seeds
def test_nine_control_points_fit_half_a_sine(algorithm):
    driver = Driver({"c": curve([80], [9])}, algorithm).run(sine_error, 1200, target=2e-3)
    assert driver.best < 2e-3


@on_most_seeds
def test_a_fork_to_more_control_points_starts_from_the_coarse_answer_and_beats_it():
    coarse = Driver({"c": curve([80], [4])}, "cma").run(sine_error, 150)
    fine = Driver({"c": curve([80], [9])}, "cma").inherit(coarse).run(sine_error, 1)
    assert fine.best < 1.05 * coarse.best
    assert fine.run(sine_error, 300, target=coarse.best / 5).best <= coarse.best / 5

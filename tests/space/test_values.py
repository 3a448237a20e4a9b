"""Coordinates to values and back."""

import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktell_service.errors import Invalid
from testbed.searches import floats, make_space

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)

SPACE = {
    "damage": floats(1, 100, log=True, start=20),
    "minions": {"type": "int", "low": 0, "high": 12, "step": 2},
    "stance": {"type": "choice", "values": ["rush", "kite", 1, 1.0, True, None]},
    "enrage": {"type": "bool"},
    "weights": {"type": "array", "shape": [2, 2], "low": [[0, 0], [0, 1]], "high": 1},
    "fixed": floats(3, 3),
}
PARAMS = {
    "damage": 20,
    "minions": 4.0,
    "stance": "kite",
    "enrage": True,
    "weights": [[0, 0.5], [1, 1]],
}


def values_at(spec, coordinates):
    return make_space(x=spec).values(np.array(coordinates, float)[:, None])[:, 0]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (floats(2, 4), 3),
        (floats(1, 100, log=True), 10),
        (floats(0, 1, start=0), 0),
        (floats(0, 1, start=0.999), 0.999),
        (floats(None, None), 0),
        (floats(-3, None), 0),
        (floats(10, None), 15),
        (floats(None, None, log=True), 1),
        ({"type": "int", "low": 0, "high": 12, "step": 2}, 6),
    ],
)
def test_coordinate_zero_is_the_start_or_the_middle(spec, expected):
    assert values_at(spec, [0]) == pytest.approx([expected], abs=1e-12)


@pytest.mark.parametrize("kind", ["float", "int"])
@pytest.mark.parametrize("log", [False, True])
def test_coordinate_one_is_a_scale_from_the_start(kind, log):
    spec = floats(1, 1000, start=50, scale=7, log=log) | {"type": kind}
    assert values_at(spec, [1]) == pytest.approx([57])


@quick
@given(
    ends=st.lists(st.floats(-1e300, 1e300), min_size=3, max_size=3).map(sorted),
    given=st.sets(st.sampled_from(["low", "start", "high"])),
    scale=st.none() | st.floats(5e-324, 1e300),
    log=st.booleans(),
    coordinates=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1),
)
def test_any_coordinate_gives_a_finite_value_within_bounds(ends, given, scale, log, coordinates):
    fields = {
        name: end for name, end in zip(["low", "start", "high"], ends, strict=True) if name in given
    }
    space = make_space(x={"type": "float", "scale": scale, "log": log and ends[0] > 0, **fields})
    values = space.values(np.array(coordinates)[:, None][:, : space.size])
    assert (values >= fields.get("low", -1e300)).all()
    assert (values <= fields.get("high", 1e300)).all()
    assert np.isfinite(space.points(values)).all()


@quick
@given(low=st.integers(-999, 999), step=st.integers(1, 99), digits=st.integers(0, 9))
def test_steps_are_exact_decimals(low, step, digits):
    exact = [float(Decimal(low + k * step).scaleb(-digits)) for k in range(12)]
    spec = floats(exact[0], exact[-1], step=float(Decimal(step).scaleb(-digits)))
    assert sorted(set(values_at(spec, np.linspace(-9, 9, 400)))) == exact


def test_a_step_with_no_short_decimal_still_reaches_the_end():
    values = np.unique(values_at(floats(0, 1, step=1 / 3), np.linspace(-9, 9, 99)))
    assert values == pytest.approx([0, 1 / 3, 2 / 3, 1])


def test_the_ends_of_a_range_are_reached_exactly():
    space = make_space(x=floats(0.1, 0.7), y=floats(0.003, 7, log=True))
    assert space.values(np.array([space.low, space.high])).tolist() == [[0.1, 0.003], [0.7, 7]]


def test_points_undo_values_on_both_sides_of_a_fold():
    space = make_space(**SPACE)
    points = space.scatter(0, 200) * np.where(space.categories, 1, 5)
    values = space.values(points)
    np.testing.assert_allclose(space.points(values), space.snap(points), atol=1e-9)
    np.testing.assert_allclose(space.values(space.unease(space.ease(points))), values, atol=1e-9)


def test_scattered_points_cover_each_range_evenly():
    space = make_space(a=floats(0, 4, start=0), b={"type": "int", "low": 0, "high": 3})
    for column in space.values(space.scatter(1, 8000)).T:
        assert np.histogram(column, bins=range(5))[0] == pytest.approx([2000] * 4, rel=0.07)


def test_a_step_is_as_wide_as_the_way_to_the_next_value():
    space = make_space(a={"type": "int", "low": 1, "high": 1000, "log": True}, b=floats(0, 1))
    here, there = space.points(np.array([[30, 0.5], [31, 0.5]]))
    assert space.steps(here) == pytest.approx(there - here)


def test_the_order_of_parameters_has_no_effect():
    forward, backward = make_space(**SPACE), make_space(**dict(reversed(SPACE.items())))
    points = forward.scatter(0, 5)
    np.testing.assert_array_equal(forward.values(points), backward.values(points))


@pytest.mark.parametrize("stance", SPACE["stance"]["values"])
def test_params_undo_parse_and_keep_their_types(stance):
    space = make_space(**SPACE)
    params = space.params(space.parse({**PARAMS, "stance": stance}))
    assert params.pop("weights").tolist() == PARAMS["weights"]
    expected = {"damage": 20.0, "enrage": True, "fixed": 3.0, "minions": 4, "stance": stance}
    assert repr(params) == repr(expected)


def test_parse_forgives_the_rounding_of_a_step():
    assert make_space(x=floats(0.05, 0.98, step=0.05)).parse({"x": 0.05 * 3}).tolist() == [0.15]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"damage": 101}, r"params.damage: the value \(101\) is above high"),
        ({"damage": "20"}, "params.damage: must be a number"),
        ({"damage": math.nan}, "params.damage: must be finite"),
        ({"minions": 3}, "params.minions: .* between steps"),
        ({"minions": True}, "params.minions: must be a number"),
        ({"stance": "kyte"}, "params.stance: .* nearest known name is 'kite'"),
        ({"stance": {}}, "params.stance: .* not one of the values"),
        ({"enrage": 1}, "params.enrage: must be true or false"),
        ({"weights": [[0, 0], [0, 0]]}, r"params.weights: .* at \[1, 1\]"),
        ({"weights": [0, 0, 0, 1]}, r"params.weights: .* shape \[2, 2\]"),
        ({"fixed": 4}, "params.fixed: "),
        ({"damge": 1}, "unknown parameter 'damge'; the nearest known name is 'damage'"),
    ],
)
def test_parse_names_the_parameter_and_the_cause(change, message):
    with pytest.raises(Invalid, match=message):
        make_space(**SPACE).parse({**PARAMS, **change})


def test_parse_names_a_missing_parameter():
    with pytest.raises(Invalid, match=r"params\.damage: is missing"):
        make_space(**SPACE).parse({})


@pytest.mark.parametrize(
    "spec",
    [
        floats(-1, 3),
        floats(0.01, 50, log=True),
        floats(2, None, scale=3),
        {"type": "array", "shape": [2, 3], "low": 0, "high": 1},
        {"type": "curve", "shape": [11], "points": [4], "low": 0, "high": 2, "smooth": 1.5},
        {"type": "curve", "shape": [5, 6], "points": [2, 3], "interpolation": "nearest"},
        {"type": "curve", "shape": [5], "points": [2], "high": [9, 9, -1, 9, 9]},
    ],
)
def test_a_told_gradient_is_carried_back_to_the_coordinates(spec):
    space, rng = make_space(x=spec), np.random.default_rng(0)

    def received(point):
        return np.asarray(space.params(space.values(point[None])[0])["x"])

    for point in rng.normal(0, 3, (8, space.size)):
        nudges = 1e-6 * np.eye(space.size)
        numeric = [np.sum(received(point + h) ** 2 - received(point - h) ** 2) for h in nudges]
        carried = space.gradient(point, {"x": (2 * received(point)).tolist()})
        np.testing.assert_allclose(carried, np.array(numeric) / 2e-6, rtol=1e-4, atol=1e-6)


def test_a_gradient_is_unknown_for_the_parameters_that_it_leaves_out():
    space = make_space(a=floats(0, 5), b=floats(0, 5))
    np.testing.assert_array_equal(space.gradient(np.zeros(2), {"b": 2}), [np.nan, 2])


@pytest.mark.parametrize(
    ("gradient", "message"),
    [
        ({"stance": 1}, "gradient.stance: has no order"),
        ({"weights": [1, 2]}, "gradient.weights: .* shape"),
        ({"damage": math.inf}, "gradient.damage: must be finite"),
        ({"dmg": 1}, "unknown parameter 'dmg'"),
    ],
)
def test_a_bad_gradient_is_named(gradient, message):
    space = make_space(**SPACE)
    with pytest.raises(Invalid, match=message):
        space.gradient(space.start, gradient)

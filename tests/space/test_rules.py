"""Rules and orders: which points they leave, and which definitions are refused."""

import itertools
import re

import numpy as np
import pytest

from asktell_service.errors import Invalid
from asktell_service.schema import validate
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.setup import Setup
from testbed.ruled import every_trial, faults, random_session
from testbed.searches import LIMITS, floats
from testbed.seeds import generator


def ints(low, high, **fields):
    return {"type": "int", "low": low, "high": high, **fields}


def rule(low=None, high=None, **weights):
    ends = {"low": low, "high": high}
    return {"sum": weights} | {end: given for end, given in ends.items() if given is not None}


def build(space, rules=None):
    definition = validate(Definition, {"space": space, "rules": rules, "algorithm": "random"})
    return Setup.resolve(definition, LIMITS).space


def scattered(space, count=200):
    return [space.params(row) for row in space.values(space.scatter(0, count))]


def test_any_point_gives_values_that_meet_every_rule():
    for seed in range(20):
        rng = generator(seed)
        session = random_session(rng)
        space = build(**session)
        reach = 10 ** rng.uniform(-3, 4, (12, 1)) * (space.categories == 0)
        points = space.scatter(seed, 12) + reach * rng.normal(size=reach.shape)
        rows = space.values(points)
        assert [fault for row in rows for fault in faults(session, space.params(row))] == []
        np.testing.assert_allclose(space.values(space.snap(points)), rows, 1e-6, 1e-6)
        np.testing.assert_array_equal(space.nearest(rows), rows)


def test_rules_are_refused_exactly_when_no_point_on_the_steps_meets_them():
    space = {"a": ints(0, 6), "b": ints(-4, 4, step=2), "c": floats(0.1, 0.5, step=0.1)}
    outcomes = set()
    for seed in range(30):
        rng = generator(seed)
        lows, widths = rng.integers(-6, 12, 2) / 2, rng.choice([0, 0.5, 6], 2)
        weights = rng.choice([-3, -1, 0.5, 1, 2, 5], (2, 3)).tolist()
        rules = [
            rule(low.item(), (low + width).item(), **dict(zip("abc", own, strict=True)))
            for low, width, own in zip(lows, widths, weights, strict=True)
        ]
        allowed = every_trial({"space": space, "rules": rules})
        outcomes.add(bool(allowed))
        if allowed:
            assert all(params in allowed for params in scattered(build(space, rules), 20))
        else:
            with pytest.raises(Invalid, match=r"no point .* meets rules\["):
                build(space, rules)
    assert outcomes == {True, False}


def test_random_points_spread_over_what_overlapping_equalities_allow():
    space = {row + column: ints(0, 3) for row in "abc" for column in "xyz"}
    lines = [[name for name in space if letter in name] for letter in "abcxyz"]
    rules = [rule(3, 3, **dict.fromkeys(line, 1)) for line in lines]
    found = scattered(build(space, rules), 3000)
    assert not any(faults({"space": space, "rules": rules}, params) for params in found[:200])
    assert len(set(map(repr, found))) > 45  # of the 55 3 by 3 tables whose lines all sum to 3


@pytest.mark.parametrize(
    ("space", "given"),
    [
        ({name: ints(0, 10**6) for name in "abc"}, rule(10**8, 10**8, a=97, b=101, c=103)),
        ({f"x{i}": ints(0, 1) for i in range(60)}, rule(7, 7, **{f"x{i}": 1 for i in range(60)})),
        ({name: floats(1e-9, 1, log=True) for name in "abcd"}, rule(1, 1, a=1, b=1, c=1, d=1)),
        ({"a": floats(0, 1e9), "b": floats(0, 1e-6)}, rule(high=0, a=-1e-15, b=1)),
        ({"a": {"type": "float"}, "b": {"type": "float"}}, rule(high=-1e6, a=1, b=-1)),
        ({"x": floats(0, 10), "on": ints(0, 1)}, rule(high=0, x=1, on=-10)),
    ],
)
def test_awkward_rules_still_leave_a_wide_choice(space, given):
    found = scattered(build(space, [given]), 50)
    assert not any(faults({"space": space, "rules": [given]}, params) for params in found)
    assert len(set(map(repr, found))) > 20


def test_an_equality_holds_where_it_puts_a_float_on_the_edge_of_another_rule():
    space = {"a": ints(0, 200), "b": floats(0, 50), "c": ints(0, 12)}
    rules = [rule(low=39.499995, a=1, b=-0.1, c=-9.6), rule(20.0001, 20.0001, b=2, c=-3)]
    space, edge = build(space, rules), [60, 13.00005, 2]
    assert space.nearest(np.array([[60, 13.001, 2]]))[0] == pytest.approx(edge, rel=1e-14)


def test_a_third_is_a_third():
    third = 1 / 3
    space = build({name: ints(0, 30) for name in "abc"}, [rule(10, 10, a=third, b=third, c=third)])
    assert {sum(params.values()) for params in scattered(space)} == {30}


def test_the_search_begins_in_the_allowed_region_and_keeps_the_starts_that_are_given():
    parts = {"a": ints(0, 100, start=4), "b": ints(0, 100), "c": ints(0, 100)}
    space = build(parts, [rule(10, 10, a=1, b=1, c=1)])
    assert space.params(space.defaults) == {"a": 4, "b": 3, "c": 3}
    assert space.params(space.values(space.start[None])[0]) == {"a": 4, "b": 3, "c": 3}
    assert space.steps(space.start).min() > 0.4  # the first spread is of 0 to 10, not of 0 to 100


def test_a_middle_that_lies_on_a_rule_keeps_its_digits():
    space = build({"near": floats(0, 50), "far": floats(0, 50)}, [rule(high=0, near=1, far=-1)])
    assert space.defaults.tolist() == [25, 25]


def test_outside_a_rule_there_is_a_slope_and_no_plateau():
    space = build({"near": floats(0, 10), "far": floats(0, 10)}, [rule(high=0, near=1, far=-1)])
    far, near = space.values(np.outer([0.01, 0.1, 1], [-1, 1])).T
    assert 0 < (far - near)[0] < 1e-3 < (far - near)[1] < (far - near)[2]


PAIR = {"a": ints(0, 10), "b": ints(0, 10)}
ORDERED = {"type": "array", "shape": [3], "monotone": "increasing"}


@pytest.mark.parametrize(
    ("space", "rules", "message"),
    [
        (PAIR, [rule(a=1)], "rules[0]: needs low, high or both"),
        (PAIR, [rule(2, 1, a=1)], "rules[0]: low (2) is above high (1)"),
        (PAIR, [rule(1, a=0)], "rules[0]: sum has no weight other than 0"),
        (PAIR, [rule(1, a=1e200)], "rules[0]: the weight of 'a' must be"),
        (PAIR, [rule(1, a=1), rule(1, c=1)], "rules[1].sum names an unknown parameter 'c'"),
        ({"a": {"type": "bool"}}, [rule(1, a=1)], "rules[0].sum names 'a', whose type is bool"),
        ({"a": floats(1e200, 1e300)}, [rule(1, a=1)], "names 'a', which lies beyond"),
        ({"a": {"type": "float", "log": True}}, [rule(high=0, a=1)], "bounds meets rules[0]"),
        (PAIR, [rule(21, a=1, b=1)], "bounds meets rules[0] (a + b >= 21)"),
        (
            PAIR,
            [rule(1, a=1, b=-1), rule(1, a=1, b=1), rule(high=0, a=1, b=-1)],
            "bounds meets rules[0] (a - b >= 1) and rules[2] (a - b <= 0)",
        ),
        (PAIR, [rule(7, 7, a=2, b=4)], "(2 * a + 4 * b = 7): the nearest sums are 6 and 8"),
        (PAIR, [rule(7, 7, a=3, b=5)], "no point on the parameters' steps meets rules[0]"),
        (PAIR, [rule(5, 5, a=1, b=1), rule(0, 0, a=1, b=-1)], "steps meets rules[0] (a + b = 5)"),
        (PAIR, [rule(np.pi, np.pi, a=np.pi, b=1)], "has too many digits for its sum to be exact"),
        (
            {"a": ints(0, 10, start=9), "b": ints(0, 10, start=2)},
            [rule(high=10, a=1, b=1)],
            "space: the start of 'a', 'b' breaks rules[0] (a + b <= 10)",
        ),
        (
            {"a": ints(0, 10, start=9), "b": ints(2, 10)},
            [rule(high=10, a=1, b=1)],
            "the start of 'a' breaks rules[0] (a + b <= 10), whatever the other parameters are",
        ),
        (
            {"on": {"type": "bool"}, "a": ints(0, 9), "b": ints(0, 9, when={"on": [True]})},
            [rule(high=5, a=1, b=1)],
            "rules[0] (a + b <= 5) names 'a' and 'b', which differ in `when`",
        ),
        (
            {f"x{i}": floats(0, 1) for i in range(201)},
            [rule(1, **{f"x{i}": 1 for i in range(201)})],
            "tie 201 numbers together, and the limits are",
        ),
        ({"x": ORDERED | {"shape": [2, 2]}}, None, "space.x: monotone needs a shape of one axis"),
        ({"x": ORDERED | {"start": [1, 3, 2]}}, None, "space.x: start must be increasing"),
        (
            {"x": ORDERED | {"low": [5, 0, 0], "high": [9, 9, 4]}},
            None,
            "space.x: nothing increasing lies between low and high",
        ),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(space, rules, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        build(space, rules)


def test_a_point_of_the_users_must_meet_the_rules_to_rounding():
    space = build({name: floats(0, 1) for name in "abc"}, [rule(1, 1, a=1, b=1, c=1)])
    for shares in ([0.1, 0.2, 0.7], [0.333333333333333] * 3):
        assert space.parse(dict(zip("abc", shares, strict=True))).tolist() == shares
    with pytest.raises(
        Invalid, match=re.escape("breaks rules[0] (a + b + c = 1): the sum is 0.99")
    ):
        space.parse(dict.fromkeys("abc", 0.33))
    with pytest.raises(Invalid, match=re.escape("params.x: the value must be increasing")):
        build({"x": ORDERED}).parse({"x": [1, 0, 2]})


@pytest.mark.parametrize("order", ["increasing", "decreasing"])
def test_a_monotone_curve_keeps_its_order_and_its_bounds(order):
    bounds = [{}, {"low": 0, "high": 1}, {"low": [0, 3, 1, 1], "high": [9, 9, 4, 9]}]
    for ends, mode, smooth in itertools.product(bounds, ["linear", "nearest"], [0, 2.5]):
        spec = {"type": "curve", "shape": [31], "points": 4, "monotone": order, **ends}
        space = build({"x": spec | {"interpolation": mode, "smooth": smooth}})
        for params in scattered(space, 20):
            assert (np.diff(params["x"]) * (1 if order == "increasing" else -1) >= 0).all()
            space.parse(params)


def test_a_monotone_array_begins_as_a_slope_between_its_constants():
    space = build({"x": ORDERED | {"shape": [5], "low": [1, 0, 0, 0, 7], "high": [1, 9, 9, 9, 7]}})
    assert space.defaults.tolist() == pytest.approx([1, 3, 4, 5, 7])
    assert {(params["x"][0], params["x"][4]) for params in scattered(space)} == {(1, 7)}

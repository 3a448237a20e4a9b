import pytest
from pydantic import TypeAdapter

from asktell_service.errors import Invalid
from asktell_service.space import SpaceSpec
from asktell_service.space.ranges import Ends, with_ranges

STEPPED = {"type": "float", "low": 0.15, "high": 2, "step": 0.1, "start": 0.45}
OPEN = {"type": "float", "step": 2, "start": 5}
CURVE = {"type": "curve", "shape": [5], "points": [2], "low": [0, 1], "high": 9, "start": [2, 8]}


def changes(spec, name="x", **ends):
    """The fields that differ afterwards."""
    space = TypeAdapter(SpaceSpec).validate_python({"x": spec})
    old, new = space["x"], with_ranges(space, {name: Ends(**ends)})["x"]
    return {field: value for field, value in new if value != getattr(old, field)}


@pytest.mark.parametrize(
    ("spec", "ends", "expected"),
    [
        (STEPPED, {}, {}),
        (STEPPED, {"low": 0}, {"low": 0.05}),
        (STEPPED, {"low": 0.35}, {"low": 0.35}),
        (STEPPED, {"low": 0.5}, {"low": 0.55, "start": None}),
        (STEPPED, {"low": None, "high": 3}, {"low": None, "high": 3}),
        (OPEN, {"low": 0}, {"low": 1}),
        ({"type": "int", "low": 10, "high": 40, "step": 5, "start": 20}, {"low": 3}, {"low": 5}),
        (CURVE, {"high": 20}, {"high": 20}),
        (CURVE, {"low": -1}, {"low": -1}),
        (CURVE, {"high": 7}, {"high": 7, "start": None}),
    ],
)
def test_new_ends_keep_the_steps_and_a_start_that_fits(spec, ends, expected):
    assert changes(spec, **ends) == expected


@pytest.mark.parametrize(
    ("spec", "ends", "message"),
    [
        (STEPPED, {"high": -1}, r"ranges.x: low \(0.15\) is above high \(-1\)"),
        (OPEN, {"high": 3}, "ranges.x: it needs a low"),
        ({"type": "bool"}, {"low": 0}, "ranges.x: a bool has no range"),
        (STEPPED, {"name": "y"}, "there is no parameter 'y'"),
    ],
)
def test_ends_that_cannot_be_are_refused(spec, ends, message):
    with pytest.raises(Invalid, match=message):
        changes(spec, **ends)

"""`when`: what is absent, and which conditions are refused."""

import re

import numpy as np
import pytest

from asktell_service.errors import Invalid
from asktell_service.space.ranges import Ends, with_ranges
from testbed.searches import SPEC, floats, make_space

WEAPON = {"type": "choice", "values": ["axe", "bow", "sling"]}
ARMS = {
    "weapon": WEAPON,
    "draw": floats(0, 2, when={"weapon": ["bow", "sling"]}),
    "arrows": {"type": "int", "low": 0, "high": 3, "start": 2, "when": {"weapon": "bow"}},
    "burn": floats(1, 9, when={"arrows": [2, 3]}),
}


def test_a_parameter_is_absent_with_its_parent_whatever_value_that_would_have():
    space = make_space(**ARMS)
    found = {tuple(space.params(row)) for row in space.values(space.scatter(0, 200))}
    bow = {("arrows", "draw", "weapon"), ("arrows", "burn", "draw", "weapon")}
    assert found == {("weapon",), ("draw", "weapon"), *bow}


def test_equal_trials_have_equal_values_and_equal_inputs_to_a_model():
    space = make_space(**ARMS)
    points = space.scatter(0, 50)
    axes = points[[space.params(row)["weapon"] == "axe" for row in space.values(points)]]
    assert len(np.unique(axes, axis=0)) > 5
    assert (
        len(np.unique(space.values(axes), axis=0)) == len(np.unique(space.ease(axes), axis=0)) == 1
    )
    assert (space.parse({"weapon": "axe", "draw": 1.7, "burn": None}) == space.values(axes)).all()


def test_a_parameter_that_exists_must_be_given():
    with pytest.raises(Invalid, match=re.escape("params.burn: is missing")):
        make_space(**ARMS).parse({"weapon": "bow", "draw": 1, "arrows": 3})


def test_a_narrower_range_takes_its_values_out_of_conditions():
    narrowed = with_ranges(SPEC.validate_python(ARMS), {"arrows": Ends(high=2)})
    assert narrowed["burn"].when == {"arrows": [2]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"draw": floats(0, 1, when={"wepon": ["bow"]})}, "space.draw.when names an unknown"),
        ({"draw": floats(0, 1, when={"weapon": ["bwo"]})}, "when.weapon: 'bwo' is not one of"),
        ({"draw": floats(0, 1, when={"arrows": [4]})}, "when.arrows: the value (4) is above high"),
        ({"draw": floats(0, 1, when={"arrows": [True]})}, "when.arrows: must be a number"),
        ({"draw": floats(0, 1, when={"burn": [1]})}, "names 'burn', whose type is float"),
        ({"weapon": WEAPON | {"when": {"arrows": [1]}}}, "'arrows' needs 'weapon' needs 'arrows'"),
        ({"weapon": WEAPON | {"when": {"weapon": ["bow"]}}}, "space.weapon.when is in a cycle"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(changes, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        make_space(**ARMS | changes)

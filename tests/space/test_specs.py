"""A bad definition is refused with the parameter's name and the cause."""

import json
import math

import pytest

from asktell_service.errors import Invalid
from asktell_service.limits import Limits
from asktell_service.schema import Model, validate
from asktell_service.space import Space, SpaceSpec
from testbed.searches import SPEC, floats


class Body(Model):
    space: SpaceSpec


def ints(low, high, **fields):
    return {"type": "int", "low": low, "high": high, **fields}


def choice(*values, **fields):
    return {"type": "choice", "values": list(values), **fields}


def array(shape, **fields):
    return {"type": "array", "shape": shape, **fields}


def curve(shape, points, **fields):
    return {"type": "curve", "shape": shape, "points": points, **fields}


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (floats(5, 1), r"low \(5\) is above high \(1\)"),
        (floats(0, 1, log=True), "log needs low to be above 0"),
        (floats(None, -1, log=True), "log needs high to be above 0"),
        (floats(None, 1, log=True, step=0.1), "needs low"),
        (floats(0, 1, start=2), r"start \(2\) is above high"),
        (floats(0, 1, start=-1), r"low \(0\) is above start"),
        (floats(0, 1, step=1.5), "larger than the range"),
        (floats(0, 1, step=0), "step should be greater than 0"),
        (floats(0, 1e10, step=1e-10), "too fine"),
        (floats(0, 1, step=0.25, start=0.3), "nearest allowed is 0.25"),
        (floats(0, 1, scale=0), "scale should be greater than 0"),
        (floats(-1e308, 1e308), "low must be within"),
        (floats(0, math.inf), "high should be a finite number"),
        (floats(True, 2), "low should be a valid number"),
        (floats("0", 2), "low should be a valid number"),
        (floats(0, 1, hihg=1), "nearest known name is 'high'"),
        (ints(0, 2.5), "high should be a valid integer"),
        (ints(0, 2**60), "high should be less than"),
        (ints(0, 5, log=True), "log needs low"),
        (ints(0, 12, step=2, start=3), "between steps"),
        (ints(0, 3, step=4), "larger than the range"),
        (choice(), "at least 1"),
        (choice("a", "b", "a"), "holds 'a' twice"),
        (choice(None, 1, None), "holds null twice"),
        (choice([1], 2), r"values\[0\].*must be a string"),
        (choice(math.nan), "must be finite"),
        (choice(2**60), r"past 2\^53"),
        (choice("a\0"), "NUL"),
        (choice(0, 1, start=True), r"start \(true\) is not one of"),
        ({"type": "bool", "start": 1}, "valid boolean"),
        (array([]), "at least 1"),
        (array([2, 0]), r"shape\[1\]"),
        (array([2, 2], start=[[1, 2], [3]]), r"start must be nested lists of shape \[2, 2\]"),
        (array([2], start=[[1], [2]]), "only numbers"),
        (array([2], low=[0, True]), "low must hold only numbers"),
        (array([2], high="1"), "high must be a number"),
        (array([2], start=[0, math.nan]), "finite"),
        (array([2], start=10**400), "finite"),
        (array([2, 2], low=[[0, 0], [3, 0]], high=1), r"low \(3\) is above high \(1\) at \[1, 0\]"),
        (array([2], scale=[1, -1]), "scale must be above 0"),
        (curve([2, 2, 2, 2], 2), "at most 3"),
        (curve([9, 9], [3]), "one count for each"),
        (curve([4], [5]), "more than shape"),
        (curve([9], [3], start=[1, 2]), r"shape \[9\]"),
        (curve([9], [3], smooth=50), "too wide"),
        ({"type": "flaot"}, "type should be one of"),
    ],
)
def test_a_bad_parameter_is_named_with_the_cause(spec, cause):
    with pytest.raises(Invalid, match=rf"^space\.speed.*{cause}"):
        validate(Body, {"space": {"fine": floats(0, 1), "speed": spec}})


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({}, "at least 1"),
        ({"Speed": floats(0, 1), "speed": floats(0, 1)}, "'Speed' and 'speed' differ only by case"),
        ({"2fast": floats(0, 1)}, "not a valid name"),
    ],
)
def test_bad_names_are_refused(space, cause):
    with pytest.raises(Invalid, match=cause):
        validate(Body, {"space": space})


@pytest.mark.parametrize(
    "huge", [array([2**40, 2**40], low=0), curve([2**40], [3], start=[1, 2, 3])]
)
def test_a_huge_shape_is_refused_before_memory_is_spent(huge):
    with pytest.raises(Invalid, match=r"space\.huge .* the limit is 1,000,000"):
        Space(SPEC.validate_python({"huge": huge, "small": floats(0, 1)}), Limits())


def test_too_many_parameters_are_refused():
    spec = SPEC.validate_python({name: floats(0, 1) for name in "abc"})
    with pytest.raises(Invalid, match="3 parameters and the limit is 2"):
        Space(spec, Limits(parameters=2))


@pytest.mark.parametrize(("fields", "start"), [({}, None), ({"start": None}, [3])])
def test_a_stored_choice_keeps_its_types_and_tells_a_null_start_from_none(fields, start):
    spec = SPEC.validate_python({"c": choice(1, 1.0, True, None, **fields)})
    stored = SPEC.validate_python(json.loads(json.dumps(SPEC.dump_python(spec))))
    parameter = Space(stored).parameters["c"]
    assert list(map(type, parameter.values)) == [int, float, bool, type(None)]
    assert parameter.start == start


@pytest.mark.parametrize("mode", ["validation", "serialization"])
def test_every_kind_is_described_with_a_valid_example(mode):
    schemas = SPEC.json_schema(mode=mode)["$defs"]
    kinds = [schema for name, schema in schemas.items() if name.endswith("Spec")]
    assert len(kinds) >= 6
    for schema in kinds:
        SPEC.validate_python({"p": schema["examples"][0]})
        fields = [field for name, field in schema["properties"].items() if name != "type"]
        assert all(each["description"] for each in [schema, *fields])

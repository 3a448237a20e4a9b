"""New bounds or rules for a space, which leave everything else as it was."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from pydantic import Field

from asktell_service.errors import Invalid, naming, quote, suggest
from asktell_service.schema import Model, validate
from asktell_service.space.parameter import Spec
from asktell_service.space.rule import Rule, sums_of
from asktell_service.space.sums import BrokenStart, tie_together


class Ends(Model):
    """An end that is left out stays as it is, and null removes one."""

    low: float | None = Field(default=None, description="With a `step`, rounded up to one.")
    high: float | None = None


def with_ranges(space: Mapping[str, Spec], ranges: Mapping[str, Ends]) -> dict[str, Spec]:
    changed = dict(space)
    for name, ends in ranges.items():
        if name not in space:
            raise Invalid(f"ranges: there is no parameter {quote(name)}{suggest(name, space)}")
        with naming(f"ranges.{name}"):
            changed[name] = _with_ends(space[name], ends)
    return {name: _within_parents(spec, changed) for name, spec in changed.items()}


def without_broken_starts(space: Mapping[str, Spec], rules: Sequence[Rule]) -> dict[str, Spec]:
    space, named = dict(space), {name for rule in rules for name in rule.sum}
    while True:
        parameters = {name: space[name].build() for name in named & space.keys()}
        try:
            tie_together(sums_of(rules, parameters), parameters)
        except BrokenStart as broken:
            space |= {name: space[name].model_copy(update={"start": None}) for name in broken.names}
        except Invalid:  # building the session names the fault
            return space
        else:
            return space


def _within_parents(spec: Spec, space: Mapping[str, Any]) -> Spec:
    """A condition keeps those of its values that an integer can still have, if there are any."""
    when = dict(spec.when or {})
    for key, values in when.items():
        if key in space and (parent := space[key]).type == "int":
            kept = [
                v for v in values if type(v) not in (int, float) or parent.low <= v <= parent.high
            ]
            when[key] = kept or values
    return spec.model_copy(update={"when": when}) if when else spec


def _with_ends(spec: Spec, ends: Ends) -> Spec:
    """Steps stay where they were, and so does a start unless it is now out of range."""
    old = spec.model_dump(mode="json")
    if "low" not in old:
        raise Invalid(f"a {old['type']} has no range")
    new = old | ends.model_dump(include=ends.model_fields_set)
    if not _holds_its_start(new):
        new["start"] = None
    if old.get("step") is not None:
        anchor, step = _anchor(old), Fraction(repr(old["step"]))
        if new["low"] is None:
            if (_anchor(new) - anchor) % step:
                raise Invalid("it needs a low, from which its steps count")
        elif new["low"] != old["low"]:
            count = math.ceil((Fraction(repr(new["low"])) - anchor) / step)
            new["low"] = float(anchor + count * step)
    return validate(type(spec), new)


def _anchor(fields: Mapping[str, Any]) -> Fraction:
    """The value through which a parameter's steps pass."""
    return Fraction(repr((fields["start"] or 0) if fields["low"] is None else fields["low"]))


def _holds_its_start(fields: Mapping[str, Any]) -> bool:
    """Compared as floats, null is NaN, which lies beyond nothing."""
    low, start, high = (np.array(fields[name], float) for name in ("low", "start", "high"))
    return not ((start < low).any() or (start > high).any())

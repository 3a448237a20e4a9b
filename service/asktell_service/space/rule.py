"""The `rules` field of a session, and what exact arithmetic says about each rule."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from asktell_service.errors import Invalid, quote, suggest
from asktell_service.schema import Identifier, Model
from asktell_service.space.nested import refuse_above
from asktell_service.space.number import Number
from asktell_service.space.parameter import Parameter

# No number in a rule passes these, so that the squares of its terms stay finite.
FARTHEST, _HEAVIEST = 1e100, 1e30
_MOST_RULES, _MOST_TERMS = 1_000, 5_000
# Coordinates are laid over the narrowed bounds, so stored searches depend on this.
_NARROWING_ROUNDS = 3

End = Fraction | float  # a float is infinite


class Rule(Model):
    """A weighted sum of floats and integers, in your units, that every trial keeps in a range."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sum": {"str": 1, "dex": 1}, "low": 30, "high": 30}]}
    )

    sum: dict[Identifier, float] = Field(min_length=1, description="Each parameter's weight.")
    low: float | None = Field(None, description="The smallest sum, inclusive.")
    high: float | None = Field(None, description="The largest sum, inclusive.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low is None and self.high is None:
            raise Invalid("needs low, high or both")
        if max(abs(self.low or 0), abs(self.high or 0)) > FARTHEST:
            raise Invalid(f"low and high must be within ±{FARTHEST:g}; leave one out for no limit")
        refuse_above(("low", self.low), ("high", self.high))
        for name, weight in self.sum.items():
            if weight and not 1 / _HEAVIEST <= abs(weight) <= _HEAVIEST:
                raise Invalid(f"the weight of {quote(name)} must be 0, or 1e-30 to 1e30 in size")
        if not any(self.sum.values()):
            raise Invalid("sum has no weight other than 0")
        return self

    def __str__(self) -> str:
        terms = " ".join(
            f"{'-' if weight < 0 else '+'} {f'{abs(weight):.15g} * ' * (abs(weight) != 1)}{name}"
            for name, weight in self.sum.items()
            if weight
        ).removeprefix("+ ")
        terms = terms if len(terms) <= 120 else terms[:120] + "…"
        if self.high is None:
            return f"{terms} >= {self.low:.15g}"
        if self.low == self.high:
            return f"{terms} = {self.low:.15g}"
        return f"{'' if self.low is None else f'{self.low:.15g} <= '}{terms} <= {self.high:.15g}"


RulesSpec = Annotated[
    list[Rule], Field(max_length=_MOST_RULES, description="Sums that no trial takes out of range.")
]


class Sum(NamedTuple):
    """A rule in exact numbers. Its ends are sums that the steps can give."""

    label: str
    weights: dict[str, Fraction]
    low: End
    high: End
    grain: Fraction  # all its sums lie a multiple of this apart; 0 if a float in it has no steps

    def holds(self, values: Mapping[str, float]) -> bool:
        total = sum(weight * exact(values[name]) for name, weight in self.weights.items())
        return self.low <= total <= self.high


def sums_of(rules: Sequence[Rule], parameters: Mapping[str, Parameter]) -> list[Sum]:
    if sum(len(rule.sum) for rule in rules) > _MOST_TERMS:
        raise Invalid(f"rules has more than {_MOST_TERMS:,} weights in all")
    return [_sum_of(f"rules[{i}]", rule, parameters) for i, rule in enumerate(rules)]


def _sum_of(place: str, rule: Rule, parameters: Mapping[str, Parameter]) -> Sum:
    weights, strides = {}, []
    offset: End = Fraction()
    for name, weight in rule.sum.items():
        if name not in parameters:
            hint = suggest(name, parameters)
            raise Invalid(f"{place}.sum names an unknown parameter {quote(name)}{hint}")
        if not isinstance(number := parameters[name], Number):
            raise Invalid(
                f"{place}.sum names {quote(name)}, whose type is {number.spec.type};"
                " a rule adds up floats and integers"
            )
        spec = number.spec
        if max(spec.low or 0, -(spec.high or 0), abs(spec.start or 0)) > FARTHEST:
            raise Invalid(f"{place}.sum names {quote(name)}, which lies beyond ±{FARTHEST:g}")
        if not weight:
            continue
        weights[name], (low, high) = exact(weight), _bounds(number)
        base, stride = _lattice(number)
        offset += weights[name] * (low if low == high else base)
        if low != high:
            strides.append(weights[name] * stride)
    label, grain = f"{place} ({rule})", _common_measure(strides)
    low = -math.inf if rule.low is None else exact(rule.low)
    high = math.inf if rule.high is None else exact(rule.high)
    low, high = _inward(low, high, offset, grain)
    if low > high:
        raise Invalid(
            f"no point on the steps meets {label}: the nearest sums are"
            f" {float(high):.15g} and {float(low):.15g}"
        )
    return Sum(label, weights, low, high, grain)


def narrowed(
    sums: Sequence[Sum], numbers: Mapping[str, Number]
) -> dict[str, tuple[float, float]] | None:
    """Each number's bounds, less what one of the sums rules out given the others' bounds.

    None if they leave a number no value.
    """
    bounds = {name: _bounds(number) for name, number in numbers.items()}
    for each in [*sums] * _NARROWING_ROUNDS:
        terms = {
            name: sorted(weight * end for end in bounds[name])
            for name, weight in each.weights.items()
        }
        least, most = (_of_the_others([ends[i] for ends in terms.values()]) for i in (0, 1))
        for (name, weight), below, above in zip(each.weights.items(), least, most, strict=True):
            low, high = sorted([(each.low - above) / weight, (each.high - below) / weight])
            low, high = _inward(low, high, *_lattice(numbers[name]))
            bounds[name] = max(low, bounds[name][0]), min(high, bounds[name][1])
            if bounds[name][0] > bounds[name][1]:
                return None
    return _as_floats(bounds)


def exact(number: float) -> Fraction:
    """The number that was meant: 0.1 is a tenth, and 0.3333333333333333 a third."""
    written = Fraction(repr(number))
    simple = written.limit_denominator(10_000)
    return simple if float(simple) == number else written


def _bounds(number: Number) -> tuple[End, End]:
    low, high = (float(number.axes[end][0]) for end in ("smallest", "largest"))
    return (
        -math.inf if low < -FARTHEST else exact(low),
        math.inf if high > FARTHEST else exact(high),
    )


def _as_floats(bounds: Mapping[str, tuple[End, End]]) -> dict[str, tuple[float, float]]:
    return {
        name: (
            float(low) if -FARTHEST <= low <= FARTHEST else -math.inf,
            float(high) if -FARTHEST <= high <= FARTHEST else math.inf,
        )
        for name, (low, high) in bounds.items()
    }


def _lattice(number: Number) -> tuple[Fraction, Fraction]:
    """One of its values, and its step; 0 for none."""
    if number.steps is None:
        return Fraction(), Fraction()
    return exact(number.steps.base / number.steps.divisor), exact(number.steps.size)


def _common_measure(sizes: Sequence[Fraction]) -> Fraction:
    if not all(sizes):
        return Fraction()
    numerator = math.gcd(*(size.numerator for size in sizes))
    return Fraction(numerator, math.lcm(*(size.denominator for size in sizes)))


def _inward(low: End, high: End, base: End, stride: Fraction) -> tuple[End, End]:
    """The first and the last of base + k · stride in a range."""
    if stride and low > -math.inf:
        low = base + math.ceil((low - base) / stride) * stride
    if stride and high < math.inf:
        high = base + math.floor((high - base) / stride) * stride
    return low, high


def _of_the_others(terms: Sequence[End]) -> list[End]:
    """For each term, the sum of all the others. The infinite ones have one sign."""
    endless = [term for term in terms if isinstance(term, float)]
    total = sum((term for term in terms if isinstance(term, Fraction)), Fraction())
    if not endless:
        return [total - term for term in terms]
    return [total if [term] == endless else endless[0] for term in terms]

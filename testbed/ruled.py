"""Random spaces with rules, orders and conditions, and a check of trials that shares no code."""

import itertools
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import Generator

Fields = dict[str, Any]

_NUMBERS: list[Fields] = [
    {"type": "int", "low": 0, "high": 12},
    {"type": "int", "low": -9, "high": 9, "step": 3},
    {"type": "int", "low": 1, "high": 200, "log": True},
    {"type": "float", "low": 0.1, "high": 1, "step": 0.05},
    {"type": "float", "low": -2, "high": 3},
    {"type": "float", "low": 1e-4, "high": 50, "log": True},
    {"type": "float", "low": 0},
    {"type": "float", "low": 2, "high": 2},
]
_WEIGHTS = [1, 1, 1, -1, -1, 2, -3, 0.5, 0.25, -0.1, 1.5]


def total(rule: Fields, params: Fields) -> Fraction:
    """In decimals, as the numbers are written."""
    terms = rule["sum"].items()
    return sum((Fraction(str(w)) * Fraction(str(params[name])) for name, w in terms), Fraction())


def values_of(spec: Fields) -> list[Any]:
    """Every value of a discrete parameter, and a few of another."""
    if spec["type"] in ("choice", "bool"):
        return spec.get("values", [False, True])
    low, high = (Fraction(str(spec.get(end, 5))) for end in ("low", "high"))
    step = Fraction(str(spec.get("step", 1))) if _is_stepped(spec) else (high - low) / 4 or 1
    kind = int if spec["type"] == "int" else float
    return [kind(low + k * step) for k in range(int((high - low) / step) + 1)]


def random_session(rng: Generator) -> Fields:
    """A `space` and `rules` that overlap. Some point meets them all."""
    space = {name: dict(_NUMBERS[rng.integers(len(_NUMBERS))]) for name in "abcde"}
    witness = {name: rng.choice(values_of(spec)).item() for name, spec in space.items()}
    rules = []
    for ends in rng.choice(["low", "high", "both", "equal"], rng.integers(1, 4)):
        names = rng.choice(list(space), rng.integers(2, 5), replace=False).tolist()
        rule: Fields = {"sum": {name: rng.choice(_WEIGHTS).item() for name in names}}
        middle, room = (
            total(rule, witness),
            Fraction(int(rng.integers(1, 9)), 4) * (ends != "equal"),
        )
        rule |= {} if ends == "high" else {"low": float(middle - room)}
        rules.append(rule | ({} if ends == "low" else {"high": float(middle + room)}))
    ranged = {"type": "float", "low": 0, "high": 50, "when": {"weapon": ["bow", 1]}}
    order = rng.choice(["increasing", "decreasing"]).item()
    space |= {
        "weapon": {"type": "choice", "values": ["axe", "bow", 1, "1"]},
        "near": ranged,
        "far": ranged,
        "poison": {"type": "bool", "when": {"weapon": ["bow"]}},
        "doses": {"type": "int", "low": 0, "high": 3, "when": {"poison": [True]}},
        "decay": {"type": "float", "when": {"doses": [2, 3], "weapon": ["bow", "axe"]}},
        "costs": {"type": "array", "shape": [3], "low": [0, 2, 1], "high": 9, "monotone": order},
        "xp": {"type": "curve", "shape": [9], "points": 3, "smooth": 1, "monotone": order},
    }
    return {"space": space, "rules": [*rules, {"sum": {"near": 1, "far": -1}, "high": 0}]}


def faults(session: Fields, params: Fields) -> list[str]:
    space, found = session["space"], []
    for name, spec in space.items():
        if _exists(spec, params) != (name in params):
            found.append(f"{name} breaks its condition")
        elif name in params and not _is_legal(spec, params[name]):
            found.append(f"{name} is {params[name]}")
    for rule in session.get("rules") or ():
        if rule["sum"].keys() <= params.keys():
            size = sum(abs(weight * params[name]) for name, weight in rule["sum"].items())
            slack = 1e-12 * (1 + size) if _may_pin_a_float(rule, session) else 0
            low, high = (Fraction(str(rule.get(end, far))) for end, far in _FAR.items())
            if not low - Fraction(slack) <= total(rule, params) <= high + Fraction(slack):
                found.append(f"{rule} is {float(total(rule, params))!r} at {params}")
    return found


def every_trial(session: Fields) -> list[Fields]:
    """Of a small discrete space whose parents come first, by brute force."""
    space, trials = session["space"], {}
    for row in itertools.product(*map(values_of, space.values())):
        params: Fields = {}
        for (name, spec), value in zip(space.items(), row, strict=True):
            params |= {name: value} if _exists(spec, params) else {}
        trials[repr(params)] = params
    return [params for params in trials.values() if not faults(session, params)]


_FAR = {"low": -1e300, "high": 1e300}


def _is_stepped(spec: Fields) -> bool:
    return spec["type"] == "int" or "step" in spec


def _may_pin_a_float(rule: Fields, session: Fields) -> bool:
    """An equality does, and so may two rules between them. That holds only to rounding."""
    floats = {name for name in rule["sum"] if not _is_stepped(session["space"][name])}
    sharing = sum(not floats.isdisjoint(other["sum"]) for other in session["rules"])
    return sharing > (rule.get("low") != rule.get("high"))


def _exists(spec: Fields, params: Fields) -> bool:
    wanted = spec.get("when", {}).items()
    return all(name in params and repr(params[name]) in map(repr, held) for name, held in wanted)


def _is_legal(spec: Fields, value: Any) -> bool:
    if spec["type"] in ("choice", "bool"):
        return value in values_of(spec)
    if _is_stepped(spec):
        gap = Fraction(str(value)) - Fraction(str(spec["low"]))
        return spec["low"] <= value <= spec["high"] and not gap % Fraction(str(spec.get("step", 1)))
    low, high = (np.asarray(spec.get(end, far)) for end, far in _FAR.items())
    sign = {"increasing": 1, "decreasing": -1, None: 0}[spec.get("monotone")]
    is_ordered = (sign * np.diff(np.atleast_1d(value)) >= 0).all()
    return bool(is_ordered and np.all((low <= value) & (value <= high)))

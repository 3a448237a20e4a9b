"""Bounds on metrics, such as `frame_ms<=16`, by which a user picks from a front."""

import operator
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from asktell_service.errors import Invalid, quote, suggest

_TESTS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_FORM = re.compile(r"([\w.]+)\s*([<>]=?)\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)")
_LONGEST, _MOST = 200, 64


class Bound(NamedTuple):
    metric: str
    test: str
    end: float

    def holds(self, metrics: Mapping[str, float]) -> bool:
        return self.metric in metrics and _TESTS[self.test](metrics[self.metric], self.end)

    def __str__(self) -> str:
        return f"{self.metric}{self.test}{self.end:.15g}"


def parse_bounds(texts: Collection[str], metrics: Collection[str]) -> list[Bound]:
    """Each text may hold several, with commas between them."""
    bounds: list[Bound] = []
    for text in (part.strip() for each in texts for part in each.split(",")):
        if len(text) > _LONGEST or not (found := _FORM.fullmatch(text)):
            raise Invalid(
                f"where has {quote(text)}; write a metric, one of <= >= < > and a number, "
                "as in frame_ms<=16"
            )
        if len(bounds) == _MOST:
            raise Invalid(f"where has more than {_MOST} conditions")
        name, test, end = found.groups()
        if name not in metrics:
            raise Invalid(f"where names an unknown metric {quote(name)}{suggest(name, metrics)}")
        bounds.append(Bound(name, test, float(end)))
    return bounds

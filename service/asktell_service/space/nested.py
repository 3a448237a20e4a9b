"""Read numbers, and nested lists of them, from a request."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from asktell_service.errors import Invalid
from asktell_service.space.axes import LARGEST, Floats

_NUMBER_TYPES = {int, float, np.float64}


def read_numbers(given: Any, shape: Sequence[int], subject: str = "") -> Floats:
    """Flatten nested lists of exactly `shape`. `subject` starts each message: "low "."""
    items = [given.tolist() if isinstance(given, np.ndarray) else given]
    for length in shape:
        if any(type(item) is not list or len(item) != length for item in items):
            raise Invalid(f"{subject}must be nested lists of shape {list(shape)}")
        items = list(itertools.chain.from_iterable(items))
    if not set(map(type, items)) <= _NUMBER_TYPES:
        expected = f"hold only numbers, in shape {list(shape)}" if shape else "be a number"
        raise Invalid(f"{subject}must {expected}")
    try:
        numbers = np.array(items, np.float64)
    except OverflowError:
        numbers = np.array([np.inf])
    if not (np.abs(numbers) <= LARGEST).all():
        raise Invalid(f"{subject}must be finite and within ±{LARGEST:g}")
    return numbers


def shape_of(given: Any) -> list[int]:
    """The shape that nested lists have along their first items."""
    shape = []
    while isinstance(given, list) and given:
        shape.append(len(given))
        given = given[0]
    return shape


def refuse_above(
    smaller: tuple[str, Any], larger: tuple[str, Any], shape: Sequence[int] = ()
) -> None:
    """Check that one named number, or flat array, is nowhere above another. None is no limit."""
    if smaller[1] is None or larger[1] is None:
        return
    first, second = np.broadcast_arrays(np.ravel(smaller[1]), np.ravel(larger[1]))
    wrong = np.flatnonzero(first > second)
    if wrong.size:
        i = wrong[0]
        place = f" at {[int(k) for k in np.unravel_index(i, shape)]}" if first.size > 1 else ""
        raise Invalid(
            f"{smaller[0]} ({first[i]:.15g}) is above {larger[0]} ({second[i]:.15g}){place}"
        )


def check_range(low: Any, high: Any, start: Any, shape: Sequence[int] = ()) -> None:
    refuse_above(("low", low), ("high", high), shape)
    check_within(low, high, ("start", start), shape)


def check_within(low: Any, high: Any, named: tuple[str, Any], shape: Sequence[int] = ()) -> None:
    refuse_above(("low", low), named, shape)
    refuse_above(named, ("high", high), shape)

"""Arguments that are single numbers. A wrong type is a `ValueError` that names the argument."""

import contextlib
import operator
import reprlib
from typing import Any


def integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be an integer, not {reprlib.repr(value)}") from None


def real(value: Any, name: str) -> float:
    if not isinstance(value, str | bytes | complex):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return float(value)
    raise ValueError(f"{name} must be a real number, not {reprlib.repr(value)}")

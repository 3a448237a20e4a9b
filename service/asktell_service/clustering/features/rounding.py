"""Telling a column's spread from the rounding of the program that wrote it."""

import math

_SINGLE_ERROR = 2.0**-21  # a few steps of a float32, relative to its size
_LARGEST_SINGLE_ERROR = 1e-3  # a wider spread is real, as that of times since 1970 is
_DOUBLE_ERROR = 1e-13
_LARGEST_RESIDUE = 1e-12


def is_constant(low: float, high: float) -> bool:
    """Whether values in this range are one number, as 0.3 and 0.1 + 0.2 are."""
    spread, size = high - low, max(-low, high)
    if size < _LARGEST_RESIDUE and _is_residue(low) and _is_residue(high):
        return True
    single = min(_SINGLE_ERROR * size, _LARGEST_SINGLE_ERROR)
    return spread < 1 and spread <= max(single, _DOUBLE_ERROR * size)


def _is_residue(value: float) -> bool:
    """What is left of 0.1 + 0.2 − 0.3 has only a few bits, where a small measurement has many."""
    bits = math.frexp(value)[0] * 64
    return abs(bits - round(bits)) < 1e-3

"""Reductions over groups of `lanes` neighbouring threads, a power of two up to the whole block.

The whole block must call them, and every thread gets its group's result.
"""

from typing import Any

from asktell_kernels.cuda._backend import device_function, exchange


@device_function
def group_sum(value: Any, lanes: int) -> Any:
    distance = 1
    while distance < lanes:
        value += exchange(value, distance)
        distance *= 2
    return value


@device_function
def group_max(value: Any, lanes: int) -> Any:
    distance = 1
    while distance < lanes:
        value = max(value, exchange(value, distance))
        distance *= 2
    return value

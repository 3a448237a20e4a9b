"""Trials' vectors between their stored bytes and NumPy rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from asktell_service.optimizers.protocol import TAG_WIDTH, Floats, Integers
from asktell_service.store.trials import Vectors


def values_of(stored: Sequence[Vectors], width: int) -> Floats:
    return _stack((each.user_values for each in stored), "<f8").reshape(len(stored), width)


def points_of(stored: Sequence[Vectors], size: int) -> Floats:
    return _stack((each.point for each in stored), "<f8").reshape(len(stored), size)


def tags_of(stored: Sequence[Vectors]) -> Integers:
    return _stack((each.tag for each in stored), "<i8").reshape(len(stored), TAG_WIDTH)


def _stack(rows: Iterable[bytes | None], dtype: str) -> np.ndarray:
    # A bytearray, because kernels compile a second time for read-only arrays.
    return np.frombuffer(bytearray().join(row or b"" for row in rows), dtype)

"""Ruling out most of a column of text by its bytes, which is many times as fast as any pattern."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa


def holds_any(cells: pa.Array, words: Iterable[bytes]) -> bool:
    """False only if no cell contains one of these lower-case words, in any case."""
    offsets, data = _buffers(cells)
    text = data[offsets[0] : offsets[-1]].tobytes().lower()
    return any(word in text for word in words)


def matching(cells: pa.Array, initials: str, test: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`test`, for one that only passes cells that are empty, or begin with one of `initials` in
    either case, or with a character outside ASCII. It is false for null."""
    possible = np.arange(256) >= 128
    possible[list((initials.lower() + initials.upper()).encode())] = True
    offsets, data = _buffers(cells)
    starts = offsets[:-1]
    found = starts == offsets[1:]
    if len(data):
        found |= possible[data.take(starts, mode="clip")]
    if found.all():
        return test(cells).fill_null(False)
    if found.any():
        passed = test(cells.filter(found)).fill_null(False)
        found[found.copy()] = passed.to_numpy(zero_copy_only=False)
    return pa.array(found)


def _buffers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each string starts and the last ends, and their bytes."""
    _, offsets, data = cells.buffers()
    if not len(cells):
        return np.zeros(1, np.int32), np.zeros(0, np.uint8)
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return edges, np.frombuffer(data or b"", np.uint8)

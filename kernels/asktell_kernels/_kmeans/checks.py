"""What K-means accepts as rows and as centres."""

from typing import Any

import numpy as np

from asktell_kernels._kmeans.rows import Floats
from asktell_kernels._threads import run_spans

# Between these, squared distances neither overflow nor lose their digits to underflow.
_FLOAT32_RANGE = (1e-10, 1e15)
_LARGEST = 1e140


def checked_rows(x: Any, name: str = "x") -> Floats:
    """`x` as a finite, C-contiguous float32 or float64 table, copied only if it is not one."""
    x = np.asarray(x)
    x = np.require(x, table_type(x, name), ["C", "A"])
    return within_range(x, _largest(x), name)


def table_type(x: np.ndarray, name: str) -> type:
    """The float type in which to cluster `x`, which must be a table of numbers."""
    if x.ndim != 2 or 0 in x.shape:
        raise ValueError(
            f"{name} must be 2-D with at least one row and column, got shape {x.shape}"
        )
    if x.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {x.dtype}")
    return np.float32 if x.dtype.kind == "f" and x.itemsize <= 4 else np.float64


def within_range(x: Floats, largest: float, name: str) -> Floats:
    """`x` in a type that holds the square of `largest`, its greatest magnitude."""
    if not largest <= _LARGEST:
        row, column = np.argwhere(~(np.abs(x) <= min(_LARGEST, float(np.finfo(x.dtype).max))))[0]
        raise ValueError(
            f"{name} must be finite and within ±{_LARGEST:g}, "
            f"but row {row}, column {column} is {x[row, column]}"
        )
    fits = largest == 0 or _FLOAT32_RANGE[0] <= largest <= _FLOAT32_RANGE[1]
    return x if fits else x.astype(np.float64, copy=False)


def checked_centers(centers: Any, width: int, dtype: np.dtype[Any], name: str) -> Floats:
    """A copy of `centers` in the rows' type."""
    centers = checked_rows(centers, name)
    if centers.shape[1] != width:
        raise ValueError(f"{name} has {centers.shape[1]} columns, but the rows have {width}")
    if dtype == np.float32 and _largest(centers) > _FLOAT32_RANGE[1]:
        raise ValueError(f"{name} must be within ±{_FLOAT32_RANGE[1]:g} for float32 rows")
    return centers.astype(dtype, order="C")


def _largest(x: Floats) -> float:
    """The greatest magnitude, or NaN if there is one."""
    flat = x.reshape(-1)
    ends: list[float] = []
    run_spans(lambda a, b: ends.extend((-flat[a:b].min(), flat[a:b].max())), flat.size, 1 << 19)
    return float(np.max(ends))

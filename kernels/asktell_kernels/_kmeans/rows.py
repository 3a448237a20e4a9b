"""What K-means needs from the place where its rows live."""

from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Method = Literal["centers", "boxes"]
Floats = NDArray[Any]  # float32 or float64


class Tally(NamedTuple):
    """What one assignment found. For an empty cluster, only its count has a meaning."""

    changed: int  # rows whose label differs from the previous assignment's
    counts: NDArray[np.int64]  # (k,)
    sums: NDArray[np.float64] | None = None  # centers: (k, width), Σ (row − its centre)
    mins: Floats | None = None  # boxes: (k, width), +inf for an empty cluster
    maxs: Floats | None = None  # boxes: (k, width), −inf for an empty cluster


class Rows(Protocol):
    """Finite rows, each with a *label* and a squared Euclidean *distance* that calls update.

    Arguments and results are small host arrays; centres are C-contiguous (k, width) arrays of the
    rows' dtype, and k may differ from call to call. Distances come from differences, and totals
    are summed in float64 in a fixed order. `assign` leaves the distances undefined.
    """

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def take(self, indices: NDArray[np.int64]) -> Floats:
        """Copy these rows."""

    def assign(self, centers: Floats, method: Method) -> Tally:
        """Label each row with its nearest centre (in L1 for boxes), the lowest on a tie."""

    def labels(self) -> Any:
        """The int32 labels, on the rows' device. The next assignment may overwrite them."""

    def measure(self, centers: Floats) -> NDArray[np.float64]:
        """Set each distance to that from `centers[label]`; return their total by cluster."""

    def approach(self, center: Floats, first: bool) -> float:
        """Lower each distance to that from `center` (set it, if `first`); return their total."""

    def costs(self, candidates: Floats) -> NDArray[np.float64]:
        """What `approach` would return for each candidate. Nothing changes."""

    def draw(self, targets: NDArray[np.float64]) -> NDArray[np.int64]:
        """For each target, the first row at which the running total of distances exceeds it.

        Where rounding leaves none, the last row with a distance above zero.
        """

    def farthest(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Up to `count` rows and their distances: the greatest first, the lowest row on a tie."""

    def utilities(self, centers: Floats) -> NDArray[np.float64]:
        """By cluster, Σ (second least − least squared distance) for k ≥ 2. Nothing changes."""

    def subset(self, indices: NDArray[np.int64]) -> "Rows":
        """A copy of these rows, with labels and distances of its own."""

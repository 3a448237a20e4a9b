"""`monotone`: an array or curve that never falls, or never rises."""

from typing import Literal

import numpy as np

from asktell_kernels.search.rules import MARGIN, pool_violators
from asktell_service.errors import Invalid
from asktell_service.space.axes import Axes, Floats, continuous_axes
from asktell_service.space.tie import Mask, Tie

Direction = Literal["increasing", "decreasing"]

# Past this many elements, neighbours lie so close that the usual spread would only shuffle them.
_ROOMY, _LEAST_ROOM = 10, 0.1


class Monotone(Tie):
    """The order of one parameter's numbers. Read `_rising`, a decreasing one increases too."""

    def __init__(self, direction: Direction) -> None:
        self._direction = direction
        self._rising = np.s_[..., :: 1 if direction == "increasing" else -1]

    def bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Each element's bounds, less what its neighbours' rule out."""
        low = np.maximum.accumulate(low[self._rising])[self._rising]
        high = np.minimum.accumulate(high[self._rising][::-1])[::-1][self._rising]
        for i in np.flatnonzero(low > high)[:1]:
            raise Invalid(
                f"nothing {self._direction} lies between low and high: element {i} would have"
                f" to be at least {low[i]:.15g} and at most {high[i]:.15g}"
            )
        return low, high

    def refuse_disorder(self, subject: str, values: Floats) -> None:
        wrong = (np.diff(values[self._rising]) < 0)[self._rising]
        for i in np.flatnonzero(wrong)[:1]:
            raise Invalid(
                f"{subject} must be {self._direction} (monotone), but has {values[i]:.15g}"
                f" at [{i}] and {values[i + 1]:.15g} at [{i + 1}]"
            )

    def lay_axes(
        self, low: Floats, high: Floats, start: Floats | None, scale: Floats | None
    ) -> Axes:
        """With no start, the search begins from an even slope, in the middle of what is allowed."""
        low, high = self.bounds(low, high)
        axes = continuous_axes(low, high, start, scale)
        self._low, self._high = axes["smallest"], axes["largest"]
        room, spreads = min(1.0, _ROOMY / low.size), np.where(low < high, axes["scale"], 1.0)
        self._spreads = spreads * max(room, _LEAST_ROOM) if scale is None else spreads
        self._margins = MARGIN * room * self._spreads
        if start is None:
            shares = (np.arange(1, low.size + 1) / (low.size + 1))[self._rising]
            with np.errstate(invalid="ignore"):
                slope, around = (
                    low + shares * (high - low),
                    axes["origin"] + (shares - 0.5) * spreads,
                )
            slope = np.where(np.isfinite(slope), slope, np.where(low < high, around, low))
            start = self.projected(slope[None])[0]
        return continuous_axes(low, high, start, self._spreads)

    def allowed(self, rows: Floats, fold: bool) -> Floats:
        pooled = self.projected(rows)
        if not fold:
            return pooled
        # Sorting is the mirror image in every face at once.
        moves = np.sort(rows)[self._rising] - pooled
        with np.errstate(over="ignore"):
            lengths = np.abs(moves) / self._margins
        shares = np.where(lengths < 2, lengths / 4, 1 - 1 / np.maximum(lengths, 1))
        return self.projected(pooled + shares * moves)

    def projected(self, rows: Floats) -> Floats:
        rising = np.array(rows[self._rising], order="C")
        pool_violators(rising)
        return rising[self._rising].clip(self._low, self._high)

    def tidied(self, values: Floats) -> Floats:
        """Without the dips that rounding leaves."""
        return np.ascontiguousarray(np.maximum.accumulate(values[self._rising])[self._rising])

    def holds(self, rows: Floats) -> Mask:
        return np.all(np.diff(rows[self._rising]) >= 0, axis=1)

    def spreads(self, rows: Floats) -> Floats:
        return np.full(rows.shape, self._spreads.max())

"""Every trial that a small discrete space with rules or conditions allows."""

import numpy as np

from asktell_service.space.axes import Floats
from asktell_service.space.space import Space

_DEAD_ENDS = 2  # unfinished rows that may be kept for each one asked for
_MOST_NUMBERS = 2**23


def combinations(space: Space, most: int) -> Floats | None:
    """Their rows of values, or None if there are more than `most`.

    Each parameter in turn multiplies the rows by those of its values that the rules leave open.
    """
    rows, unset = space.defaults[None].copy(), np.ones(space.width, bool)
    for name in space.conditions.order if space.conditions else space.parameters:
        parameter = space.parameters[name]
        if (column := parameter.columns.start) not in space.columns:
            continue
        ladder, present = parameter.ladder(), space.exists(rows)[:, column]
        first, end = np.zeros(len(rows), np.int64), np.full(len(rows), ladder.size)
        for sums in space.sums:
            if name in sums.numbers:
                low, high = sums.room(rows[:, sums.columns], unset[sums.columns], name)
                first, end = ladder.searchsorted(low), ladder.searchsorted(high, "right")
        counts = np.where(present, np.maximum(end - first, 0), 1)
        if counts.sum() > min(_DEAD_ENDS * most, _MOST_NUMBERS // space.width):
            return None
        rungs = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        rows, present, unset[column] = rows.repeat(counts, axis=0), present.repeat(counts), False
        rows[present, column] = ladder[rungs[present]]
    for sums in space.sums:
        rows = rows[sums.holds(rows[:, sums.columns])]
    return rows if len(rows) <= most else None

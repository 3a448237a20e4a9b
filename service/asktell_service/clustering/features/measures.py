"""What one pass over the rows learns of the chosen columns."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asktell_kernels.clustering import column_moments
from asktell_service.clustering.shapes import Column
from asktell_service.errors import Invalid, quote
from asktell_service.readers.batches import number_block, texts

MOST_CATEGORIES = 200


class Moments(NamedTuple):
    """By column, of the values that are there. Means are measured from the column's lowest value,
    so that a constant has no spread at all."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray  # of the differences from the mean, summed

    def merged(self, other: "Moments") -> "Moments":
        """As Chan, Golub and LeVeque merge them."""
        counts, step = self.counts + other.counts, other.means - self.means
        share = other.counts / np.maximum(counts, 1)
        squares = self.squares + other.squares + step**2 * self.counts * share
        return Moments(counts, self.means + step * share, squares)


def measure_numbers(
    batch: pa.RecordBatch, columns: list[Column], sampled: np.ndarray
) -> tuple[Moments, np.ndarray]:
    """The columns' moments, and their values in the `sampled` rows as (columns, rows)."""
    block = number_block(batch, [column.name for column in columns])
    anchors = np.array([column.low or 0.0 for column in columns])
    with np.errstate(invalid="ignore"):
        return Moments(*column_moments(block, anchors)), block[:, sampled].astype(np.float64)


class Categories:
    """The different texts of a column, and how often each occurs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.counts: Counter[str] = Counter()

    def add(self, batch: pa.RecordBatch) -> None:
        found = texts(batch, self._name).drop_null().value_counts()[: MOST_CATEGORIES + 1]
        self.counts.update({each["values"]: each["counts"] for each in found.to_pylist()})
        if len(self.counts) > MOST_CATEGORIES:
            raise Invalid(
                f"columns: {quote(self._name)} has more than {MOST_CATEGORIES} different texts, "
                "too many to one-hot encode"
            )

    def spreads(self, rows: int) -> list[tuple[float, float]]:
        """Each 0/1 feature's mean and std over `rows` rows, of which the missing get the mean."""
        total = self.counts.total()
        shares = [self.counts[category] / total for category in sorted(self.counts)]
        return [(share, math.sqrt(share * (1 - share) * total / rows)) for share in shares]

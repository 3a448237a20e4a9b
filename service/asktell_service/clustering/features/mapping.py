"""From a table's columns to the space that is clustered, and back."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from asktell_kernels.clustering import scale_into_rows
from asktell_service.readers.batches import Piece, number_block, numbers, rows_per_batch, texts


class Input(BaseModel):
    """A column: one feature if it holds numbers, else a 0/1 feature for each category."""

    name: str
    categories: list[str] | None = None

    @property
    def features(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]

    def indicators(self, batch: pa.RecordBatch) -> np.ndarray:
        """(categories, rows): NaN where the text is missing, and zeros for an unknown one."""
        words, known = texts(batch, self.name), pa.array(self.categories, pa.string())
        codes = pc.index_in(words, known).fill_null(-1).to_numpy()
        missing = words.is_null().to_numpy(zero_copy_only=False)
        return np.where(missing, np.nan, codes == np.arange(len(known))[:, None])


class Part(NamedTuple):
    """Some of a table's rows, which of them are kept, and where those lie among all kept rows."""

    batch: pa.RecordBatch
    kept: np.ndarray
    span: slice


class Features(BaseModel):
    """Small and picklable, so that any process turns the same rows into the same numbers.

    The lists have one entry a feature. A clustered value is (value − offset) / scale, where a
    feature with a knee has asinh(value / knee) for its value. It is stored with each job.
    """

    inputs: list[Input]
    required: list[Input]  # a row that lacks any of these is dropped; other gaps get the mean
    dtype: Literal["float32", "float64"]
    means: list[float]
    stds: list[float]
    offsets: list[float]
    scales: list[float]
    knees: dict[int, float] = {}  # by the position of each compressed feature

    @functools.cached_property
    def names(self) -> list[str]:
        return [name for each in self.inputs for name in each.features]

    @property
    def overall(self) -> list[float]:
        """The centre of all rows in the user's units: the mean, except of a compressed feature."""
        return [
            self.knees[i] * math.sinh(self.offsets[i]) if i in self.knees else mean
            for i, mean in enumerate(self.means)
        ]

    def parts(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Part]:
        """Cut to a size that stays small when text columns become many features."""
        step, start = rows_per_batch(len(self.names)), 0
        for whole in batches:
            for first in range(0, len(whole), step):
                batch = whole.slice(first, step)
                kept = complete_rows(batch, self.required)
                stop = start + int(np.count_nonzero(kept))
                yield Part(batch, kept, slice(start, stop))
                start = stop

    def transform(
        self, batch: pa.RecordBatch, kept: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """The rows that are kept, in the clustered space."""
        block = self._values(batch if kept.all() else batch.filter(kept))
        if self.knees:
            block = block.astype(np.float64)
        for i, knee in self.knees.items():
            np.arcsinh(block[i] / knee, out=block[i])
        out = np.empty(block.shape[::-1], self.dtype) if out is None else out
        scale_into_rows(block, self._middle, np.array(self.offsets), np.array(self.scales), out)
        return out

    def load(self, piece: Piece) -> np.ndarray:
        batch = piece.load()
        return self.transform(batch, complete_rows(batch, self.required))

    def deviations(self, points: np.ndarray) -> np.ndarray:
        """How many standard deviations points of the clustered space lie from its mean."""
        stds = np.array([self.scales[i] if i in self.knees else s for i, s in enumerate(self.stds)])
        values = points.astype(np.float64) * self.scales + self.offsets
        return (values - self._middle) / np.where(stds > 0, stds, np.inf)

    def from_user_units(self, points: list[list[float]]) -> np.ndarray:
        values = np.array(points, np.float64)
        for i, knee in self.knees.items():
            values[:, i] = np.arcsinh(values[:, i] / knee)
        return (values - self.offsets) / self.scales

    def to_user_units(self, points: np.ndarray) -> list[list[float]]:
        """Rounded past the precision of the arithmetic, so that 0 does not show as 1e-17."""
        values = points.astype(np.float64) * self.scales + self.offsets
        digits = 13 if self.dtype == "float64" else 6
        for i, std in enumerate(self.stds):
            if i in self.knees:
                values[:, i], std = self.knees[i] * np.sinh(values[:, i]), self.knees[i]
            if std > 1e-200 and (self.scales[i] != 1 or self.offsets[i]):
                decimals = digits - int(np.floor(np.log10(std)))
                values[:, i] = [round(value, decimals) + 0.0 for value in values[:, i].tolist()]
        return values.tolist()

    @property
    def _middle(self) -> np.ndarray:
        """Each feature's mean, after any compression."""
        middle, compressed = np.array(self.means), list(self.knees)
        middle[compressed] = np.take(self.offsets, np.array(compressed, int))
        return middle

    def _values(self, batch: pa.RecordBatch) -> np.ndarray:
        """(features, rows)"""
        plain = number_block(batch, [c.name for c in self.inputs if c.categories is None])
        if len(plain) == len(self.inputs):
            return plain
        rows = iter(plain)
        return np.vstack(
            [next(rows) if c.categories is None else c.indicators(batch) for c in self.inputs]
        )


def complete_rows(batch: pa.RecordBatch, required: list[Input]) -> np.ndarray:
    kept = np.ones(len(batch), bool)
    for each in required:
        if each.categories is None:
            kept &= ~np.isnan(numbers(batch, each.name))
        else:
            kept &= texts(batch, each.name).is_valid().to_numpy(zero_copy_only=False)
    return kept

"""From a table's columns to the space that is clustered, and back."""

import functools
from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from asktell_service.readers.batches import Piece, numbers, texts


class Input(BaseModel):
    """A column: one feature if it holds numbers, else a 0/1 feature for each category."""

    name: str
    categories: list[str] | None = None

    @property
    def features(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]

    def read(self, batch: pa.RecordBatch) -> Iterator[np.ndarray]:
        """Each feature's values: NaN where missing, and all zeros for an unknown category."""
        if self.categories is None:
            yield numbers(batch, self.name)
            return
        words = texts(batch, self.name)
        codes = pc.index_in(words, pa.array(self.categories, pa.string())).fill_null(-1).to_numpy()
        missing = words.is_null().to_numpy(zero_copy_only=False)
        for code in range(len(self.categories)):
            yield np.where(missing, np.nan, codes == code)


class Features(BaseModel):
    """Small and picklable, so that any process turns the same rows into the same numbers.

    The lists have one entry a feature. A clustered value is (value − offset) / scale.
    """

    inputs: list[Input]
    required: list[Input]  # a row that lacks any of these is dropped; other gaps get the mean
    dtype: Literal["float32", "float64"]
    means: list[float]
    stds: list[float]
    offsets: list[float]
    scales: list[float]

    @functools.cached_property
    def names(self) -> list[str]:
        return [name for each in self.inputs for name in each.features]

    def transform(self, batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are kept, in the clustered space, and a mask of which they are."""
        kept = complete_rows(batch, self.required)
        matrix = np.empty((np.count_nonzero(kept), len(self.names)), self.dtype, order="F")
        columns = (values for each in self.inputs for values in each.read(batch))
        for i, values in enumerate(columns):
            moved = (values if len(matrix) == len(kept) else values[kept]) - self.offsets[i]
            moved[np.isnan(moved)] = self.means[i] - self.offsets[i]
            matrix[:, i] = np.divide(moved, self.scales[i], out=moved)
        return matrix, kept

    def load(self, piece: Piece) -> np.ndarray:
        return self.transform(piece.load())[0]

    def from_user_units(self, points: list[list[float]]) -> np.ndarray:
        return (np.array(points) - self.offsets) / self.scales

    def to_user_units(self, points: np.ndarray) -> list[list[float]]:
        """Rounded past the precision of the arithmetic, so that 0 does not show as 1e-17."""
        values = points.astype(np.float64) * self.scales + self.offsets
        digits = 13 if self.dtype == "float64" else 6
        for i, std in enumerate(self.stds):
            if std > 1e-200 and (self.scales[i] != 1 or self.offsets[i]):
                decimals = digits - int(np.floor(np.log10(std)))
                values[:, i] = [round(value, decimals) + 0.0 for value in values[:, i].tolist()]
        return values.tolist()


def complete_rows(batch: pa.RecordBatch, required: list[Input]) -> np.ndarray:
    kept = np.ones(len(batch), bool)
    for each in required:
        if each.categories is None:
            kept &= ~np.isnan(numbers(batch, each.name))
        else:
            kept &= texts(batch, each.name).is_valid().to_numpy(zero_copy_only=False)
    return kept

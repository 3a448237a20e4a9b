"""One pass over the rows that measures the chosen columns and settles their features."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asktell_service.clustering.features.mapping import Features, Input, complete_rows
from asktell_service.clustering.features.selection import Selection
from asktell_service.clustering.shapes import ClusteringRequest, Column
from asktell_service.errors import Invalid, quote
from asktell_service.readers.batches import numbers, texts

MOST_CATEGORIES = 200
_FLOAT64_CELLS = 2**22  # larger tables are clustered in float32, at half the memory
_FAR = 16  # stds from zero; further out, a column is centred so that its digits go to its spread


class Prepared(NamedTuple):
    features: Features
    rows: int  # that are kept
    warnings: list[str]


class _Moments:
    """Mean and variance, merged batch by batch as Chan, Golub and LeVeque do."""

    def __init__(self, name: str) -> None:
        self.input = Input(name=name)
        self.count = 0
        self._anchor = self._mean = self._squares = 0.0

    def add(self, batch: pa.RecordBatch) -> None:
        values = numbers(batch, self.input.name)
        if (missing := np.isnan(values)).any():
            values = values[~missing]
        if not len(values):
            return
        if not self.count:
            self._anchor = float(values[0])  # measured from it, a constant is exactly 0
        values = values - self._anchor
        mean, total = float(values.mean()), self.count + len(values)
        between = (mean - self._mean) ** 2 * self.count * len(values) / total
        self._squares += float(np.square(values - mean).sum()) + between
        self._mean += (mean - self._mean) * len(values) / total
        self.count = total

    def spreads(self, rows: int) -> list[tuple[float, float]]:
        """Each feature's mean and std over `rows` rows, of which the missing get the mean."""
        return [(self._anchor + self._mean, math.sqrt(self._squares / rows))]


class _Categories:
    def __init__(self, name: str) -> None:
        self.input = Input(name=name, categories=[])
        self.count = 0
        self._counts: Counter[str] = Counter()

    def add(self, batch: pa.RecordBatch) -> None:
        found = texts(batch, self.input.name).drop_null().value_counts()
        self._counts.update({each["values"]: each["counts"] for each in found.to_pylist()})
        if len(self._counts) > MOST_CATEGORIES:
            raise Invalid(
                f"columns: {quote(self.input.name)} has more than {MOST_CATEGORIES} different "
                "texts, too many to one-hot encode"
            )
        self.input.categories, self.count = sorted(self._counts), self._counts.total()

    def spreads(self, rows: int) -> list[tuple[float, float]]:
        shares = [self._counts[category] / self.count for category in sorted(self._counts)]
        return [(share, math.sqrt(share * (1 - share) * self.count / rows)) for share in shares]


def prepare(
    batches: Iterable[pa.RecordBatch], selection: Selection, request: ClusteringRequest
) -> Prepared:
    needed = [column for column in selection.columns if request.missing != "mean"]
    needed += [selection.order_by] if selection.order_by else []
    gappy = [column for column in needed if column.missing]
    required = [_measure(column).input for column in gappy]
    measures = [_measure(column) for column in selection.columns]
    rows = dropped = 0
    for batch in batches:
        kept = batch.filter(complete_rows(batch, required)) if required else batch
        rows, dropped = rows + len(kept), dropped + len(batch) - len(kept)
        for measure in measures:
            measure.add(kept)
    gaps = ", ".join(f"{quote(column.name)} ({column.missing:,})" for column in gappy[:10])
    if not all(measure.count for measure in measures):
        raise Invalid(
            f"no row is left once those with missing values in {gaps} are dropped; choose other "
            "columns, or set missing to 'mean'"
        )
    warnings = [f"Dropped {dropped:,} of the rows for missing values in {gaps}."] if dropped else []
    warnings += [note for measure in measures for note in _changes(measure, rows)]
    return Prepared(_features(measures, required, rows, selection.standardize), rows, warnings)


def _measure(column: Column) -> _Moments | _Categories:
    return _Categories(column.name) if column.kind == "text" else _Moments(column.name)


def _changes(measure: _Moments | _Categories, rows: int) -> Iterable[str]:
    name = quote(measure.input.name)
    if measure.input.categories:
        count = len(measure.input.categories)
        yield f"Turned {name} into 0/1 columns, one for each of its values ({count})."
    if measure.count < rows:
        yield f"Filled the missing values of {name} ({rows - measure.count:,}) with its mean."


def _features(
    measures: list[_Moments | _Categories], required: list[Input], rows: int, standardize: bool
) -> Features:
    table = []
    for measure in measures:
        for mean, std in measure.spreads(rows):
            # 0/1 columns stay as they are: two categories are then as far apart as two rows of a
            # standardized column are on average.
            scaled = standardize and measure.input.categories is None
            offset = mean if scaled or abs(mean) > _FAR * std else 0.0
            table.append((mean, std, offset, std if scaled and std else 1.0))
    means, stds, offsets, scales = map(list, zip(*table, strict=True))
    widest = max(std / scale for std, scale in zip(stds, scales, strict=True))
    single = rows * len(table) > _FLOAT64_CELLS and 1e-10 < widest < 1e10
    return Features(
        inputs=[measure.input for measure in measures],
        required=required,
        dtype="float32" if single else "float64",
        means=means,
        stds=stds,
        offsets=offsets,
        scales=scales,
    )

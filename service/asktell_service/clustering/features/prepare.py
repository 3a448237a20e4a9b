"""Measuring the chosen columns, and settling how each becomes features."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asktell_service.clustering.features.flags import flag_scales
from asktell_service.clustering.features.mapping import Features, Input, complete_rows
from asktell_service.clustering.features.measures import Categories, Moments, measure_numbers
from asktell_service.clustering.features.rounding import is_constant
from asktell_service.clustering.features.selection import Selection
from asktell_service.clustering.features.tails import find_knee
from asktell_service.clustering.shapes import ClusteringRequest, Column
from asktell_service.errors import Invalid, quote
from asktell_service.readers.parallel import in_parallel

_FLOAT64_CELLS = 2**22  # larger tables are clustered in float32, at half the memory
_FAR = 16  # stds from zero; further out, a column is centred so that its digits go to its spread
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2**22


class Prepared(NamedTuple):
    features: Features
    rows: int  # that are kept
    warnings: list[str]


class _Scaling(NamedTuple):
    """One feature's entries in `Features`."""

    mean: float
    std: float
    offset: float
    scale: float = 1.0
    knee: float = 0.0


class _Numbers(NamedTuple):
    """One column, as measured over the rows that are kept."""

    filled: int
    mean: float
    squares: float
    sample: np.ndarray
    flag_scale: float


def prepare(
    batches: Iterable[pa.RecordBatch],
    all_rows: int,
    selection: Selection,
    request: ClusteringRequest,
) -> Prepared:
    needed = [column for column in selection.columns if request.missing != "mean"]
    needed += [selection.order_by] if selection.order_by else []
    gappy = [column for column in needed if column.missing]
    required = [Input(name=c.name, categories=[] if c.kind == "text" else None) for c in gappy]
    rows, numbers, words = _measure(batches, all_rows, selection.columns, required)
    filled = {name: measured.filled for name, measured in numbers.items()}
    filled |= {name: measured.counts.total() for name, measured in words.items()}
    gaps = ", ".join(f"{quote(column.name)} ({column.missing:,})" for column in gappy[:10])
    if not all(filled.values()):
        raise Invalid(
            f"no row is left once those with missing values in {gaps} are dropped; choose other "
            "columns, or set missing to 'mean'"
        )
    dropped = all_rows - rows
    warnings = [f"Dropped {dropped:,} of the rows for missing values in {gaps}."] if dropped else []
    inputs, table = [], []
    for column in selection.columns:
        name = column.name
        if name in words:
            inputs.append(Input(name=name, categories=sorted(words[name].counts)))
            # 0/1 columns stay as they are: two categories are then as far apart as two rows of a
            # standardized column are on average.
            table += [_unscaled(mean, std) for mean, std in words[name].spreads(rows)]
            warnings.append(
                f"Turned {quote(name)} into 0/1 columns, one for each of its values "
                f"({len(words[name].counts)})."
            )
        else:
            inputs.append(Input(name=name))
            table.append(_scaling(column, numbers[name], rows, selection, request))
        if filled[name] < rows:
            count = rows - filled[name]
            warnings.append(
                f"Filled the missing values of {quote(name)} ({count:,}) with its mean."
            )
    features = _features(inputs, required, table, rows)
    return Prepared(features, rows, warnings + _compressions(features))


def _measure(
    batches: Iterable[pa.RecordBatch], all_rows: int, columns: list[Column], required: list[Input]
) -> tuple[int, dict[str, _Numbers], dict[str, Categories]]:
    """The sample is chosen by row number, so it is the same however the table is stored."""
    numeric = [column for column in columns if column.kind == "number"]
    words = {column.name: Categories(column.name) for column in columns if column.kind == "text"}
    size = min(all_rows, _SAMPLE_ROWS, _SAMPLE_CELLS // len(columns))
    sampled = np.sort(np.random.default_rng(0).choice(all_rows, size, replace=False))

    def numbered() -> Iterator[tuple[pa.RecordBatch, int]]:
        first = 0
        for batch in batches:
            yield batch, first
            first += len(batch)

    def measure(part: tuple[pa.RecordBatch, int]) -> tuple[pa.RecordBatch, Moments, np.ndarray]:
        batch, first = part
        start, stop = sampled.searchsorted([first, first + len(batch)])
        chosen = sampled[start:stop] - first
        if required:
            kept = complete_rows(batch, required)
            batch, chosen = batch.filter(kept), np.cumsum(kept)[chosen[kept[chosen]]] - 1
        return batch, *measure_numbers(batch, numeric, chosen)

    rows, total, samples = 0, Moments(*np.zeros((3, len(numeric)))), []
    for batch, moments, sample in in_parallel(measure, numbered()):
        rows, total = rows + len(batch), total.merged(moments)
        samples.append(sample)
        for categories in words.values():
            categories.add(batch)
    sample = np.hstack(samples)
    lows = np.array([column.low or 0.0 for column in numeric])
    flags = flag_scales(sample, lows, np.array([column.high or 0.0 for column in numeric]))
    found = zip(numeric, total[0], lows + total[1], total[2], sample, flags, strict=True)
    numbers = {
        column.name: _Numbers(int(count), float(mean), float(squares), values, float(flag))
        for column, count, mean, squares, values, flag in found
    }
    return rows, numbers, words


def _scaling(
    column: Column, measured: _Numbers, rows: int, selection: Selection, request: ClusteringRequest
) -> _Scaling:
    mean, std = measured.mean, math.sqrt(measured.squares / rows)  # gaps count as the mean
    low, high = column.low or 0.0, column.high or 0.0
    if not selection.standardize:
        return _unscaled(mean, std)
    if is_constant(low, high) or not std:
        return _Scaling(mean, 0.0, mean)
    sample = measured.sample[np.isfinite(measured.sample)]
    if request.transform == "none":
        return _Scaling(mean, std, mean, std)
    if measured.flag_scale < std and (knee := find_knee(sample)):
        compressed = np.arcsinh(sample / knee)
        spread = float(compressed.std()) * math.sqrt(measured.filled / rows)
        return _Scaling(mean, std, float(compressed.mean()), spread, knee)
    return _Scaling(mean, std, mean, max(std, measured.flag_scale))


def _unscaled(mean: float, std: float) -> _Scaling:
    return _Scaling(mean, std, mean if abs(mean) > _FAR * std else 0.0)


def _features(
    inputs: list[Input], required: list[Input], table: list[_Scaling], rows: int
) -> Features:
    means, stds, offsets, scales, knees = map(list, zip(*table, strict=True))
    widest = max(1.0 if each.knee else each.std / each.scale for each in table)
    single = rows * len(table) > _FLOAT64_CELLS and 1e-10 < widest < 1e10
    return Features(
        inputs=inputs,
        required=required,
        dtype="float32" if single else "float64",
        means=means,
        stds=stds,
        offsets=offsets,
        scales=scales,
        knees={i: knee for i, knee in enumerate(knees) if knee},
    )


def _compressions(features: Features) -> list[str]:
    names = [quote(features.names[i]) for i in features.knees]
    if not names:
        return []
    return [
        f"Compressed the long tail of {', '.join(names[:20])}{' and others' * (len(names) > 20)}, "
        "so that rows are compared by ratio there, and a centre is a typical value rather than an "
        "average. To turn this off, change the option transform."
    ]

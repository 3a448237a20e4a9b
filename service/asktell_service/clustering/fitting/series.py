"""Rows that follow each other in time: smoothing them, and the phases that they fall into."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_kernels import Clustering, add_to_rows, gaussian_filter, mode_filter, select_from
from asktell_service.clustering.shapes import Column, Phase
from asktell_service.errors import Invalid, quote
from asktell_service.readers.batches import numbers, texts
from asktell_service.readers.cells import parse_number

MOST_PHASES = 2_000


class Timeline:
    """The order in time of the rows that are kept. Ties stay in the order of the file."""

    def __init__(self, order_by: Column, series_by: Column | None) -> None:
        self._order_by, self._series_by = order_by, series_by
        self._keys: list[pa.RecordBatch] = []
        self._kept: list[np.ndarray] = []

    def add(self, batch: pa.RecordBatch, kept: np.ndarray) -> None:
        batch, name = batch.filter(kept), self._order_by.name
        is_text = self._order_by.kind == "text"
        keys = {"time": _times(texts(batch, name), name) if is_text else numbers(batch, name)}
        if self._series_by:
            keys = {"series": texts(batch, self._series_by.name).fill_null(""), **keys}
        if is_text:
            keys["written"] = texts(batch, name)
        self._keys.append(pa.record_batch(keys))
        self._kept.append(kept)

    def close(self) -> None:
        keys = pa.Table.from_batches(self._keys)
        by = [(name, "ascending") for name in keys.column_names if name != "written"]
        self._order = pc.sort_indices(keys, by).to_numpy().astype(np.int64)
        self._starts = np.zeros(1, np.int64)  # of each series, in that order
        if self._series_by:
            codes = keys["series"].combine_chunks().dictionary_encode().indices.to_numpy()
            self._starts = np.flatnonzero(np.diff(codes[self._order], prepend=-1))

    def _series(self) -> Iterator[np.ndarray]:
        edges = itertools.pairwise([*self._starts, len(self._order)])
        return (self._order[start:stop] for start, stop in edges)

    def smooth(self, matrix: np.ndarray, std: float, progress: Callable[[float], None]) -> None:
        """In place, and for a long series a column at a time, so that it takes little memory."""
        done = 0
        for rows in self._series():
            step = max(1, 2**20 // len(rows))
            for first in range(0, matrix.shape[1], step):
                part = matrix[:, first : first + step]
                part[rows] = gaussian_filter(part[rows], std, axis=0)
                done += len(rows) * part.shape[1]
                progress(done / matrix.size)

    def steady(self, found: Clustering, matrix: np.ndarray, std: float) -> Clustering:
        """Give each row the most frequent label around it, then fit the centres to the labels."""
        labels = found.labels.copy()
        for rows in self._series():
            labels[rows] = mode_filter(select_from(found.labels, rows), math.ceil(2 * std))
        sizes = np.bincount(labels, minlength=len(found.centers))
        centers = np.zeros(found.centers.shape)
        if found.mins is None:
            add_to_rows(centers, labels, matrix)
            return replace(found, labels=labels, centers=centers / np.maximum(sizes, 1)[:, None])
        mins, maxs = centers + matrix.max(), centers + matrix.min()
        np.minimum.at(mins, labels, matrix)
        np.maximum.at(maxs, labels, matrix)
        return replace(found, labels=labels, centers=(mins + maxs) / 2, mins=mins, maxs=maxs)

    def phases(self, labels: np.ndarray) -> tuple[list[Phase], int]:
        """The first phases, and how many there are."""
        in_time = select_from(labels, self._order)
        starts = np.union1d(np.flatnonzero(in_time[1:] != in_time[:-1]) + 1, self._starts)
        edges = [*starts[: MOST_PHASES + 1].tolist(), len(in_time)][: MOST_PHASES + 1]
        rows = np.flatnonzero(np.concatenate(self._kept))
        keys = pa.Table.from_batches(self._keys)
        times = keys["written" if self._order_by.kind == "text" else "time"]
        listed = []
        for start, stop in itertools.pairwise(edges):
            first, last = self._order[start], self._order[stop - 1]
            listed.append(
                Phase(
                    cluster=in_time[start],
                    first_row=rows[first],
                    last_row=rows[last],
                    rows=stop - start,
                    series=keys["series"][first].as_py() if self._series_by else None,
                    start=times[first].as_py(),
                    end=times[last].as_py(),
                )
            )
        return listed, len(starts)


def _times(words: pa.Array, name: str) -> np.ndarray:
    """Seconds, from ISO 8601 dates and times or from a clock such as 1:02:03."""
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        try:
            return words.cast(kind).cast(pa.int64()).to_numpy() / 1e9
        except pa.ArrowInvalid:
            continue
    return np.array([_seconds(word, name) for word in words.to_pylist()], np.float64)


def _seconds(word: str, name: str) -> float:
    if (seconds := parse_number(word, "point")) is None:
        raise Invalid(
            f"order_by: column {quote(name)} has the value {quote(word)}; it must hold numbers, "
            "clock times (1:02:03) or dates and times all in one ISO form (2024-01-31 12:00:00)"
        )
    return seconds

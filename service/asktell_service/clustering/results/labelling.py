"""A job's last pass: lining the labels up with the dataset's rows, and collecting what is shown."""

import numpy as np
import pyarrow as pa

from asktell_service.clustering.features.mapping import Features, complete_rows
from asktell_service.clustering.fitting.fit import Fitted
from asktell_service.clustering.results.profiles import TypicalRows
from asktell_service.clustering.results.projection import choose_rows, draw_map
from asktell_service.clustering.shapes import Map
from asktell_service.readers.batches import texts


class Labelling:
    def __init__(self, features: Features, fitted: Fitted, ids: str | None, seed: int) -> None:
        self._features, self._fitted, self._ids = features, fitted, ids
        self._sampled = choose_rows(fitted.found.labels, len(fitted.sizes), seed)
        self._points: list[np.ndarray] = []
        self._point_rows: list[int] = []
        self._point_ids: list[str | None] = []
        self.typical = TypicalRows(len(fitted.sizes), features)
        self.rows = self.kept = 0
        self.inertia = 0.0

    def add(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The batch's labels and distances, with its ids."""
        x, kept = self._clustered(batch)
        found = self._fitted.found
        own = found.labels[self.kept : self.kept + len(x)]
        differences = np.subtract(x, found.centers.take(own, axis=0), dtype=np.float64)
        squares = np.einsum("ij,ij->i", differences, differences)
        labels, distances = np.full(len(batch), -1, np.int32), np.full(len(batch), np.nan)
        labels[kept], distances[kept] = own, np.sqrt(squares)
        columns = {"label": labels, "distance": distances}
        labelled = pa.record_batch(
            {**columns, "id": texts(batch, self._ids)} if self._ids else columns
        )
        self.typical.add(batch, labelled, self.rows)
        self._collect_points(x, kept, labelled)
        self.rows, self.kept = self.rows + len(batch), self.kept + len(x)
        self.inertia += float(squares.sum())
        return labelled

    def _clustered(self, batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        if self._fitted.smoothed is None:
            return self._features.transform(batch)
        kept = complete_rows(batch, self._features.required)
        return self._fitted.smoothed[self.kept : self.kept + np.count_nonzero(kept)], kept

    def _collect_points(self, x: np.ndarray, kept: np.ndarray, labelled: pa.RecordBatch) -> None:
        start, stop = np.searchsorted(self._sampled, [self.kept, self.kept + len(x)])
        chosen = self._sampled[start:stop] - self.kept
        rows = np.flatnonzero(kept)[chosen]
        self._points.append(x[chosen])
        self._point_rows += (self.rows + rows).tolist()
        if self._ids:
            self._point_ids += labelled["id"].take(rows).to_pylist()

    def draw(self) -> Map:
        found = self._fitted.found
        return draw_map(
            np.concatenate(self._points),
            found.centers,
            self._features,
            labels=found.labels[self._sampled].tolist(),
            rows=self._point_rows,
            ids=self._point_ids if self._ids else None,
        )

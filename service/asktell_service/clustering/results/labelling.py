"""A job's last pass: lining the labels up with the dataset's rows, and collecting what is shown."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from asktell_kernels.clustering import squared_distances
from asktell_service.clustering.features.mapping import Features, Part
from asktell_service.clustering.fitting.fit import Fitted
from asktell_service.clustering.results.profiles import TypicalRows
from asktell_service.clustering.results.projection import choose_rows, draw_map
from asktell_service.clustering.shapes import Map
from asktell_service.readers.batches import written
from asktell_service.readers.parallel import in_parallel

_CHUNK_BYTES = 2**21  # each chunk of labels costs a commit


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

    def over(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Every row's label, distance and id, in chunks."""
        held: list[pa.RecordBatch] = []
        for part, x, labelled, squares in in_parallel(self._label, self._features.parts(batches)):
            self.typical.add(part.batch, labelled, self.rows)
            self._collect_points(x, part, labelled)
            self.rows, self.kept = self.rows + len(labelled), part.span.stop
            self.inertia += squares
            held.append(labelled)
            if sum(each.nbytes for each in held) >= _CHUNK_BYTES:
                yield pa.concat_batches(held)
                held = []
        if held:
            yield pa.concat_batches(held)

    def _label(self, part: Part) -> tuple[Part, np.ndarray, pa.RecordBatch, float]:
        (batch, kept, span), found, matrix = part, self._fitted.found, self._fitted.matrix
        x = self._features.transform(batch, kept) if matrix is None else matrix[span]
        squares = squared_distances(x, found.labels[span], found.centers)
        labels, distances = np.full(len(batch), -1, np.int32), np.full(len(batch), np.nan)
        labels[kept], distances[kept] = found.labels[span], np.sqrt(squares)
        columns = {"label": labels, "distance": distances}
        ids = {"id": written(batch, self._ids)} if self._ids else {}
        return part, x, pa.record_batch(columns | ids), float(squares.sum())

    def _collect_points(self, x: np.ndarray, part: Part, labelled: pa.RecordBatch) -> None:
        start, stop = np.searchsorted(self._sampled, [part.span.start, part.span.stop])
        chosen = self._sampled[start:stop] - part.span.start
        rows = np.flatnonzero(part.kept)[chosen]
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

"""A finished job's labels: all of them, or one cluster's rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from asktell_service.clustering.datasets.sources import StoredRows, open_source
from asktell_service.clustering.jobs.queue import finished
from asktell_service.clustering.results.label_file import label_file
from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import Description, Values
from asktell_service.errors import NotFound, Refusal
from asktell_service.readers.batches import row_values
from asktell_service.store.clustering import datasets


class Labels:
    """Streams a chunk at a time, and holds no transaction in between."""

    def __init__(self, service: Service, name: str) -> None:
        self._service = service
        self._job, text = finished(service, name, "result")
        self._result = orjson.loads(text)
        rows = sum(self._result["sizes"]) + self._result["rows_dropped"]
        self._stored = StoredRows(service.database, str(self._job.run), rows)

    def as_json(self) -> Iterator[bytes]:
        opening = b'{"labels":['
        for batch in self._stored.batches():
            labels = orjson.dumps(batch["label"].to_numpy(), option=orjson.OPT_SERIALIZE_NUMPY)
            yield opening + labels[1:-1]
            opening = b","
        yield b"]}"

    def as_csv(self) -> Iterator[bytes]:
        return label_file(self._stored.batches(), self._result["id_column"])

    def members(self, cluster: int, first_row: int, limit: int) -> list[dict[str, Any]]:
        """A cluster's rows in the order of the dataset, from `first_row` on."""
        if cluster >= self._result["k"]:
            raise NotFound(f"there is no cluster {cluster}: the last is {self._result['k'] - 1}")
        members: list[dict[str, Any]] = []
        for batch in self._stored.batches(first_row):
            rows = np.flatnonzero(batch["label"].to_numpy() == cluster)[: limit - len(members)]
            members += [
                {"row": first_row + row, "id": found.get("id"), "distance": found["distance"]}
                for row, found in zip(rows.tolist(), batch.take(rows).to_pylist(), strict=True)
            ]
            first_row += len(batch)
            if len(members) == limit:
                break
        values = self._values([member["row"] for member in members])
        return [member | {"values": row} for member, row in zip(members, values, strict=True)]

    def _values(self, rows: list[int]) -> Sequence[Values | None]:
        """All None once the dataset is gone, or its file has changed."""
        with self._service.database.read() as connection:
            row = datasets.find(connection, orjson.loads(self._job.request)["dataset"])
        if row is None or row.uid != self._job.dataset_uid:
            return [None] * len(rows)
        dataset = Description.model_validate_json(row.description)
        try:
            source = open_source(self._service, row.uid, dataset)
        except Refusal:
            return [None] * len(rows)
        kinds: dict[str, str] = {column.name: column.kind for column in dataset.columns}
        values: list[Values] = []
        while len(values) < len(rows):
            wanted = np.array(rows[len(values) :]) - rows[len(values)]
            batch = next(source.batches(rows[len(values)]))
            values += row_values(batch.take(wanted[wanted < len(batch)]), kinds)
        return values

"""Clustering a table: upload it, wait for the job, and read the result."""

import contextlib
import functools
import io
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

from asktell import _codec
from asktell._errors import AskTellError
from asktell._terminal import progress_bar
from asktell._transport import File, Transport, route

_READ_OPTIONS = ("delimiter", "decimal", "header", "encoding", "sheet", "text", "na")
_LONGEST_POLL_SECONDS = 0.5


class Clustering:
    """A finished job. `result` is all that the server reports; its main fields are attributes."""

    def __init__(self, transport: Transport, job: Mapping[str, Any]) -> None:
        self._transport = transport
        self.name: str = job["name"]
        self.dataset: str = job["dataset"]
        self.result: dict[str, Any] = job["result"]
        self.k: int = self.result["k"]
        self.columns: list[str] = self.result["columns"]
        self.centers: list[list[float]] = self.result["centers"]
        self.sizes: list[int] = self.result["sizes"]
        self.inertia: float = self.result["inertia"]
        self.iterations: int = self.result["iterations"]
        self.rows_dropped: int = self.result["rows_dropped"]
        self.warnings: list[str] = self.result["warnings"]

    @functools.cached_property
    def labels(self) -> list[int]:
        """Each input row's cluster, or −1 if it was dropped. Fetched when first read."""
        return self._transport.call("GET", self._route("labels"))["labels"]

    def save_labels(self, destination: File) -> None:
        """Write each row's id and cluster as CSV."""
        self._transport.download(self._route("labels"), destination, query={"format": "csv"})

    def rows(self, cluster: int) -> Iterator[dict[str, Any]]:
        """One cluster's rows, each with its `row` number, `id`, `distance` and `values`."""
        return self._transport.items(self._route("clusters", str(cluster), "rows"))

    def predict(self, rows: Any) -> dict[str, list[Any]]:
        """The `labels`, `distances` and `memberships` of new rows: dicts, lists or a data frame."""
        if hasattr(rows, "to_json"):  # pandas
            rows = _codec.decode(
                _codec.JSON, rows.to_json(orient="records", double_precision=15).encode()
            )
        elif hasattr(rows, "to_dicts"):  # Polars
            rows = rows.to_dicts()
        rows = rows.tolist() if hasattr(rows, "tolist") else rows
        body = {"rows": [_without_nan(row) for row in rows]}
        return self._transport.call("POST", self._route("predict"), body, writes=False)

    def delete(self) -> None:
        """Remove the clustering from the server. Its dataset stays."""
        self._transport.call("DELETE", self._route())

    def _route(self, *below: str) -> str:
        return route("clusterings", self.name, *below)

    def __repr__(self) -> str:
        return f"<asktell.Clustering {self.name}: sizes {self.sizes}>"


class ClusteringMethods:
    """The part of `Client` that clusters."""

    _transport: Transport

    def cluster(
        self,
        data: Any = None,
        k: int | str = "auto",
        *,
        dataset: str | None = None,
        progress: bool = False,
        **fields: Any,
    ) -> Clustering:
        """Cluster a file, an array, a data frame or a list of rows, and wait for the result.

        `dataset` names the upload; without `data` it is one that the server already has. `fields`
        are those of `POST /v1/clusterings` and the reading options of `POST /v1/datasets`.
        """
        reading = {name: fields.pop(name) for name in _READ_OPTIONS if name in fields}
        if data is None and dataset is None:
            raise AskTellError("give the data to cluster, or the name of a dataset")
        with progress_bar(progress) as bar, contextlib.ExitStack() as on_failure:
            task = bar.add_task("reading", total=None)
            if data is not None:
                uploaded = self._upload(data, {"name": dataset, **reading})
                if dataset is None:  # nobody knows its name, so nobody else would delete it
                    on_failure.callback(self._try, "DELETE", route("datasets", uploaded))
                dataset = uploaded
            if "columns" in fields:
                fields["columns"] = _as_list(fields["columns"])
            given = {name: value for name, value in fields.items() if value is not None}
            body = {"dataset": dataset, "k": k, **given}
            name = self._transport.call("POST", route("clusterings"), body)["name"]
            on_failure.callback(self._try, "POST", route("clusterings", name, "cancel"))
            clustering = self._wait(
                name,
                lambda stage, done: bar.update(task, description=stage, total=1, completed=done),
            )
            on_failure.pop_all()
        return clustering

    def clustering(self, name: str) -> Clustering:
        """An earlier job by its name, waited for if it has not finished."""
        return self._wait(name, lambda stage, done: None)

    def _upload(self, data: Any, options: dict[str, Any]) -> str:
        query = {name: value for name, value in options.items() if value is not None}
        with _as_file(data) as file:
            return self._transport.upload(route("datasets"), file, query=query)["name"]

    def _wait(self, name: str, report: Callable[[str, float], None]) -> Clustering:
        pause = 0.01
        while True:
            job = self._transport.call("GET", route("clusterings", name))
            report(job["stage"], job["progress"])
            if job["status"] == "succeeded":
                return Clustering(self._transport, job)
            if job["finished_at"] is not None:
                raise AskTellError(job["error"] or f"the clustering {name!r} was cancelled")
            time.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_POLL_SECONDS)

    def _try(self, method: str, path: str) -> None:
        with contextlib.suppress(AskTellError):
            self._transport.call(method, path, retry_seconds=0)


@contextlib.contextmanager
def _as_file(data: Any) -> Iterator[File]:
    if isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        yield io.BytesIO(data.read().encode()) if isinstance(data, io.TextIOBase) else data
        return
    with tempfile.TemporaryFile() as file:
        _write(data, file)
        file.seek(0)
        yield file


def _write(data: Any, file: IO[bytes]) -> None:
    if isinstance(data, bytes):
        file.write(data)
    elif hasattr(data, "to_frame") or hasattr(data, "to_parquet") or hasattr(data, "write_parquet"):
        _write_frame(data if hasattr(data, "columns") else data.to_frame(), file)
    elif hasattr(data, "__array__"):
        import numpy  # whoever has an array has NumPy

        array = numpy.asarray(data)
        if array.dtype.kind in "OUS":
            file.write(_codec.encode(array.tolist()))
        else:
            numpy.save(file, array, allow_pickle=False)
    elif isinstance(data, Mapping):  # of columns
        rows = list(zip(*data.values(), strict=True))
        file.write(_codec.encode({"columns": list(map(str, data)), "rows": rows}))
    else:
        file.write(_codec.encode(list(data)))


def _write_frame(frame: Any, file: IO[bytes]) -> None:
    if hasattr(frame, "write_parquet"):  # Polars
        frame.write_parquet(file)
        return
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.rename(columns=str)
    try:
        frame.to_parquet(file, index=False)
    except (ImportError, ValueError, TypeError):  # no PyArrow, or a column of mixed types
        file.seek(0)
        file.truncate()
        file.write(
            frame.to_json(
                orient="split", index=False, double_precision=15, date_format="iso"
            ).encode()
        )


def _as_list(columns: Any) -> Sequence[Any] | None:
    return columns if columns is None else [columns] if isinstance(columns, str) else list(columns)


def _without_nan(row: Any) -> Any:
    """JSON has no NaN, which alone differs from itself; null is a missing value."""
    if isinstance(row, Mapping):
        return {name: value if value == value else None for name, value in row.items()}
    return (
        [value if value == value else None for value in row] if hasattr(row, "__iter__") else [row]
    )

"""One job in the caller's process, for a command that keeps nothing: no database and no queue."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any

import orjson
import pyarrow as pa

from asktell_service.clustering.datasets.survey import Survey
from asktell_service.clustering.jobs.pipeline import run_job
from asktell_service.clustering.progress import Progress
from asktell_service.clustering.results.label_file import label_file
from asktell_service.clustering.service import check_setup
from asktell_service.clustering.shapes import ClusteringRequest
from asktell_service.readers.batches import check_size, decode, encode
from asktell_service.readers.files import open_table
from asktell_service.readers.options import ReadOptions
from asktell_service.schema import validate
from asktell_service.settings import Settings


class _Spool:
    """Batches in a temporary file, so that memory holds only the features."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []

    def add(self, batch: pa.RecordBatch) -> None:
        self._sizes.append(self._file.write(encode(batch)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        self._file.seek(0)
        return (decode(self._file.read(size)) for size in self._sizes)


class Finished:
    """A job's result as the API would show it, and its labels."""

    def __init__(self, result: dict[str, Any], chunks: list[pa.RecordBatch]) -> None:
        self.result, self._chunks = result, chunks

    @property
    def labels(self) -> list[int]:
        return [label for chunk in self._chunks for label in chunk["label"].to_numpy().tolist()]

    def save_labels(self, destination: IO[bytes]) -> None:
        destination.writelines(label_file(self._chunks, self.result["id_column"]))


def cluster_file(
    file: IO[bytes],
    fields: dict[str, Any],
    settings: Settings,
    report: Callable[[str, float], None],
) -> Finished:
    """`fields` are those of a job and the reading options together."""
    check_setup(settings)
    reading = {name: value for name, value in fields.items() if name in ReadOptions.model_fields}
    others = {name: value for name, value in fields.items() if name not in reading}
    options = validate(ReadOptions, reading)
    request = validate(ClusteringRequest, {"dataset": "file", **others})
    with contextlib.ExitStack() as stack:
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        spool = _Spool(stack.enter_context(tempfile.TemporaryFile()))
        with open_table(file, options, settings.limits) as table:
            survey, size = Survey(table), 0
            for batch in survey.over(table.batches()):
                size += batch.nbytes
                check_size(size, settings.limits.dataset_bytes)
                spool.add(batch)
            dataset = survey.describe()
        chunks: list[pa.RecordBatch] = []
        outcome = run_job(settings, request, dataset, spool, Progress(report), chunks.append)
    return Finished(orjson.loads(outcome.result.model_dump_json()), chunks)

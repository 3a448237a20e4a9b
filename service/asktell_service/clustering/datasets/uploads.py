"""Making a dataset: its chunks commit one by one, and it appears with the last commit."""

import hashlib
import secrets
import uuid
from collections.abc import Callable
from typing import IO

from sqlalchemy import Connection

from asktell_service.clustering.datasets.catalog import dataset_view
from asktell_service.clustering.datasets.sources import FolderRows
from asktell_service.clustering.datasets.survey import Survey
from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import Description
from asktell_service.errors import Conflict, quote
from asktell_service.readers.batches import check_size, encode
from asktell_service.readers.files import open_table
from asktell_service.readers.options import ReadOptions
from asktell_service.store import replays
from asktell_service.store.clustering import chunks, datasets
from asktell_service.store.clustering.datasets import DatasetRow
from asktell_service.store.replays import Receipt, Replay


def upload(
    service: Service, name: str | None, file: IO[bytes], options: ReadOptions, replay: Replay | None
) -> Receipt:
    """The same file under the same name is not read again."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
    digest.update(options.model_dump_json().encode())

    def store(writer: chunks.Writer) -> Description:
        with open_table(file, options, service.limits) as table:
            survey, size = Survey(table), 0
            for batch in filter(len, table.batches()):
                size += batch.nbytes
                check_size(size, service.limits.dataset_bytes)
                writer.add(survey.rows, encode(batch))
                survey.add(batch)
            return survey.describe()

    return _create(service, name, digest.hexdigest(), replay, store)


def register(service: Service, name: str | None, path: str, replay: Replay | None) -> Receipt:
    """Make a dataset of a file in the data folder, without copying its rows."""
    source = FolderRows(service.settings, path)

    def describe(_: chunks.Writer) -> Description:
        survey = Survey(source.table)
        for batch in source.batches():
            survey.add(batch)
        return survey.describe().model_copy(update={"file": source.file})

    digest = hashlib.sha256(source.file.model_dump_json().encode()).hexdigest()
    return _create(service, name, digest, replay, describe)


def _create(
    service: Service,
    given_name: str | None,
    digest: str,
    replay: Replay | None,
    read: Callable[[chunks.Writer], Description],
) -> Receipt:
    database, uid = service.database, str(uuid.uuid4())
    name = given_name or f"dataset-{secrets.token_hex(5)}"
    if replay:  # its fingerprint covers only the query so far
        content = replay.fingerprint + f"{given_name} {digest}".encode()
        replay = replay._replace(fingerprint=hashlib.sha256(content).digest())

    def existing(connection: Connection) -> Receipt | None:
        row = datasets.find(connection, name)
        if row and row.digest != digest:
            raise Conflict(f"name {quote(name)} is taken by a dataset with other content")
        return {"created": False, "dataset": dataset_view(row)} if row else None

    with database.read() as connection:
        earlier = replays.find(connection, replay) or existing(connection)
    if earlier:
        return replays.write_once(database, replay, lambda _: earlier)

    def publish(connection: Connection) -> Receipt:
        database.lock(connection, f"dataset {name}")
        if receipt := existing(connection):
            return receipt
        row = DatasetRow(0, name, uid, database.now(connection), digest, description)
        writer.keep(connection)
        datasets.add(connection, row)
        return {"created": True, "dataset": dataset_view(row)}

    with chunks.Writer(database, uid) as writer:
        description = read(writer).model_dump_json()
        return replays.write_once(database, replay, publish)

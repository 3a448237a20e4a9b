"""Making a dataset: its chunks commit one by one, and it appears with the last commit."""

import hashlib
import re
import secrets
import uuid
from collections.abc import Callable
from typing import IO

from anyascii import anyascii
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

_TRUSTED_GROWTH = 16
_LEAST_TRUSTED_BYTES = 2**20


def upload(
    service: Service,
    name: str | None,
    file: IO[bytes],
    options: ReadOptions,
    replay: Replay | None,
    file_name: str | None = None,
) -> Receipt:
    """The same file under the same name is not read again."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
    # The digest is stored, so options that came later count only if they are set.
    unsaid = {"file_name"} if options.sheet else {"file_name", "sheet"}
    digest.update(options.model_dump_json(exclude=unsaid).encode())
    if name is None and file_name:
        name = _free_name(service, file_name, digest.hexdigest())

    trusted = _LEAST_TRUSTED_BYTES + _TRUSTED_GROWTH * file.tell()

    def store(writer: chunks.Writer) -> Description:
        """A small file may unpack to any size. What is more than `trusted` is measured first."""
        stored = size = 0
        with open_table(file, options, service.limits) as table:
            survey = Survey(table)
            for batch in survey.over(table.batches()):
                size += batch.nbytes
                check_size(size, service.limits.dataset_bytes)
                if size <= trusted:
                    writer.add(stored, encode(batch))
                    stored += len(batch)
            description = survey.describe()
        if stored < description.rows:
            with open_table(file, options, service.limits) as table:
                row = 0
                for batch in filter(len, table.batches()):
                    if row >= stored:
                        writer.add(row, encode(batch))
                    row += len(batch)
        return description

    return _create(service, name, digest.hexdigest(), replay, store)


def _free_name(service: Service, file_name: str, digest: str) -> str:
    """In Latin letters, and numbered if another file has it."""
    letters = anyascii(re.sub(r"\.[^.]*$", "", file_name.removesuffix(".gz")))
    stem = re.sub(r"[^\w.-]+", "-", letters)[:80].strip("_.-") or "table"
    with service.database.read() as connection:
        name, copies = stem, 1
        while (row := datasets.find(connection, name)) and row.digest != digest:
            copies += 1
            name = f"{stem}-{copies}"
    return name


def register(service: Service, name: str | None, path: str, replay: Replay | None) -> Receipt:
    """Make a dataset of a file in the data folder, without copying its rows."""
    source = FolderRows(service.settings, path)

    def describe(_: chunks.Writer) -> Description:
        survey = Survey(source.table)
        for _batch in survey.over(source.batches()):
            pass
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
        row = DatasetRow(0, name, uid, database.now(), digest, description)
        writer.keep(connection)
        datasets.add(connection, row)
        return {"created": True, "dataset": dataset_view(row)}

    with chunks.Writer(database, uid) as writer:
        description = read(writer).model_dump_json()
        return replays.write_once(database, replay, publish)

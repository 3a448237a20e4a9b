"""Where a dataset's rows are read from: the database, or a file in the server's data folder."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa

from asktell_service.clustering.service import Service
from asktell_service.clustering.shapes import Description, FolderFile
from asktell_service.errors import Conflict, Invalid, quote
from asktell_service.readers.batches import Piece, decode
from asktell_service.readers.files import open_binary
from asktell_service.readers.parallel import in_parallel
from asktell_service.settings import Settings
from asktell_service.store.clustering import chunks
from asktell_service.store.database import Database

_PIECE_CELLS = 2**21


class StoredRows:
    """A dataset's rows, or a job's labels, as chunks in the database."""

    def __init__(self, database: Database, owner: str, rows: int) -> None:
        self._database, self._owner, self._rows = database, owner, rows

    def batches(self, row: int = 0) -> Iterator[pa.RecordBatch]:
        """Chunks are fetched ahead only by a reader that goes on past its first."""
        if row >= self._rows:
            return
        yield self._fetch(row)
        yield from in_parallel(self._fetch, chunks.starts_after(self._database, self._owner, row))

    def _fetch(self, row: int) -> pa.RecordBatch:
        first_row, content = chunks.holding(self._database, self._owner, row)
        return decode(content)[row - first_row :]


class FolderRows:
    """A file that stays where it is, and that Dask's workers open for themselves."""

    def __init__(self, settings: Settings, name: str) -> None:
        path = _inside(settings.data_folder, name)
        status = path.stat()
        self.file = FolderFile(path=name, size=status.st_size, modified=str(status.st_mtime_ns))
        unlimited = settings.limits.model_copy(update={"dataset_bytes": sys.maxsize})
        table = open_binary(functools.partial(_open, path), unlimited)
        if table is None:
            raise Invalid(f"path: {quote(name)} is neither Parquet nor NPY; upload it instead")
        self.table = table

    def pieces(self) -> Iterator[Piece]:
        return self.table.pieces(_PIECE_CELLS)

    def batches(self, row: int = 0) -> Iterator[pa.RecordBatch]:
        if row == 0:
            return self.table.batches()
        later = (piece for piece in self.pieces() if piece.first_row + piece.rows > row)
        return (piece.load()[max(row - piece.first_row, 0) :] for piece in later)


def open_source(service: Service, uid: str, dataset: Description) -> StoredRows | FolderRows:
    if dataset.file is None:
        return StoredRows(service.database, uid, dataset.rows)
    source = FolderRows(service.settings, dataset.file.path)
    if source.file != dataset.file:
        raise Conflict(f"the file {quote(dataset.file.path)} has changed; make its dataset again")
    return source


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _inside(folder: Path | None, name: str) -> Path:
    if folder is None:
        raise Invalid("path: this server has no data folder (ASKTELL_DATA_FOLDER); upload the file")
    try:
        path = (folder / name).resolve()
        if path.is_relative_to(folder.resolve()) and path.is_file():
            _open(path).close()
            return path
    except (OSError, ValueError, RuntimeError):
        pass  # the same answer for all, so that it tells nothing of what is outside the folder
    raise Invalid(f"path: the server's data folder has no readable file {quote(name)}")

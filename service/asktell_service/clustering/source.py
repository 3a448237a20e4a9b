"""What a job needs of the place where its table lies."""

from collections.abc import Iterator
from typing import Protocol, runtime_checkable

import pyarrow as pa

from asktell_service.readers.batches import Piece


class Source(Protocol):
    def batches(self) -> Iterator[pa.RecordBatch]: ...


@runtime_checkable
class SharedSource(Source, Protocol):
    """A table that other processes can read for themselves."""

    def pieces(self) -> Iterator[Piece]: ...

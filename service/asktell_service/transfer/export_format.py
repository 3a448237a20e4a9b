"""The file that holds one exported session: JSON lines, gzipped.

The first line names the format and its version, and the last holds the SHA-256 of those between.
"""

import codecs
import gzip
import hashlib
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

import orjson

from asktell_service.errors import Invalid, TooLarge

FORMAT, VERSION = "asktell-session", 1
_LONGEST_FIRST_LINE = 1000


def write_records(file: IO[bytes], records: Iterable[dict[str, Any]]) -> None:
    digest = hashlib.sha256()
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
        packed.write(orjson.dumps({"format": FORMAT, "version": VERSION}) + b"\n")
        for record in records:
            line = orjson.dumps(record)
            digest.update(line)
            packed.write(line + b"\n")
        packed.write(orjson.dumps({"sha256": digest.hexdigest()}) + b"\n")


def verify(file: IO[bytes], limit: int) -> bytes:
    """Read the whole file before any of it is used, and return its checksum."""
    digest, last = hashlib.sha256(), b""
    for line in _lines(file, limit):
        digest.update(last)
        last = line
    if last != orjson.dumps({"sha256": digest.hexdigest()}):
        raise Invalid("the export is cut short or was edited: its checksum does not match")
    return digest.digest()


def read_records(file: IO[bytes], limit: int) -> Iterator[dict[str, Any]]:
    """The records of a file that `verify` has passed."""
    records = map(orjson.loads, _lines(file, limit))
    return (record for record in records if "sha256" not in record)


def _lines(file: IO[bytes], limit: int) -> Iterator[bytes]:
    """All but the first. Browsers unpack some downloads, so plain text will do too."""
    file.seek(0)
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    source = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    try:
        _check_version(source.readline(_LONGEST_FIRST_LINE))
        left = limit
        while line := source.readline(left + 1):
            if (left := left - len(line)) < 0:
                raise TooLarge(
                    f"the export unpacks to over {limit} bytes (ASKTELL_MAX_DATASET_BYTES)"
                )
            if line := line.strip():
                yield line
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Invalid("the export is cut short or damaged: it cannot be unpacked") from None


def _check_version(line: bytes) -> None:
    try:
        header = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError:
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Invalid("the file is not a session's export; a CSV of trials goes to POST /trials")
    if header.get("version") != VERSION:
        raise Invalid(
            f"the export is from a newer version of asktell; this one reads format {VERSION}"
        )

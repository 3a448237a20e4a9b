"""The file that holds one exported session: JSON lines, gzipped.

The first line names the format and its version, and the last holds the SHA-256 of those between.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

import orjson

from asktell_service.errors import Invalid, TooLarge
from asktell_service.limits import MIB, Limits

FORMAT, VERSION = "asktell-session", 2
_LONGEST_FIRST_LINE = 1000
_CHARACTERS_A_NUMBER = 22  # a value and its coordinate, in base64
_LISTS_A_NUMBER = 4  # a definition may give both bounds, a start and a scale for each


def write_records(file: IO[bytes], records: Iterable[dict[str, Any]]) -> None:
    digest = hashlib.sha256()
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
        packed.write(orjson.dumps({"format": FORMAT, "version": VERSION}) + b"\n")
        for record in records:
            line = orjson.dumps(record)
            digest.update(line)
            packed.write(line + b"\n")
        packed.write(orjson.dumps({"sha256": digest.hexdigest()}) + b"\n")


def verify(file: IO[bytes], limits: Limits) -> bytes:
    """Check the whole file, a piece at a time, before any of it is used. Returns its checksum."""
    try:
        version, source = _open(file)
        digest, last, left = hashlib.sha256(), b"", limits.dataset_bytes
        number, length, nests = 2, 0, 0
        while piece := source.readline(MIB):
            length, nests = length + len(piece), nests + piece.count(b"[") + piece.count(b"{")
            if (left := left - len(piece)) < 0:
                raise TooLarge(
                    f"the export unpacks to over {limits.dataset_bytes} bytes "
                    "(ASKTELL_MAX_DATASET_BYTES)"
                )
            _check_line(number, length, nests, limits, has_state=(version, number) == (1, 2))
            if piece.endswith(b"\n"):
                number, length, nests = number + 1, 0, 0
            if piece := piece.rstrip(b"\r\n"):
                digest.update(last)
                last = piece
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Invalid("the export is cut short or damaged: it cannot be unpacked") from None
    if last != orjson.dumps({"sha256": digest.hexdigest()}):
        raise Invalid("the export is cut short or was edited: its checksum does not match")
    return digest.digest()


def _check_line(number: int, length: int, nests: int, limits: Limits, has_state: bool) -> None:
    """Parsing a line takes many times its size, so one that no session could give is refused."""
    longest = 2 * limits.body_bytes + _CHARACTERS_A_NUMBER * limits.dimensions
    if has_state:
        longest += limits.state_bytes * 4 // 3
    if length > longest or nests > _LISTS_A_NUMBER * limits.dimensions + limits.body_bytes // 16:
        limit = "ASKTELL_MAX_STATE_BYTES" if has_state else "ASKTELL_MAX_DIMENSIONS"
        raise TooLarge(f"line {number} of the export is larger than a session's can be ({limit})")


def read_records(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The records of a file that `verify` has passed, each with its line's number."""
    for number, line in enumerate(_open(file)[1], 2):
        try:
            record = None if line.isspace() else dict(json.loads(line))
        except (RecursionError, TypeError, ValueError):
            raise Invalid(f"line {number} of the export is not a JSON object") from None
        if record is not None and "sha256" not in record:
            yield number, record


def _open(file: IO[bytes]) -> tuple[int, Any]:
    """The version, and the lines after the first. Browsers unpack some downloads."""
    file.seek(0)
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    source = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    try:
        header = json.loads(source.readline(_LONGEST_FIRST_LINE))
    except (RecursionError, ValueError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Invalid("the file is not a session's export; a CSV of trials goes to POST /trials")
    if header.get("version") not in range(1, VERSION + 1):
        raise Invalid(
            f"the export is from a newer version of asktell; this one reads up to format {VERSION}"
        )
    return header["version"], source

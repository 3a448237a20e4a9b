"""Bodies to bytes and back, with the standard library alone."""

import json
import math
import sys
from array import array
from collections.abc import Mapping
from typing import Any

JSON = "application/json"
BINARY = "application/vnd.asktell.binary"


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # scalars and arrays of NumPy, PyTorch and JAX
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_plain)


def encode(body: Any) -> bytes:
    return _ENCODER.encode(body).encode()


def decode(content_type: str, body: bytes) -> Any:
    if content_type.startswith(BINARY):
        return _decode_binary(body)
    return json.loads(body) if body else None


def _decode_binary(body: bytes) -> Any:
    """A uint32 length, a JSON header of that length, then the float64 arrays that it points at."""
    header_end = 4 + int.from_bytes(body[:4], "little")
    payload = memoryview(body)[header_end:]

    def inflate(node: dict[str, Any]) -> Any:
        if "$array" not in node:
            return node
        offset, shape = node["$array"]["offset"], node["$array"]["shape"]
        numbers = array("d")
        numbers.frombytes(payload[offset : offset + numbers.itemsize * math.prod(shape)])
        if sys.byteorder == "big":
            numbers.byteswap()
        return memoryview(numbers).cast("B").cast("d", shape).tolist()

    return json.loads(body[4:header_end], object_hook=inflate)

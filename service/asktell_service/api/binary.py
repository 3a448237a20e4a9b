"""The binary form of a reply, for trials with large arrays.

A little-endian uint32, a JSON header of that many bytes, then little-endian float64. The header is
the usual reply, with `{"$array": {"offset": ..., "shape": [...]}}` in place of each array.
"""

import struct
from typing import Any

import numpy as np
import orjson

MEDIA_TYPE = "application/vnd.asktell.binary"
_WORTHWHILE_NUMBERS = 256


def has_large_array(params: dict[str, Any]) -> bool:
    return any(_is_large(value) for value in params.values() if type(value) is not float)


def _is_large(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size >= _WORTHWHILE_NUMBERS
    if isinstance(value, dict):
        return has_large_array(value)
    return isinstance(value, list) and any(map(_is_large, value))


def encode(content: Any) -> bytes:
    data = bytearray()

    def set_aside(array: np.ndarray) -> dict[str, Any]:
        offset = len(data)
        data.extend(array.astype("<f8", copy=False).tobytes())
        return {"$array": {"offset": offset, "shape": array.shape}}

    header = orjson.dumps(content, default=set_aside, option=orjson.OPT_UTC_Z)
    return b"".join([struct.pack("<I", len(header)), header, data])

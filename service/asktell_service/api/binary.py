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


def has_large_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size >= _WORTHWHILE_NUMBERS
    if isinstance(value, dict):
        return any(map(has_large_array, value.values()))
    return isinstance(value, list) and any(map(has_large_array, value))


def encode(content: Any) -> bytes:
    data = bytearray()

    def set_aside(array: np.ndarray) -> dict[str, Any]:
        offset = len(data)
        data.extend(array.astype("<f8", copy=False).tobytes())
        return {"$array": {"offset": offset, "shape": array.shape}}

    header = orjson.dumps(content, default=set_aside, option=orjson.OPT_UTC_Z)
    return b"".join([struct.pack("<I", len(header)), header, data])

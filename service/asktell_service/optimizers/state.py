"""A search's state: named parts, each a record of named arrays and scalars.

A part is never changed in place. Whoever changes one puts a new record, so a request writes only
the parts that it replaced, and a request that fails leaves the cached state as it was.
"""

import json
import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import orjson

Part = TypeVar("Part", bound=tuple[Any, ...])

FORMAT_VERSION = 1
_PREFIX = struct.Struct("<II")  # format version, length of the JSON header
_DTYPES = {
    np.dtype(name): name for name in ("<f8", "<f4", "<i8", "<u8", "<i4", "<u4", "|u1", "|b1")
}
_names: dict[type, str] = {}


def part(name: str) -> Callable[[type[Part]], type[Part]]:
    """Give a NamedTuple the name that it is stored under.

    That name and the field names are the stored format: a later release may add fields with
    defaults, and may rename nothing. Fields hold arrays, numbers, booleans, text or None.
    """

    def register(kind: type[Part]) -> type[Part]:
        _names[kind] = name
        return kind

    return register


class State:
    """The parts of one search. A kind of part that repeats (a particle) is told apart by index."""

    def __init__(self, stored: Mapping[str, bytes] | None = None) -> None:
        self._parts: dict[str, Any] = dict(stored or {})  # bytes until first read
        self._changed: set[str] = set()

    def get(self, kind: type[Part], index: int | None = None) -> Part:
        key = _names[kind] if index is None else _key(kind, index)  # the hottest path of a tell
        found = self._parts[key]
        if type(found) is bytes:
            found = self._parts[key] = kind(**decode(found))
        return found

    def has(self, kind: type[Part], index: int | None = None) -> bool:
        return _key(kind, index) in self._parts

    def put(self, record: tuple[Any, ...], index: int | None = None) -> None:
        key = _key(type(record), index)
        self._parts[key] = record
        self._changed.add(key)

    def drop(self, kind: type[Part], index: int | None = None) -> None:
        key = _key(kind, index)
        if self._parts.pop(key, None) is not None:
            self._changed.add(key)

    def copy(self) -> "State":
        copied = State(self._parts)
        copied._changed.update(self._changed)
        return copied

    def saved(self) -> "State":
        """The same parts, with none marked as changed."""
        return State(self._parts)

    def changes(self) -> dict[str, bytes | None]:
        """The stored form of each part put since this state was made; None for a dropped one."""
        return {
            key: encode(self._parts[key]._asdict()) if key in self._parts else None
            for key in sorted(self._changed)
        }


def _key(kind: type, index: int | None) -> str:
    return _names[kind] if index is None else f"{_names[kind]}/{index}"


def encode(fields: Mapping[str, Any]) -> bytes:
    """A prefix, a JSON header with the scalars and the arrays' layouts, then the arrays' bytes."""
    scalars, layouts, buffers = {}, {}, []
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            if value.dtype not in _DTYPES:
                raise TypeError(f"{name} has the type {value.dtype}, which is never stored")
            layouts[name] = (_DTYPES[value.dtype], value.shape)
            buffers.append(value.tobytes())
            continue
        plain = value.item() if isinstance(value, np.generic) else value
        is_odd = type(plain) is float and not math.isfinite(plain)  # orjson would write null
        scalars[name] = orjson.Fragment(json.dumps(plain)) if is_odd else plain
    header = orjson.dumps({"scalars": scalars, "arrays": layouts})
    return b"".join([_PREFIX.pack(FORMAT_VERSION, len(header)), header, *buffers])


def decode(stored: bytes) -> dict[str, Any]:
    version, length = _PREFIX.unpack_from(stored)
    if version != FORMAT_VERSION:
        raise ValueError(f"the state has format {version}; this release reads {FORMAT_VERSION}")
    offset = _PREFIX.size + length
    header = json.loads(stored[_PREFIX.size : offset])
    fields: dict[str, Any] = header["scalars"]
    for name, (dtype, shape) in header["arrays"].items():
        if dtype not in _DTYPES.values():
            raise ValueError(f"{name} has the type {dtype}, which is never stored")
        # Copied, because Numba compiles a second version of a kernel for read-only arrays.
        fields[name] = np.frombuffer(stored, dtype, math.prod(shape), offset).reshape(shape).copy()
        offset += fields[name].nbytes
    return fields

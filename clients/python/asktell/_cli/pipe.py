"""Reading a program's output while it runs, in bounded memory and with nothing on disk."""

import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

_LONGEST_LINE = 16 * 2**20
_CHUNK = 2**16
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@contextmanager
def listening(read: Callable[[str], None]) -> Iterator[int]:
    """Gives a pipe's writing end. Another thread calls `read` with whole lines, several at a time.

    Leaving the block waits until all that was written so far has been read. That point is found by
    a marker, since the pipe has no end for as long as a daemon that the program started holds it.
    """
    reading, writing = os.pipe()
    marker = secrets.token_hex(16).encode()
    done: Future[None] = Future()

    def listen() -> None:
        try:
            for lines in _lines(reading, marker):
                read(_decode(lines))
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)
        finally:
            os.close(reading)

    threading.Thread(target=listen, name="asktell-output", daemon=True).start()
    try:
        yield writing
    finally:
        try:
            _write(writing, b"\n" + marker + b"\n")
        finally:
            os.close(writing)
            done.result()


def _write(pipe: int, data: bytes) -> None:
    while True:
        try:
            os.write(pipe, data)
            return
        except BlockingIOError:  # Node makes the pipes that it inherits non-blocking
            time.sleep(0.01)


def _lines(pipe: int, marker: bytes) -> Iterator[bytes]:
    """Up to the marker. A line that is too long to be a result is cut short."""
    unfinished = bytearray()
    while chunk := os.read(pipe, _CHUNK):
        lines, newline, rest = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n").rpartition(b"\n")
        if newline:
            lines, found, _ = (bytes(unfinished) + lines).partition(marker)
            yield lines
            if found:
                return
            unfinished.clear()
        if len(unfinished) < _LONGEST_LINE:
            unfinished += rest


def _decode(data: bytes) -> str:
    # Without its zero bytes and its mark, a number in UTF-16 reads as it does in UTF-8.
    data = data.removeprefix(b"\xff\xfe").replace(b"\0", b"")
    return _COLOURS.sub("", data.decode("utf-8-sig", errors="replace"))

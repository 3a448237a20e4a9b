"""Results that the server has not acknowledged, kept on this machine's disk."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs

from asktell import _codec
from asktell._result import Entry
from asktell._transport import log
from asktell._trial import TrialKey


class Outbox:
    """One file for each result, named UID.TIME-RANDOM.json, and removed once it has been told.

    Files appear whole, by a rename. Processes need no lock: if two tell the same file, the server
    counts the second as a duplicate.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: dict[TrialKey, Path] = {}
        self._unwritten: dict[TrialKey, Entry] = {}  # no folder would take them

    def keep(self, results: Iterable[Entry]) -> None:
        """Skips are left out, since a lease that runs out has the same effect."""
        with self._lock:
            for result in results:
                if result.trial in self._files or "skip" in result.fields:
                    continue
                if path := _write(result):
                    self._files[result.trial] = path
                    self._unwritten.pop(result.trial, None)
                else:
                    self._unwritten[result.trial] = result

    def discard(self, results: Iterable[Entry]) -> None:
        with self._lock:
            for result in results:
                if "skip" in result.fields:
                    continue
                self._unwritten.pop(result.trial, None)
                if path := self._files.pop(result.trial, None):
                    with suppress(OSError):
                        path.unlink()

    def read(self, session_uid: str) -> list[Entry]:
        """What any process has kept for a session, oldest first."""
        with self._lock:
            found = {k: each for k, each in self._unwritten.items() if k.session_uid == session_uid}
            for path in _files_of(session_uid):
                if (result := _read(path)) and result.trial not in found:
                    found[result.trial] = result
                    self._files[result.trial] = path
            return list(found.values())

    def describe(self) -> str:
        """Where this process's untold results are, for a message. Empty if it has none."""
        with self._lock:
            if self._unwritten:
                return "no folder is writable, so untold results last only as long as this process"
            for path in self._files.values():
                return (
                    f"untold results ({len(self._files)}) are kept in {path.parent}, "
                    "and will be told when this machine next reaches the session"
                )
            return ""


def _folders() -> Iterator[Path]:
    """In order of preference. A container's home is often read-only."""
    if chosen := os.environ.get("ASKTELL_OUTBOX"):
        yield Path(chosen)
    yield platformdirs.user_state_path("asktell", appauthor=False) / "outbox"
    user = os.getuid() if hasattr(os, "getuid") else 0  # as `stat` reports it on Windows
    with suppress(OSError):
        shared = Path(tempfile.gettempdir(), f"asktell-outbox-{user}")
        # Anybody may have made this one, to read results or to plant some.
        if not os.path.lexists(shared) or shared.lstat().st_uid == user:
            yield shared


def _files_of(session_uid: str) -> list[Path]:
    paths: list[Path] = []
    for folder in _folders():
        with suppress(OSError):
            paths += folder.glob(f"{quote(session_uid, safe='')}.*.json")
    return sorted(paths, key=lambda path: path.name)


def _write(result: Entry) -> Path | None:
    content = _codec.encode({**result.trial._asdict(), "result": result.fields})
    prefix = f"{quote(result.trial.session_uid, safe='')}.{time.time_ns()}-"
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(".part", prefix, folder)
            try:
                with open(descriptor, "wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(descriptor)
                path = Path(name).replace(Path(name).with_suffix(".json"))
            finally:
                Path(name).unlink(missing_ok=True)
            _sync(folder)
            return path
    return None


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _read(path: Path) -> Entry | None:
    try:
        content = json.loads(path.read_bytes())
        return Entry(TrialKey(*map(content.__getitem__, TrialKey._fields)), dict(content["result"]))
    except OSError:  # another process has told it
        return None
    except (ValueError, LookupError, TypeError, AttributeError):
        log.warning("%s holds no result, and is renamed to end in .damaged", path)
        with suppress(OSError):
            path.replace(path.with_suffix(".damaged"))
        return None

"""Any executable as an objective: start it, wait for it, read its last line."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from asktell._cli.invocation import Invocation
from asktell._errors import ObjectiveError
from asktell._result import Outcome, Result
from asktell._trial import Trial

_STDOUT_TAIL, _STDERR_TAIL = 4 * 2**20, 2000
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Program:
    """Threads may call it at once."""

    def __init__(self, invocation: Invocation, timeout: float | None) -> None:
        self._invocation = invocation
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def __call__(self, trial: Trial) -> Outcome:
        # Output goes to files: a pipe would stay open for as long as any child of the program.
        with (
            tempfile.TemporaryDirectory(prefix="asktell-", ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            arguments, environment = self._invocation.prepare(trial, Path(folder))
            fault = self._wait(self._start(arguments, environment, stdout, stderr))
            if fault is None:
                try:
                    return read_outcome(_tail(stdout, _STDOUT_TAIL))
                except ValueError as error:
                    fault = str(error)
            last_words = _tail(stderr, _STDERR_TAIL)
            return Result(error=f"{fault}; stderr ends:\n{last_words}" if last_words else fault)

    def stop(self) -> None:
        """Kill the copies that run, and start no more."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                _kill(process)

    def _start(
        self, arguments: list[str], environment: dict[str, str], out: IO[bytes], err: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._stopped:
                raise ObjectiveError("the run was stopped")
            try:
                # Its own process group, so that a timeout can end its children too.
                process = subprocess.Popen(
                    arguments,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or str(error)
                raise _cannot_start(arguments[0], cause) from None
            self._running.add(process)
            return process

    def _wait(self, process: subprocess.Popen[bytes]) -> str | None:
        """What went wrong, if anything."""
        try:
            status = process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            return f"timed out after {self._timeout:g} s"
        finally:
            with self._lock:
                _kill(process)
                self._running.discard(process)
        if status < 0:
            return f"killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exit status {status}" if status else None


def read_outcome(output: str) -> Outcome:
    """The last line that is not blank: a number, or a JSON object. Raises ValueError otherwise."""
    if not output:
        raise ValueError("it printed no result")
    line = re.split("[\r\n]", output)[-1].strip()
    if _NUMBER.fullmatch(line) and math.isfinite(float(line)):
        return float(line)
    if line.startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(json.loads(line))
    hint = " (write decimals with a point)" if re.fullmatch(r"-?\d+,\d+", line) else ""
    raise ValueError(f"its last line is no finite number or JSON object{hint}: {line[:200]!r}")


def check_can_start(name: str) -> None:
    if "{" not in name and shutil.which(name) is None:
        raise _cannot_start(name, "no such program")


def _cannot_start(name: str, cause: str) -> ObjectiveError:
    """The system's own words mislead for scripts, so look at the file."""
    path = shutil.which(name)
    if path is None and os.path.isfile(name):
        executable = os.access(name, os.X_OK)
        cause = f"write ./{name}" if executable else "it is not executable (chmod +x)"
    elif path is None and " " in name:
        cause += "; give the command as separate words, with no quotes around it"
    elif path is not None:
        with suppress(OSError), open(path, "rb") as file:
            first_line = file.readline(256)
            if first_line.startswith(b"#!") and first_line.endswith(b"\r\n"):
                cause = "it has Windows line endings"
            elif first_line.startswith(b"#!"):
                cause += f" (its first line is {first_line.decode(errors='replace').strip()})"
            elif first_line.isascii():
                cause += " (a script needs a first line such as #!/bin/sh)"
    return ObjectiveError(f"cannot start {name}: {cause}")


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    # Without its zero bytes and its mark, a number in UTF-16 reads as it does in UTF-8.
    data = file.read(size).removeprefix(b"\xff\xfe").replace(b"\0", b"")
    return _COLOURS.sub("", data.decode("utf-8-sig", errors="replace")).strip()

"""Any executable as an objective: start it, read what it prints, and end all that it started."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from asktell._cli.invocation import Invocation
from asktell._cli.pipe import listening
from asktell._cli.transcript import ErrorTail, Transcript
from asktell._errors import ObjectiveError, Stopped
from asktell._result import Outcome, Result
from asktell._trial import Trial

# A child may still be passing the result on, as `tee` does after `exec > >(tee log)`.
_GRACE_SECONDS = 0.25


class Program:
    """Threads may call it at once. `wanted` are the fields that mark a JSON object as a result."""

    def __init__(
        self, invocation: Invocation, wanted: Collection[str], timeout: float | None
    ) -> None:
        self._invocation = invocation
        self._wanted = wanted
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def __call__(self, trial: Trial) -> Outcome:
        transcript, errors = Transcript(self._wanted), ErrorTail()
        started: Future[subprocess.Popen[bytes]] = Future()

        def read(lines: str) -> None:
            if self._is_hopeless(trial, transcript.read(lines)):
                self._end(started.result())

        with (
            tempfile.TemporaryDirectory(prefix="asktell-", ignore_cleanup_errors=True) as folder,
            listening(read) as stdout,
            listening(errors.read) as stderr,
        ):
            arguments, environment = self._invocation.prepare(trial, Path(folder))
            started.set_result(self._start(arguments, environment, stdout, stderr))
            fault = self._wait(started.result())
        if fault is None:
            try:
                return transcript.outcome()
            except ValueError as error:
                fault = str(error)
        last_words = errors.text.strip()
        return Result(error=f"{fault}; stderr ends:\n{last_words}" if last_words else fault)

    def stop(self) -> None:
        """Kill the copies that run, and start no more."""
        with self._lock:
            self._stopped = True
            for process in self._running:
                _kill(process)

    def _is_hopeless(self, trial: Trial, reports: list[dict[str, Any]]) -> bool:
        if reports and (reporter := trial._reporter):
            try:
                for fields in reports:
                    shown = {
                        name: fields[name] for name in (*self._wanted, "metrics") if name in fields
                    }
                    reporter.add(shown, fields["step"])
                reporter.send()
            except TypeError as error:
                reporter.give_up(error)
            except Stopped:
                return True
        return False

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        with self._lock:
            if process in self._running:
                _kill(process)
                self._running.discard(process)

    def _start(
        self, arguments: list[str], environment: dict[str, str], out: int, err: int
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._stopped:
                raise ObjectiveError("the run was stopped")
            try:
                # A session of its own, by which its children can be found and ended.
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
            deadline = time.monotonic() + _GRACE_SECONDS
            while _signal_group(process.pid, 0) and time.monotonic() < deadline:
                time.sleep(0.01)
        except subprocess.TimeoutExpired:
            return f"timed out after {self._timeout:g} s"
        finally:
            self._end(process)
        if status < 0:
            return f"killed by signal {-status} ({signal.strsignal(-status)})"
        return f"exit status {status}" if status else None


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
    """End the program, if it still runs, and what it started."""
    if sys.platform == "win32":
        if process.poll() is None:
            command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(command, capture_output=True)
    else:
        for group in _groups_of_session(process.pid):
            _signal_group(group, signal.SIGKILL)
    process.wait()


def _groups_of_session(leader: int) -> list[int]:
    """`timeout` and shells with job control put children in process groups of their own."""
    groups = {leader}
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        with suppress(OSError):
            if name.isdecimal() and os.getsid(int(name)) == leader:
                groups.add(os.getpgid(int(name)))
    return list(groups)


def _signal_group(group: int, number: int) -> bool:
    """Whether the group has a process."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            return True
    return False

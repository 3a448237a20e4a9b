"""The one line of a failed trial's error text that says what went wrong."""

import re

_LONGEST = 300
_PROGRAM = re.compile(r"(.*); stderr ends:\n")  # how `asktell run` introduces a program's output
_PYTHON_FRAME = re.compile(r'\s+File ".*", line \d+')
_EXCEPTION = re.compile(r"[\w.]*(Error|Exception)(:|$)")
# How C++, .NET, Java, JavaScript, Rust, Go, Godot and Unreal report a crash; then any complaint.
_CRASH = re.compile(
    r"what\(\):|Exception\b|[a-z]Error:|\bpanic|SCRIPT ERROR|\b[Aa]ssertion\b|\b(?i:fatal)\b"
)
_COMPLAINT = re.compile(r"\b(error|failed)\b", re.IGNORECASE)
_FRAME = re.compile(r"\s+(at\b|File )", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FRACTION_OR_ADDRESS = re.compile(r"-?\b(\d+\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+|0x[0-9a-fA-F]+)\b")
_INTEGER_OR_FOLDER = re.compile(r"-?\b\d+\b|asktell-\w+")  # each trial has a folder of its own


def cause(error: str) -> str:
    """Takes the SDK's text, a Python traceback, a program's output or a plain message."""
    program = _PROGRAM.match(error)
    lines = _lines(error[program.end() :] if program else error)
    if program:
        line = f"{program[1]}: {_in_output(lines)}" if lines else program[1]
    else:
        line = _sentence(lines, 0) if _opens_with_exception(lines) else _in_output(lines)
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 1]}…"


def kind(line: str) -> str:
    """Equal for causes that differ only in a trial's own numbers; an exit status is not one."""
    head, colon, message = _FRACTION_OR_ADDRESS.sub("#", line).partition(": ")
    return head + colon + _INTEGER_OR_FOLDER.sub("#", message)


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in _COLOUR.sub("", text).splitlines() if line.strip()]


def _opens_with_exception(lines: list[str]) -> bool:
    """As the SDK writes it: the exception, and then its frames."""
    if not lines or lines[0][0].isspace() or lines[0].startswith("Traceback"):
        return False
    return bool(_EXCEPTION.match(lines[0])) or any(line.startswith("  at ") for line in lines)


def _in_output(lines: list[str]) -> str:
    unindented = [line for line in lines if not line[0].isspace()] or lines
    return _exception(lines) or _reported(lines) or "".join(unindented[-1:]).strip()


def _exception(lines: list[str]) -> str | None:
    """A Python traceback names it on the first line that is not indented, after the last frame."""
    last = max((i for i, line in enumerate(lines) if _PYTHON_FRAME.match(line)), default=len(lines))
    following = (i for i in range(last, len(lines)) if not lines[i][0].isspace())
    return next((_sentence(lines, i) for i in following), None)


def _reported(lines: list[str]) -> str | None:
    """The first crash, from which later ones follow; or else the last complaint."""
    said = [i for i, line in enumerate(lines) if not _FRAME.match(line)]
    found = [i for i in said if _CRASH.search(lines[i])]
    found += [i for i in reversed(said) if _COMPLAINT.search(lines[i])]
    return _sentence(lines, found[0]) if found else None


def _sentence(lines: list[str], first: int) -> str:
    """A line, and the next too if this one only leads up to it."""
    line, following = lines[first].strip(), "".join(lines[first + 1 : first + 2])
    if line.endswith(":") and not _FRAME.match(following):
        return f"{line} {following.strip()}".rstrip()
    return line

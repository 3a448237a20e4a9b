"""Finding the result among all that a program prints."""

import json
import math
import re
from collections.abc import Collection
from typing import Any

from asktell._result import Outcome

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_OBJECT_LINE = re.compile(r"^[^\S\n]*(\{.*)", re.MULTILINE)
_ERROR_TAIL = 2000


class Transcript:
    """What is kept of standard output: its last line, and its last JSON object that is a result.

    An object is a result if it has one of the `wanted` fields, a text `error` or `skip`, unless it
    is a report: an object with `step`, which tells of work in progress.
    """

    def __init__(self, wanted: Collection[str]) -> None:
        self._wanted = set(wanted)
        self._last_line = ""
        self._result: dict[str, Any] | None = None
        self._broken_result: str | None = None

    def read(self, lines: str) -> list[dict[str, Any]]:
        """Returns the reports among these lines."""
        objects = map(self._read_object, _OBJECT_LINE.findall(lines) if "{" in lines else ())
        reports = [fields for fields in objects if fields and self._is_report(fields)]
        self._last_line = lines.rstrip().rpartition("\n")[2].strip() or self._last_line
        return [fields for fields in reports if self._has_wanted(fields)]

    def _read_object(self, line: str) -> dict[str, Any] | None:
        fields = _parse(line)
        if fields is None:
            # Such as {"value": nan}. An earlier result must not stand in for it.
            if any(f'"{name}"' in line for name in self._wanted) and '"step"' not in line:
                self._broken_result = line
        elif not self._is_report(fields) and self._is_result(fields):
            self._result, self._broken_result = fields, None
        return fields

    def _is_report(self, fields: dict[str, Any]) -> bool:
        return "step" in fields and "step" not in self._wanted

    def _is_result(self, fields: dict[str, Any]) -> bool:
        if fields.get("skip") is True or (isinstance(fields.get("error"), str) and fields["error"]):
            return True
        return self._has_wanted(fields)

    def _has_wanted(self, fields: dict[str, Any]) -> bool:
        metrics = fields["metrics"] if isinstance(fields.get("metrics"), dict) else ()
        return not self._wanted.isdisjoint([*fields, *metrics])

    def outcome(self) -> Outcome:
        """The last line if it is a result, or else the last object that is. Raises ValueError."""
        line = self._last_line
        is_number = _NUMBER.fullmatch(line) is not None
        if is_number and "value" in self._wanted:
            if math.isfinite(float(line)):
                return float(line)
            raise ValueError(f"its last line is no finite number: {line[:200]!r}")
        if self._broken_result:
            raise ValueError(f"its result is not valid JSON: {self._broken_result[:200]!r}")
        if self._result is not None:
            return self._result
        if not line:
            raise ValueError("it printed no result")
        raise ValueError(f"it printed no result; its last line {self._fault(line)}: {line[:200]!r}")

    def _fault(self, line: str) -> str:
        fields = _parse(line) if line.startswith("{") else None
        if fields is not None and self._is_report(fields):
            return 'has "step", which makes it a report'
        if fields is not None or "value" not in self._wanted:
            return f"is no JSON object with {', '.join(map(json.dumps, sorted(self._wanted)))}"
        hint = " (write decimals with a point)" if re.fullmatch(r"-?\d+,\d+", line) else ""
        return f"is no finite number or JSON object{hint}"


class ErrorTail:
    """What is kept of standard error: its end."""

    def __init__(self) -> None:
        self.text = ""

    def read(self, lines: str) -> None:
        if lines.strip():
            self.text = f"{self.text}\n{lines.rstrip()}"[-_ERROR_TAIL:]


def _parse(line: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(line))
    except (ValueError, RecursionError):
        return None

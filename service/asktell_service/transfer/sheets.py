"""Trials as a spreadsheet, out and in."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import orjson

from asktell_service.errors import Invalid, naming, quote, suggest
from asktell_service.readers.export import safe_cell
from asktell_service.schema import validate
from asktell_service.sessions.commands.points import Point
from asktell_service.sessions.setup import Setup
from asktell_service.transfer import optuna_sheet
from asktell_service.transfer.spelling import Spelling, plain

if TYPE_CHECKING:
    from asktell_service.readers.sheet import Sheet

_FIRST = ("id", "status", "value")
_LAST = ("constraints", "error", "worker", "seed", "generation", "created_at", "finished_at")
# Our statuses and Optuna's. The value of a pruned or stopped trial is only an intermediate one.
_WITH_RESULT = ("complete", "failed")
_WITHOUT_RESULT = ("pending", "expired", "stopped", "pruned", "running", "waiting")
_BOOLEANS = {"true": True, "yes": True, "y": True, "1": True, "wahr": True, "vrai": True}
_BOOLEANS |= {"false": False, "no": False, "n": False, "0": False, "falsch": False, "faux": False}


def header(setup: Setup, metrics: list[str]) -> list[str]:
    params = [f"params.{name}" for name in setup.space.parameters]
    if setup.definition.matches == "self":
        params += [f"opponent.{name}" for name in setup.space.parameters]
    metrics = list(dict.fromkeys([*(setup.definition.objectives or ()), *metrics]))
    stops = ["stopped_at"] if setup.definition.early_stopping else []
    return [*_FIRST, *params, *(f"metrics.{name}" for name in metrics), *stops, *_LAST]


def spellings(setup: Setup) -> dict[str, Spelling]:
    """By column, for the choices."""
    by_name = {
        name: Spelling(parameter.spec.values)
        for name, parameter in setup.space.parameters.items()
        if parameter.spec.type == "choice"
    }
    return {f"{side}.{name}": by_name[name] for side in ("params", "opponent") for name in by_name}


def cells(
    trial: Mapping[str, Any], columns: list[str], choices: Mapping[str, Spelling]
) -> Iterator[str]:
    """One trial, given as `trial_reply` shows it. An absent parameter leaves its cell empty."""
    for column in columns:
        group, dot, name = column.partition(".")
        holder, key = (trial.get(group) or {}, name) if dot else (trial, column)
        value = holder.get(key)
        if column in choices and key in holder:
            yield choices[column].cell(value)
        elif isinstance(value, str):
            yield safe_cell(value)
        elif (value is None and not (dot and key in holder)) or (key == column and value == []):
            yield ""
        else:
            options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z
            yield orjson.dumps(value, option=options).decode().strip('"')


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def read_points(
    sheet: "Sheet", setup: Setup, metrics: list[str]
) -> tuple[list[tuple[str, Point]], list[str]]:
    """A sheet's points, each with its line, and warnings about what was left out."""
    names, rows = sheet.header, sheet.rows
    from_optuna = optuna_sheet.is_optunas(names, setup.space.parameters)
    if from_optuna:
        known, aims = [*metrics, *setup.objective.metrics], list(setup.definition.objectives or ())
        names, rows = optuna_sheet.translate(sheet, setup.space.parameters, known, aims)
    columns, warnings = _match_columns(names, setup, metrics)
    shown = [*sheet.header, *names[len(sheet.header) :]]
    points, left_out, choices = [], Counter[str](), spellings(setup)
    defaults, filled = setup.space.params(setup.space.defaults), dict[str, Any]()
    for line, row in rows:
        reader = _Row(
            sheet, line, {role: (shown[i], row[i]) for role, i in columns.items()}, choices
        )
        unused = reader.lacking(setup) if from_optuna else []
        if reader.status in _WITHOUT_RESULT:
            left_out[reader.status] += 1
        elif unused and reader.status == "failed":
            left_out["failed and incomplete"] += 1
        else:
            filled |= {name: defaults[name] for name in unused}
            points.append((f"line {line}", reader.point(setup, {n: filled[n] for n in unused})))
    for name, value in filled.items():
        warnings.append(f"{name} was taken as {plain(value)} in the trials that did not use it")
    for status, count in left_out.items():
        warnings.append(f"{count} {status} {'row was' if count == 1 else 'rows were'} left out")
    return points, warnings + sheet.warnings


def _match_columns(
    names: list[str], setup: Setup, metrics: list[str]
) -> tuple[dict[str, int], list[str]]:
    """Where each column is, by its name in an export. A bare name will do, as people write it."""
    goals = list(setup.objective.metrics)
    full = {column.lower(): column for column in header(setup, metrics + goals)}
    present = {name.lower() for name in names}
    bare = {
        column.partition(".")[2].lower(): column
        for column in reversed(full.values())
        if column.startswith(("params.", "metrics.")) and column.lower() not in present
    }
    if "status" not in present:
        bare.setdefault("state", "status")
    loose: dict[str, set[str]] = {}
    for spelling, column in (full | bare).items():
        if spelling not in present and column.lower() not in present:
            loose.setdefault(_letters(spelling), set()).add(column)
    columns: dict[str, int] = {}
    unknown = []
    for index, name in enumerate(names):
        role = bare.get(name.lower()) or full.get(name.lower())
        if role is None and len(alike := loose.get(_letters(name), set())) == 1:
            [role] = alike
        if role is None and name.lower().startswith("metrics."):
            role = f"metrics.{name.partition('.')[2]}"
        if role is None:
            unknown.append(name)
        elif columns.setdefault(role, index) != index:
            raise Invalid(f"the header has two columns for {quote(role)}")
    unknown = [name for name in unknown if name]
    # With no result in sight, an unknown column is more likely a misspelt one than a note.
    results = [f"metrics.{name}" for name in goals] or ["value"]
    suspects = [name for name in unknown if name.lower().startswith(("params.", "opponent."))]
    if suspects or (unknown and not columns.keys() >= {*results}):
        name = (suspects or unknown)[0]
        raise Invalid(f"the header has an unknown column {quote(name)}{suggest(name, full | bare)}")
    if any(role == "value" or role.startswith("metrics.") for role in columns):
        for name in setup.definition.objectives or ():
            if f"metrics.{name}" not in columns:
                raise Invalid(f"the header has results, but no column for the objective {name}")
    return columns, [f"the column {quote(name)} was left out" for name in unknown]


def _letters(name: str) -> str:
    """What Win Rate, winRate and win_rate have in common."""
    return re.sub(r"[\s_-]", "", _folded(name))


def _folded(text: str) -> str:
    """Without what shows no difference in a cell; macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFD", text.strip()).casefold()


class _Row:
    def __init__(
        self,
        sheet: "Sheet",
        line: int,
        cells: dict[str, tuple[str, str]],
        choices: Mapping[str, Spelling],
    ) -> None:
        self._sheet, self._line, self._cells, self._choices = sheet, line, cells, choices
        status = self.text("status").lower()
        self.status = "failed" if status == "fail" else status
        if self.status not in ("", *_WITH_RESULT, *_WITHOUT_RESULT):
            known = ", ".join(_WITH_RESULT + _WITHOUT_RESULT)
            raise self._fault("status", f"has {quote(self.text('status'))}, none of {known}")

    def lacking(self, setup: Setup) -> list[str]:
        """The parameters that every trial has, and whose cells are empty but not for a null."""
        return [
            name
            for name, parameter in setup.space.parameters.items()
            if (role := f"params.{name}") in self._cells
            and not (self.text(role) or parameter.spec.when)
            and None not in getattr(parameter.spec, "values", ())
        ]

    def text(self, role: str) -> str:
        return self._cells[role][1] if role in self._cells else ""

    def point(self, setup: Setup, unused: Mapping[str, Any]) -> Point:
        metrics = {
            role.partition(".")[2]: self._number(role)
            for role in self._cells
            if role.startswith("metrics.")
        }
        fields = {
            "params": self._parameters(setup, "params", unused) | dict(unused),
            "opponent": self._parameters(setup, "opponent") or None,
            "value": None if setup.objective.metrics else self._number("value"),
            "metrics": {name: number for name, number in metrics.items() if number is not None},
            "constraints": self._json("constraints") if self.text("constraints") else None,
            "error": self.text("error") or ("failed" if self.status == "failed" else None),
        }
        with naming(f"line {self._line}"):
            return validate(Point, fields)

    def _parameters(self, setup: Setup, side: str, unused: Container[str] = ()) -> dict[str, Any]:
        return {
            name: self._parameter(role, parameter.spec)
            for name, parameter in setup.space.parameters.items()
            if (role := f"{side}.{name}") in self._cells
            and name not in unused
            and not self._is_absent(role, parameter.spec)
        }

    def _is_absent(self, role: str, spec: Any) -> bool:
        """An empty cell may also be the choice "" or null, which is ignored where it is absent."""
        if self.text(role) or not spec.when:
            return False
        written = self._choices[role].by_cell if role in self._choices else {}
        return "" not in written and "null" not in written

    def _parameter(self, role: str, spec: Any) -> Any:
        text = self.text(role)
        if spec.type == "choice":
            return self._choice(role, spec.values)
        if not text:
            raise self._fault(role, "is empty")
        if spec.type == "bool":
            if text.lower() not in _BOOLEANS:
                raise self._fault(role, f"has {quote(text)}, which is neither true nor false")
            return _BOOLEANS[text.lower()]
        return self._number(role) if spec.type in ("float", "int") else self._json(role)

    def _choice(self, role: str, values: list[Any]) -> Any:
        """Spreadsheets change a choice's letter case, its spaces and how a number is written."""
        text = self.text(role)
        if text.strip() in (exported := self._choices[role].by_cell):
            return exported[text.strip()]
        written = [(plain(each), each) for each in values]
        matches = [each for form, each in written if _folded(form) == _folded(text or "null")]
        if len(matches) > 1:
            raise self._fault(role, f"has {quote(text)}, which fits several of the choices")
        if matches:
            return matches[0]
        return self._number(role) if any(type(each) in (int, float) for each in values) else text

    def _number(self, role: str) -> float | None:
        if role not in self._cells:
            return None
        column, text = self._cells[role]
        return self._sheet.number(text, self._line, column)

    def _json(self, role: str) -> Any:
        try:
            return orjson.loads(self.text(role))
        except orjson.JSONDecodeError:
            raise self._fault(role, "is not JSON, as in [[1, 2], [3, 4]]") from None

    def _fault(self, role: str, cause: str) -> Invalid:
        return Invalid(f"line {self._line}, column {quote(self._cells[role][0])} {cause}")

"""The CSV of Optuna's `trials_dataframe()`, put in the terms of our own sheets."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from asktell_service.errors import Invalid

if TYPE_CHECKING:
    from asktell_service.readers.sheet import Sheet

Rows = list[tuple[int, list[str]]]

_CONSTRAINTS = re.compile(r"system_attrs_constraints(:.*)?")
_BOOKKEEPING = re.compile(
    r"number|duration|Unnamed: \d+|(datetime|system_attrs|intermediate_values|distributions)_.*"
)
# Optuna takes an infinite constraint, and a session only finite ones.
_LARGEST_CONSTRAINT = "1e100"


def is_optunas(header: list[str], parameters: Collection[str]) -> bool:
    return any(name.startswith("params_") and name not in parameters for name in header)


def translate(
    sheet: "Sheet", parameters: Collection[str], metrics: Collection[str], objectives: list[str]
) -> tuple[list[str], Rows]:
    """The header and rows as an export has them. A column that says nothing to us has no name."""
    if "state" not in sheet.header:
        raise Invalid(
            'the sheet has Optuna\'s columns but not "state", '
            "without which a pruned trial looks like a complete one"
        )
    header = [_column(name, parameters, metrics, objectives) for name in sheet.header]
    if sheet.header[0] != "number" and sheet.header[1:2] == ["number"]:
        header[0] = ""  # the data frame's index
    # In the order in which the sampler tells them: those of a function, then the named ones.
    places = sorted(
        (name, i) for i, name in enumerate(sheet.header) if _CONSTRAINTS.fullmatch(name)
    )
    rows = [
        (line, [*row, _constraints(sheet, line, [(name, row[i]) for name, i in places])])
        for line, row in sheet.rows
    ]
    return [*header, "constraints"], rows


def _column(
    name: str, parameters: Collection[str], metrics: Collection[str], objectives: list[str]
) -> str:
    if _BOOKKEEPING.fullmatch(name):
        return ""
    group, _, rest = name.partition("_")
    if group == "params":
        return f"params.{rest if rest in parameters else _as_name(rest)}"
    if group == "value":  # value_NAME, where the study has named its metric
        return f"metrics.{objectives[0]}" if len(objectives) == 1 else "value"
    if group == "values":  # by number, or by the names that the study has set
        places = {str(i): each for i, each in enumerate(objectives) if name not in objectives}
        return f"metrics.{places.get(rest, name) if rest.isdecimal() else _as_name(rest)}"
    attribute = _as_name(name.removeprefix("user_attrs_"))
    return f"metrics.{attribute}" if attribute in metrics else name


def _as_name(name: str) -> str:
    """As the sampler names it, so that "learning rate" is learning_rate."""
    return re.sub(r"^(?=[\d.]|$)|[^\w.]+", "_", name, flags=re.ASCII)


def _constraints(sheet: "Sheet", line: int, cells: list[tuple[str, str]]) -> str:
    """A JSON list, from cells that hold a number or Python's spelling of a tuple."""
    numbers = []
    for column, cell in cells:
        if cell.startswith(("(", "[")):
            numbers += re.sub(r"np\.\w+|[()\[\],]", " ", cell).split()
        elif (number := sheet.number(cell, line, column)) is not None:
            numbers.append(repr(number))
    return f"[{', '.join(numbers)}]".replace("inf", _LARGEST_CONSTRAINT) if numbers else ""

"""What commands print. Pass users' text through `plain` first."""

import json
import sys
from typing import TYPE_CHECKING, Any

from asktell._terminal import console, plain

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table

_LONGEST_VALUE = 60
_PIPE_WIDTH = 1000


def show(content: "RenderableType" = "") -> None:
    """To stdout. Only a terminal makes a table fold its cells."""
    screen = console()
    if not screen.is_terminal:
        screen.width = _PIPE_WIDTH
    screen.print(content, soft_wrap=isinstance(content, str))


def note(text: str) -> None:
    """To stderr, so that it stays out of redirected results."""
    print(plain(text), file=sys.stderr)


def table(*headers: str) -> "Table":
    from rich.table import Column, Table

    columns = (Column(header, overflow="fold") for header in headers)
    return Table(*columns, box=None, pad_edge=False, padding=(0, 1))


def cell(value: Any) -> str:
    """A value for reading, not for parsing: floats are rounded and long arrays cut short."""
    text = plain(value) if isinstance(value, str) else _spell(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _spell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value[:_LONGEST_VALUE]))}]"
    return json.dumps(value)

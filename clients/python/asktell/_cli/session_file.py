"""Reading SESSION.toml as editors save it."""

import datetime
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asktell._errors import AskTellError

_LARGEST_FILE = 16 * 2**20
_HINTS = (
    ("^```", "remove the Markdown fence"),
    ("[“”‘’]", "use straight quotes"),
    ("[\u00a0\u200b\u202f\u3000\ufeff]", "it holds an invisible character or an unusual space"),
    ("[−–]", "use a plain minus sign"),
    (r"=\s*-?\d+,\d", "write decimals with a point"),
    (r"=\s*-?\.\d", "write 0.5, not .5"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true and false in lower case"),
    (r"=\s*(?!true|false)[A-Za-z]", "put text in quotes"),
    (r'^\s*(\{|"?\w+"?\s*:)', "this is TOML: write name = value"),
)


def read_session_file(path: Path) -> dict[str, Any]:
    """The body of `POST /v1/sessions`. It is named after the file by default, so runs resume."""
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise AskTellError(f"{path} is too large to be a session file")
    text = re.sub("\r+\n?", "\n", _decode(path, data)).rstrip("\0\x1a")
    try:
        body = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise AskTellError(f"{path}: {error}{_hint(text, error)}") from None
    except RecursionError:
        raise AskTellError(f"{path} is nested too deeply") from None
    _refuse_dates(path, body)
    for section in ("space", "goals"):
        if isinstance(body.get(section), dict):
            body[section] = dict(_by_dotted_name(path, section, body[section]))
    if isinstance(body.get("objectives"), dict):
        body["objectives"] = dict(_flattened(body["objectives"]))
    _join_names(body.get("space"), "when")
    _join_names(body.get("rules"), "sum")
    body.setdefault("name", name_after(path))
    return body


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted name as a table in a table."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def name_after(path: Path) -> str:
    return re.sub(r"[^\w.-]+", "-", path.stem, flags=re.A).strip("-._") or "run"


def _decode(path: Path, data: bytes) -> str:
    for encoding in (json.detect_encoding(data), "cp1252"):
        try:
            return data.decode(encoding).lstrip("\ufeff")
        except UnicodeDecodeError:
            continue
    raise AskTellError(f"{path} is not text; save it as UTF-8")


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    return next((f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, line)), "")


def _by_dotted_name(
    path: Path, section: str, table: dict[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """To TOML, boss.health without quotes is a table in a table; to its author it is one name."""
    for name, entry in table.items():
        if not isinstance(entry, dict):
            raise AskTellError(
                f"{path}: {section}.{name} must be a table such as {{ low = 0, ... }}; "
                "if it is a field of the session, move it above the first [section]"
            )
        if entry and all(isinstance(child, dict) for child in entry.values()):
            yield from _by_dotted_name(path, section, entry, f"{prefix}{name}.")
        else:
            yield prefix + name, entry


def _join_names(entries: Any, field: str) -> None:
    """Dotted names in a field of each entry. What has another shape is the server's to refuse."""

    def flat(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, entry in table.items():
            is_table = entry and isinstance(entry, dict)
            yield from flat(entry, f"{prefix}{name}.") if is_table else [(prefix + name, entry)]

    entries = list(entries.values()) if isinstance(entries, dict) else entries
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and isinstance(entry.get(field), dict):
            entry[field] = dict(flat(entry[field], ""))


def _refuse_dates(path: Path, node: Any, where: str = "") -> None:
    """TOML has them, and JSON does not."""
    if isinstance(node, datetime.date | datetime.time):
        raise AskTellError(f"{path}: {where.lstrip('.')} is a date or a time; put it in quotes")
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            _refuse_dates(path, child, f"{where}.{key}")

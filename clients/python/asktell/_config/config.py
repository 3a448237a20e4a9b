"""One config file, read once."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from asktell._config.ini_format import INI
from asktell._config.json_format import JSON
from asktell._config.names import named_nodes
from asktell._config.spelling import is_number, read_word, spell_bool, spell_number
from asktell._config.toml_format import TOML
from asktell._config.tree import Node, Scalar
from asktell._config.yaml_format import YAML
from asktell._errors import AskTellError

_LARGEST_FILE = 16 * 2**20
_FORMATS = {
    **dict.fromkeys((".json", ".jsonc"), JSON),
    ".toml": TOML,
    **dict.fromkeys((".yaml", ".yml", ".asset", ".prefab"), YAML),
    **dict.fromkeys((".ini", ".cfg", ".conf", ".godot", ".tres", ".tscn"), INI),
}


class Config:
    """Its values by parameter name. `render` gives its bytes with some of them changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if path.suffix.lower() not in _FORMATS:
            raise AskTellError(f"{path}: a config's name must end in {', '.join(_FORMATS)}")
        if len(data) > _LARGEST_FILE:
            raise AskTellError(f"{path} is larger than the {_LARGEST_FILE >> 20} MiB of a config")
        if not data.strip():
            raise AskTellError(f"{path} is empty")
        self._format = _FORMATS[path.suffix.lower()]
        self._text = ""
        self._nodes: dict[str, list[Node]] = {}
        try:
            self._encoding = _encoding(data)
            # Bytes of a legacy code page, as in a comment, pass through as lone surrogates.
            text = data.decode(self._encoding, "surrogateescape")
            self._text = text.lstrip("\ufeff")
            self._mark = "\ufeff" * (len(text) - len(self._text))
            for name, node in named_nodes(self._format.parse(_for_parsers(self._text))):
                self._nodes.setdefault(name, []).append(node)
        except ValueError as error:
            raise AskTellError(f"{path}: {error}{self._quoted_line(error)}") from None
        except RecursionError:
            raise AskTellError(f"{path} is nested too deeply") from None

    def scalars(self) -> dict[str, Any]:
        """Every single value that a name finds beyond doubt, in the file's order."""
        return {
            name: nodes[0].value
            for name, nodes in self._nodes.items()
            if name and len(nodes) == 1 and isinstance(nodes[0], Scalar)
        }

    def repeated(self) -> list[str]:
        """The names that several single values have."""
        return [name for name, nodes in self._nodes.items() if len(_scalars(nodes)) > 1]

    def value(self, name: str) -> Any:
        """A single value, or nested lists of them."""

        def plain(node: Node) -> Any:
            if isinstance(node, list):
                return [plain(each) for each in node]
            if not isinstance(node, Scalar):
                raise AskTellError(f"{name} is neither a value nor a list of values in {self.path}")
            return node.value

        return plain(self._find(name))

    def render(self, params: Mapping[str, Any]) -> bytes:
        """Lists must have the shapes that they have in the file."""
        edits = sorted(
            (scalar.start, scalar.end, self._spell(name, value, scalar))
            for name, given in params.items()
            for scalar, value in _paired(self._find(name), given)
        )
        pieces, position = [self._mark], 0
        for start, end, spelled in edits:
            pieces += [self._text[position:start], spelled]
            position = end
        return "".join([*pieces, self._text[position:]]).encode(self._encoding, "surrogateescape")

    def _find(self, name: str) -> Node:
        nodes = self._nodes.get(name)
        if nodes is None:
            raise AskTellError(f"{self.path} has no key {name}{self._nearest(name)}")
        if len(nodes) > 1:
            lines = [str(self._line(scalar)) for scalar in _scalars(nodes)[:5]]
            where = f" (lines {', '.join(lines)})" if len(lines) > 1 else ""
            raise AskTellError(f"{self.path} has {name} {len(nodes)} times{where}; keep one")
        return nodes[0]

    def _nearest(self, name: str) -> str:
        known = {each.lower(): each for each in self.scalars()}
        endings = [each for each in known if each.endswith(f".{name.lower()}")]
        near = difflib.get_close_matches(name.lower(), endings or known, n=1, cutoff=0)
        return f"; the nearest is {known[near[0]]}" if near else ""

    def _line(self, scalar: Scalar) -> int:
        return _for_parsers(self._text).count("\n", 0, scalar.start) + 1

    def _quoted_line(self, error: ValueError) -> str:
        """The line that a parser names, with unusual spaces made visible."""
        place = re.search(r"line (\d+)", str(error))
        lines = _for_parsers(self._text).split("\n")[int(place[1]) - 1 :] if place else []
        return f": {lines[0].rstrip()[:80]!r}" if lines else ""

    def _spell(self, name: str, value: Any, scalar: Scalar) -> str:
        old = self._text[scalar.start : scalar.end]
        if value == scalar.value and isinstance(value, bool) == isinstance(scalar.value, bool):
            return old
        if isinstance(value, str):
            return self._format.quote(value, old)
        if value is None:
            if not self._format.has_null:
                raise AskTellError(f"{name} may be null, which {self.path} cannot express")
            return "null"
        spell: Any = spell_number if is_number(value) else spell_bool
        if isinstance(scalar.value, str) and read_word(scalar.value) != scalar.value:  # as in "5"
            same = read_word(scalar.value) == value
            return old if same else self._format.quote(spell(value, scalar.value), old)
        return str(spell(value, old))


def _encoding(data: bytes) -> str:
    """UTF-8, 16 or 32, by a name that keeps the byte order and leaves its mark in the text."""
    name = json.detect_encoding(data).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        name += "-le" if data[0] == 0xFF else "-be"
    return name


def _for_parsers(text: str) -> str:
    """With each character in its place, but none that a parser would stumble on."""
    text = re.sub("\r(?!\n)", "\n", text.rstrip("\0\x1a"))
    return re.sub("[\udc80-\udcff]", "\ufffd", text)


def _scalars(nodes: list[Node]) -> list[Scalar]:
    return [node for node in nodes if isinstance(node, Scalar)]


def _paired(node: Node, value: Any) -> Iterator[tuple[Scalar, Any]]:
    if isinstance(node, list):
        for each, element in zip(node, value, strict=True):
            yield from _paired(each, element)
    elif isinstance(node, Scalar):
        yield node, value

"""The parameter name of each value in a file."""

import re
import unicodedata
from collections.abc import Iterator

from asktell._config.tree import Node, Table

_LONGEST_NAME = 64  # the server's limit


def named_nodes(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    """Every node under `node`, in the file's order. A list's elements go by their indices."""
    if not isinstance(node, Table | list):
        return
    for key, child in node.pairs if isinstance(node, Table) else enumerate(node):
        child_path = ".".join(filter(None, [path, *map(_word, re.split(r"[./\[\]]", str(key)))]))
        yield _name(child_path), child
        yield from named_nodes(child, child_path)


def _word(key: str) -> str:
    """In the characters of a name: accents are dropped, and other scripts spelled as codes."""
    letters = (
        each if each.isascii() or not each.isalnum() else f"u{ord(each):x}"
        for each in unicodedata.normalize("NFKD", key.strip())
        if not unicodedata.combining(each)
    )
    return re.sub(r"\W+", "_", "".join(letters), flags=re.ASCII)


def _name(path: str) -> str:
    """A path that is too long for a name loses its first parts."""
    while True:
        name = "_" + path if path[:1].isdigit() else path
        if len(name) <= _LONGEST_NAME:
            return name
        path = path.partition(".")[2] or path[1 - _LONGEST_NAME :]

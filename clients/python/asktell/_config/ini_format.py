"""INI, in its plain form and as Godot and Unreal write it.

INI has no standard and no library reads these dialects, so a line that is no setting is left alone.
"""

import json
import re
from contextlib import suppress

from asktell._config.spelling import read_word
from asktell._config.tree import Format, Node, Scalar, Table

_STRING = r'"(?:[^"\\]|\\[\s\S])*+"'
_LINE = re.compile(r"[^\n]*\n?")
_SECTION = re.compile(r"[^\S\n]*\[(.*?)\][^\S\n]*([;#].*)?$", re.MULTILINE)
# Before a key, Unreal's + and . add an element to a list, and its - and ! remove some.
_KEY = re.compile(
    r"""[^\S\n]*+(?![;#]|//)(?P<operator>[+.!-]?)
    (?:"(?P<quoted>[^"\n]*)"[^\S\n]*=|(?P<bare>[^=\n]+?)(?:=|:(?=\s)|:(?![^=\n]*+=)))[^\S\n]*""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"[^\S\n](?:[;#]|//)|(?<=\d);|\n|\Z")
_LINE_END = re.compile(r"[^\S\n]*(?:[;#\n]|//|\Z)")
_SPACE = re.compile(r"(?:\s|;[^\n]*)*")
_QUOTED = re.compile(rf"[&^@]?({_STRING}|'[^'\n]*')")
# Godot's Vector2( 1, 2 ), Array[int]([1]), [ 1 ] and { "a": 1 }, and Unreal's (X=1,Y=2).
_OPENING = re.compile(r"(?:[A-Za-z]\w*(?:\[[\w, ]*\])?)?\(|[\[{]")
_FIELD = re.compile(rf"({_STRING}|[\w.\[\]-]++)\s*[=:]")
_WORD = re.compile(r"[^,()\[\]{}\n;]*?(?=[^\S\n]*[,)\]}\n;])")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


def parse(text: str) -> Node:
    root = Table()
    lists: dict[str, list[Node]] = {}
    section, position = "", 0
    while position < len(text):
        if header := _SECTION.match(text, position):
            section = _section_name(header[1])
        elif key := _KEY.match(text, position):
            name = f"{section}.{key['quoted'] or key['bare'] or ''}"
            node, position = _value(text, key.end())
            if not key["operator"]:
                root.pairs.append((name, node))
            elif key["operator"] in "+.":
                if name not in lists:
                    root.pairs.append((name, lists.setdefault(name, [])))
                lists[name].append(node)
        position = _skip(_LINE, text, position)
    return root


def _section_name(header: str) -> str:
    """Godot's scenes have [node name="Gun" parent="Player"] and [sub_resource id=1]."""
    kind = header.partition(" ")[0]
    fields = {key: value.strip('"') for key, value in re.findall(r' (\w+)=("[^"]*"|\S+)', header)}
    if kind == "node" and "name" in fields:
        return f"{fields.get('parent', '')}.{fields['name']}"
    return f"{kind}.{fields['id']}" if "id" in fields else header


def _value(text: str, start: int) -> tuple[Node, int]:
    """A setting's value, and where it ends. What does not parse as a structure is plain text."""
    if _QUOTED.match(text, start) or _OPENING.match(text, start):
        with suppress(ValueError):
            node, end = _structure(text, start)
            if _LINE_END.match(text, end):
                return node, end
    comment = _COMMENT.search(text, start - 1)
    word = text[start : comment.start() if comment else None].rstrip()
    return Scalar(start, start + len(word), read_word(word)), start + len(word)


def _structure(text: str, start: int) -> tuple[Node, int]:
    if quoted := _QUOTED.match(text, start):
        return Scalar(*quoted.span(1), _unquote(quoted[1])), quoted.end()
    if opening := _OPENING.match(text, start):
        return _items(text, opening)
    if word := _WORD.match(text, start):
        return Scalar(*word.span(), read_word(word[0])), word.end()
    raise ValueError


def _items(text: str, opening: re.Match[str]) -> tuple[Node, int]:
    items: list[tuple[str | None, Node]] = []
    closing = _CLOSING[opening[0][-1]]
    position = _skip(_SPACE, text, opening.end())
    while not text.startswith(closing, position):
        name = None
        if field := _FIELD.match(text, position):
            name, position = field[1].strip('"'), _skip(_SPACE, text, field.end())
        node, position = _structure(text, position)
        items.append((name, node))
        position = _skip(_SPACE, text, position)
        if text.startswith(",", position):
            position = _skip(_SPACE, text, position + 1)
        elif not text.startswith(closing, position):
            raise ValueError
    if any(name is not None for name, _ in items):
        return Table([(name, node) for name, node in items if name is not None]), position + 1
    nodes = [node for _, node in items]
    is_cast = len(nodes) == 1 and opening[0][0].isalpha() and isinstance(nodes[0], list | Table)
    return nodes[0] if is_cast else nodes, position + 1


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _unquote(spelled: str) -> str:
    with suppress(ValueError):
        return str(json.loads(spelled, strict=False))
    return spelled[1:-1]


def quote(text: str, old: str) -> str:
    if old.startswith("'") and "'" not in text and text.isprintable():
        return f"'{text}'"
    is_bare = re.fullmatch(r"[^\s\"',;#()\[\]{}]+( [^\s\"',;#()\[\]{}]+)*", text)
    return text if is_bare and not old.startswith('"') else json.dumps(text, ensure_ascii=False)


INI = Format(parse, quote, has_null=False)

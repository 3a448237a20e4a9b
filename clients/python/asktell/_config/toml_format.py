"""TOML."""

import json
import re
import tomllib

from asktell._config.tree import Format, Node, Scalar, resolve

_TOKEN = re.compile(
    r"""
    \#[^\n]*
    | (?P<word>
        \"{3}(?:\\[\s\S]|[^\\])*?\"{3,5} | '{3}[\s\S]*?'{3,5} | "(?:\\.|[^"\\])*+" | '[^']*'
        | \d{4}-\d\d-\d\d\ \d\d:[\w:.+-]+ | [\w:.+-]+
    )
    | [\[\]{}=,]
    """,
    re.VERBOSE,
)


def parse(text: str) -> Node:
    tomllib.loads(text)  # so that what follows can count on valid TOML
    scalars: list[Scalar] = []
    opened: list[str] = []  # the brackets of the arrays and inline tables around the token
    after_equals = False

    def number(token: re.Match[str]) -> str:
        nonlocal after_equals
        is_value = after_equals or opened[-1:] == ["["]
        after_equals = token[0] == "="
        if token["word"] and is_value:
            scalars.append(Scalar(*token.span(), tomllib.loads(f"v = {token[0]}")["v"]))
            return str(len(scalars) - 1)
        if token[0] in ("[", "{") and is_value:
            opened.append(token[0])
        elif token[0] in ("]", "}") and opened:
            opened.pop()
        return token[0]

    return resolve(tomllib.loads(_TOKEN.sub(number, text)), scalars)


def quote(text: str, old: str) -> str:
    if old.startswith("'") and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False)


TOML = Format(parse, quote, has_null=False)

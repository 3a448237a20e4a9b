"""JSON, with the comments and trailing commas that games allow in it."""

import json
import re

from asktell._config.tree import Format, Node, Scalar, Table, resolve

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_TOKEN = re.compile(rf"({_STRING}\s*:)|{_STRING}|[\w.+-]+")


def parse(text: str) -> Node:
    text = _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    json.loads(text)  # finds faults while lines and columns are still the file's
    scalars: list[Scalar] = []

    def number(token: re.Match[str]) -> str:
        if token[1]:  # a key
            return token[0]
        scalars.append(Scalar(*token.span(), json.loads(token[0])))
        return str(len(scalars) - 1)

    return resolve(json.loads(_TOKEN.sub(number, text), object_pairs_hook=Table), scalars)


def _blank(match: re.Match[str]) -> str:
    return re.sub(".", " ", match[0]) if match[1] else match[0]


def quote(text: str, old: str) -> str:
    return json.dumps(text, ensure_ascii="\\u" in old)


JSON = Format(parse, quote, has_null=True)

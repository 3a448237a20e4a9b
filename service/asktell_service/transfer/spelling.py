"""How a choice's values are written in cells, so that each reads back as itself."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import orjson

from asktell_service.readers.export import safe_cell

_FRAGILE = re.compile(r"\r|^\s*[\t\n]")  # what reading a sheet would change


class Spelling:
    """A text that looks like another value, as "1" does beside 1, is written as JSON."""

    def __init__(self, values: Sequence[Any]) -> None:
        texts = [each for each in values if isinstance(each, str)]
        looks = Counter([*(plain(each).strip() for each in values), *map(_as_json, texts)])
        self._quoted = {each for each in texts if looks[each.strip()] > 1 or _FRAGILE.search(each)}
        self.by_cell = {self._form(each).strip(): each for each in values}

    def cell(self, value: Any) -> str:
        return safe_cell(self._form(value)) if isinstance(value, str) else _as_json(value)

    def _form(self, value: Any) -> str:
        return _as_json(value) if value in self._quoted else plain(value)


def plain(value: Any) -> str:
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    return orjson.dumps(value).decode()

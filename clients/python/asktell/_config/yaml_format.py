"""YAML. Nothing is constructed, so an engine's own tags do no harm."""

import json
import re
from collections.abc import Iterator
from typing import Any

from asktell._config.spelling import read_word
from asktell._config.tree import Format, Node, Scalar, Table

_NULLS = ("~", "null", "Null", "NULL")
# Unity declares its tag once for all the documents in a file, and marks some as "stripped".
_UNITY_HEADER = re.compile(r"(?<=^--- )!u!.*", re.MULTILINE)


def parse(text: str) -> Node:
    import yaml

    text = _UNITY_HEADER.sub(lambda header: " " * len(header[0]), text)

    def read(event: Any, events: Iterator[Any]) -> Node:
        if isinstance(event, yaml.SequenceStartEvent):
            return [read(item, events) for item in until(yaml.SequenceEndEvent, events)]
        if isinstance(event, yaml.MappingStartEvent):
            table = Table()
            for key in until(yaml.MappingEndEvent, events):
                read(key, events)
                table.pairs.append((getattr(key, "value", ""), read(next(events), events)))
            return table
        if not isinstance(event, yaml.ScalarEvent) or event.style in ("|", ">"):
            return None
        if not event.style and not event.value:
            return None
        end = event.end_mark.index  # type: ignore[union-attr]
        return Scalar(starts[end], end, event.value if event.style else _plain(event.value))

    def until(last: type, events: Iterator[Any]) -> Iterator[Any]:
        while not isinstance(event := next(events), last):
            yield event

    try:
        # A scalar's event starts at its anchor or tag; its token starts at the scalar itself.
        tokens: list[Any] = [each for each in yaml.scan(text) if isinstance(each, yaml.ScalarToken)]
        starts = {token.end_mark.index: token.start_mark.index for token in tokens}
        events = yaml.parse(text)
        documents = [
            read(next(events), events)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{error.problem} (at line {line})") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).splitlines()[0]) from None
    documents = [document for document in documents if document is not None]
    return documents[0] if len(documents) == 1 else documents


def _plain(word: str) -> Any:
    return None if word in _NULLS else read_word(word)


def quote(text: str, old: str) -> str:
    if old.startswith("'") and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    is_word = re.fullmatch(r"[^\W\d][\w./-]+( [\w./-]+)*", text) and _plain(text) == text
    return text if is_word and not old.startswith('"') else json.dumps(text, ensure_ascii=False)


YAML = Format(parse, quote, has_null=True)

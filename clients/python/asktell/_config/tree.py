"""What every format's parser gives: values, each with its place in the text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias


class Scalar(NamedTuple):
    """A number, a bool, a string or null, which is spelled at `text[start:end]`."""

    start: int
    end: int
    value: Any


@dataclass
class Table:
    """Named values in the file's order. Unlike a dict, it keeps a key that is repeated."""

    pairs: list[tuple[str, "Node"]] = field(default_factory=list)


# None stands for what cannot be changed where it is, such as an alias in YAML.
Node: TypeAlias = "Scalar | Table | list[Node] | None"


class Format(NamedTuple):
    parse: Callable[[str], Node]
    """Raises ValueError, naming the line."""
    quote: Callable[[str, str], str]
    """Spells a string in the style of the spelling that it replaces."""
    has_null: bool


def resolve(numbered: Any, scalars: list[Scalar]) -> Node:
    """The tree of a text that a library parsed with each scalar replaced by its index.

    That is how libraries that keep no positions are made to give them.
    """
    if isinstance(numbered, int):
        return scalars[numbered]
    if isinstance(numbered, list):
        return [resolve(each, scalars) for each in numbered]
    pairs = numbered.pairs if isinstance(numbered, Table) else numbered.items()
    return Table([(key, resolve(each, scalars)) for key, each in pairs])

"""Column names: making them usable, and what they say about a column."""

import re
import unicodedata
from collections.abc import Sequence

from asktell_service.errors import TooLarge
from asktell_service.limits import Limits
from asktell_service.schema import storable

LONGEST_NAME = 200

_THINGS = (
    "player|user|account|customer|client|member|steam|device|match|session|game|run|replay"
    "|event|entity|agent|unit|item|order|sample|serial|record|row|case|trial|episode"
)
_ID = re.compile(
    rf"(.* )?(id|uid|uuid|guid)( [0-9]+)?|id .*|({_THINGS})(id| number| no| nr| index| key)"
    r"|(.* )?timestamp|unnamed 0|index level [0-9]+"
)
_LABEL = re.compile("(.* )?((user|nick|player)?name|nick|handle|tag|gamertag)")
_THING = re.compile(f"{_THINGS}|frame|tick")
_PERHAPS_ID = re.compile("index|idx|key|no|nr|number|column 1|")
_TIME = re.compile("(.* )?(timestamp|time|date|datetime|at)")


def unnamed(position: int) -> str:
    return f"column_{position + 1}"


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(storable(name).split()))[:LONGEST_NAME]


def unique_names(given: Sequence[str]) -> list[str]:
    """Fill in blank names and number repeated ones."""
    names: dict[str, None] = {}
    for position, raw in enumerate(given):
        name = clean_name(raw) or unnamed(position)
        while name in names:
            name += f"_{position + 1}"
        names[name] = None
    return list(names)


def check_width(columns: int, limits: Limits) -> None:
    if columns > limits.dataset_columns:
        raise TooLarge(
            f"the table has {columns:,} columns, and the limit is {limits.dataset_columns:,}"
        )


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def names_an_id(name: str) -> bool:
    return _ID.fullmatch(_words(name)) is not None


def names_a_label(name: str) -> bool:
    return names_an_id(name) or _LABEL.fullmatch(_words(name)) is not None


def names_a_thing(name: str) -> bool:
    """Whole numbers under "match" say which match; a count would be under "matches"."""
    return _THING.fullmatch(_words(name)) is not None


def names_a_time(name: str) -> bool:
    return _TIME.fullmatch(_words(name)) is not None


def may_name_an_id(name: str) -> bool:
    """True of names that mean an id where no value repeats."""
    return _PERHAPS_ID.fullmatch(_words(name)) is not None

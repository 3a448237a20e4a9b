"""Refusals. A message is one sentence that names the field, parameter or trial, and the cause."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

_LISTED_NAMES = 24


class Refusal(Exception):
    """A request that is turned down whole; `status` is the HTTP status that reports it."""

    status = 400


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class WrongType(Refusal):
    status = 415


class Invalid(Refusal, ValueError):
    """Also a ValueError, so that pydantic validators may raise it."""

    status = 422


class Unavailable(Refusal):
    """Nothing was applied, and the same request may succeed shortly."""

    status = 503


@contextlib.contextmanager
def naming(place: str) -> Iterator[None]:
    """Say where an invalid value was found."""
    try:
        yield
    except Invalid as cause:
        raise Invalid(f"{place}: {cause}") from None


def quote(text: object, limit: int = 60) -> str:
    """Show a user's text in a message: short, on one line, and always valid UTF-8."""
    shown = str(text)
    return repr(shown if len(shown) <= limit else shown[:limit] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, if there is any.

    Where none is near, that one would mislead (`high` for `min`), so a short list comes whole.
    """
    by_lower = {candidate.lower(): candidate for candidate in known}
    cutoff = 0.6 if len(by_lower) <= _LISTED_NAMES else 0
    if nearest := difflib.get_close_matches(name[:100].lower(), by_lower, n=1, cutoff=cutoff):
        return f"; the nearest known name is {quote(by_lower[nearest[0]])}"
    return f"; the known names are {', '.join(map(quote, by_lower.values()))}" if by_lower else ""


class CannotStart(Exception):
    """The operator must change something; the message says what, and holds no secret."""

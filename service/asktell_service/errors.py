"""Refusals. A message is one sentence that names the field, parameter or trial, and the cause."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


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


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest known one, if there is any."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:100].lower(), by_lower, n=1, cutoff=0)
    return f"; the nearest known name is {quote(by_lower[nearest[0]])}" if nearest else ""


class CannotStart(Exception):
    """The operator must change something; the message says what, and holds no secret."""

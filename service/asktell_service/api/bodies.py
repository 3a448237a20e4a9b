"""Reading a request's body within the limits, and parsing it as JSON."""

import json
import re
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from asktell_service.errors import Invalid, TooLarge, WrongType, quote
from asktell_service.limits import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTAINERS_A_TRIAL = 10
_SMALL_BYTES = 2**16


def header(request: Request, name: bytes) -> str | None:
    """As `request.headers.get`, which takes several times as long. `name` is in lower case."""
    for each, value in request.scope["headers"]:
        if each == name:
            return value.decode("latin-1")
    return None


def media_type(request: Request) -> str:
    return (header(request, b"content-type") or "").partition(";")[0].strip().lower()


async def read_body(request: Request, limits: Limits) -> bytes:
    declared = header(request, b"content-length") or ""
    size = int(declared) if declared.isdecimal() else 0
    body, more = bytearray(), True
    while more and size <= limits.body_bytes:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        size, more = len(body), message.get("more_body", False)
    if size > limits.body_bytes:
        raise TooLarge(f"the body is over {limits.body_bytes} bytes (ASKTELL_MAX_BODY_BYTES)")
    return bytes(body)


def parse_json(request: Request, body: bytes, limits: Limits) -> dict[str, Any]:
    """Takes a byte-order mark and Python's NaN and Infinity; the models judge those."""
    sent = media_type(request)
    if sent != "application/json" and not (
        sent.startswith("application/") and sent.endswith("+json")
    ):
        found = f"it is {quote(sent)}" if sent else "it is missing"
        raise WrongType(f"the header Content-Type: application/json is needed, and {found}")
    containers = _count_containers(body, limits)
    try:
        parsed = json.loads(body, object_pairs_hook=_object)
    except RecursionError:
        raise _too_deep(limits) from None
    except UnicodeDecodeError as error:
        raise Invalid(f"the body is not {error.encoding.upper()} at byte {error.start}") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"the body is not valid JSON at {place}: {error.msg}") from None
    except Invalid:
        raise
    except ValueError:
        raise Invalid("the body holds a number with too many digits") from None
    if not isinstance(parsed, dict):
        raise Invalid("the body should be a JSON object")
    _count_trials(request, parsed, limits)
    if containers > limits.nesting or len(body) > _SMALL_BYTES:
        _check_shape(parsed, limits)
    return parsed if body.isascii() and b"\\" not in body else _mend_strings(parsed)


def _count_containers(body: bytes, limits: Limits) -> int:
    """At most how many objects and lists there are. Each costs 30 times its bytes to parse."""
    most = _CONTAINERS_A_TRIAL * max(limits.imported_trials, limits.count)
    found = body.count(b"[") + body.count(b"{")
    if found > most:
        bare = _STRING.sub(b"", body)
        if bare.count(b"[") + bare.count(b"{") > most:
            raise Invalid(
                f"the body has more than {most:,} objects and lists "
                f"({_CONTAINERS_A_TRIAL} times ASKTELL_MAX_IMPORTED_TRIALS)"
            )
    return found


def _count_trials(request: Request, parsed: dict[str, Any], limits: Limits) -> None:
    """Validating an item takes many times as long as parsing it, so these are counted first."""
    limit = "imported_trials" if request.scope["path"].endswith("/trials") else "count"
    most = getattr(limits, limit)
    for name in ("results", "reports", "trials"):
        if type(items := parsed.get(name)) is list and len(items) > most:
            raise Invalid(f"{name} has more than {most} items (ASKTELL_MAX_{limit.upper()})")


def _check_shape(parsed: dict[str, Any], limits: Limits) -> None:
    """No object has more fields than there can be parameters, metrics or columns."""
    widest = max(limits.parameters, limits.metrics, limits.dataset_columns)
    level: list[Any] = [parsed]
    for _ in range(limits.nesting):
        if any(len(each) > widest and type(each) is dict for each in level):
            raise Invalid(f"an object in the body has more than {widest:,} fields")
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return
    raise _too_deep(limits)


def _too_deep(limits: Limits) -> Invalid:
    return Invalid(f"the body nests deeper than {limits.nesting} levels (ASKTELL_MAX_NESTING)")


def _mend_strings(parsed: dict[str, Any]) -> dict[str, Any]:
    """A string that was cut in the middle of an emoji could be neither stored nor shown."""
    text, cuts = _SURROGATE.subn("\ufffd", json.dumps(parsed, ensure_ascii=False))
    return json.loads(text) if cuts else parsed


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = next(name for name, _ in pairs if fields.pop(name, fields) is fields)
        raise Invalid(f"the field {quote(repeated)} appears twice in one object")
    return fields

"""Reading a request's body within the limits, and parsing it as JSON."""

import json
import re
from typing import Any

from fastapi import Request

from asktell_service.errors import Invalid, TooLarge, WrongType, quote
from asktell_service.limits import Limits

# An escaped backslash, an escaped surrogate pair, or (captured) half of one.
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, limits: Limits) -> bytes:
    declared = request.headers.get("content-length", "")
    size = int(declared) if declared.isdecimal() else 0
    body = bytearray()
    if size <= limits.body_bytes:
        async for chunk in request.stream():
            body += chunk
            if (size := len(body)) > limits.body_bytes:
                break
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
    too_deep = Invalid(f"the body nests deeper than {limits.nesting} levels (ASKTELL_MAX_NESTING)")
    try:
        parsed = _DECODER.decode(_text(body))
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"the body is not valid JSON at {place}: {error.msg}") from None
    except Invalid:
        raise
    except ValueError:
        raise Invalid("the body holds a number with too many digits") from None
    if not isinstance(parsed, dict):
        raise Invalid("the body should be a JSON object")
    if body.count(b"[") + body.count(b"{") > limits.nesting and _nests_past(parsed, limits.nesting):
        raise too_deep
    return parsed


def _text(body: bytes) -> str:
    try:
        text = body.decode(json.detect_encoding(body))
    except UnicodeDecodeError as error:
        raise Invalid(f"the body is not UTF-8 at byte {error.start}") from None
    if "\\u" in text:  # a string cut in the middle of an emoji could be neither stored nor shown
        text = _SURROGATE.sub(lambda match: "\ufffd" if match[1] else match[0], text)
    return text


def _nests_past(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return False
    return True


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = next(name for name, _ in pairs if fields.pop(name, fields) is fields)
        raise Invalid(f"the field {quote(repeated)} appears twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)

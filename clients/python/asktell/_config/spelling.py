"""Numbers and bools as files spell them."""

import re
from decimal import Decimal
from typing import Any

_SWITCHES = (("false", "true"), ("no", "yes"), ("off", "on"))
# With a leading zero it is left as text: some readers take 010 for 8, and others for 10.
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9_]{0,99}(?<!_)|0[xX][0-9a-fA-F]{1,99})")
_FLOAT = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eEfF]))([eE][+-]?[0-9]+)?[fF]?")


def read_word(word: str) -> Any:
    """What an unquoted value means in INI and YAML: a number, a bool, or else itself."""
    if _INTEGER.fullmatch(word):
        return int(word.replace("_", ""), 0)
    if _FLOAT.fullmatch(word):
        return float(word.rstrip("fF"))
    for pair in _SWITCHES:
        if word.lower() in pair:
            return word.lower() == pair[1]
    return word


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def spell_bool(value: bool, old: str) -> str:
    """In the words and the letter case of `old`."""
    if old in ("0", "1"):
        return str(int(value))
    for pair in _SWITCHES:
        if old.lower() in pair:
            case = str.upper if old.isupper() else str.title if old.istitle() else str.lower
            return case(pair[value])
    return "true" if value else "false"


def spell_number(value: float, old: str) -> str:
    """An integer stays an integer, a float a float, and a suffix such as Unreal's f stays on."""
    was = read_word(old.replace("_", ""))
    if isinstance(value, int) and not isinstance(was, float):
        return f"{value:#x}" if value >= 0 and old.startswith("0x") else str(value)
    # With no exponent where that is short: YAML 1.1 takes 1e-05 for text.
    digits = format(Decimal(repr(value)), "f" if 1e-12 < abs(value) < 1e21 or not value else "e")
    mantissa, e, exponent = digits.partition("e")
    suffix = old[-1] if isinstance(was, float) and old[-1] in "fF" else ""
    return mantissa + ("" if "." in mantissa else ".0") + e + exponent + suffix

"""What counts as a number, and what as a missing value, in a cell of text."""

import contextlib
import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.errors import Invalid, quote
from asktell_service.readers.options import Decimal, Unit
from asktell_service.readers.scans import holds_any, matching

# Compared in lower case. The second set may be a category in a column of text ("none").
MISSING_TEXT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBER = MISSING_TEXT | {
    *("none", "nil", "n.a.", "-nan", "-", "--", "–", "—", "?", "."),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
}

_SPACES = " \u00a0\u202f\u2009"
_CURRENCIES = "$€£¥"


def _number_pattern(mark: str, thousands: str) -> str:
    """Written for both Python's `re` and Arrow's RE2."""
    sign, currency, gap = "[-+−]", f"[{_CURRENCIES}]", f"[{_SPACES}]?"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}'’][0-9]{{3}})+)"
    fixed = f"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    digits = f"{fixed}(?:[eE][-+]?[0-9]+)?"
    before = f"(?:{sign}?(?:{currency}{gap})?|{currency}{gap}{sign})"
    infinite = f"{sign}?[iI][nN][fF](?:inity|INITY)?"
    unit = f"(?:{gap}[%{_CURRENCIES}])?"
    owed = f"[(](?:{currency}{gap})?{digits}{unit}[)]|{digits}-"
    clock = f"[0-9]{{1,9}}(?::[0-5]?[0-9])?:[0-5][0-9](?:[{mark}][0-9]+)?"
    ahead = f"(?:{sign}?{currency}{gap}|{currency}{gap}{sign})"
    # Without a currency, m may be metres or minutes, and B bytes or a seat.
    short = (
        f"{before}{fixed}{gap}[kKM]|{ahead}{fixed}{gap}(?:[mbB]|bn)"
        f"|{sign}?{fixed}{gap}(?:[kKmMbB]|bn){gap}{currency}"
    )
    return f"^(?:{before}{digits}{unit}|{short}|{owed}|{infinite}|{clock})$"


_PATTERNS = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
_ORNAMENTS = {
    "point": f"[,{_SPACES}{_CURRENCIES}%'’]",
    "comma": f"[.{_SPACES}{_CURRENCIES}%'’]",
}
_INITIALS = "0123456789+-$.,(i"  # of a number, in ASCII
_OWED = "^(?:[(](.*)[)]|(.*)-)$"  # negative numbers as accounts write them: (12) and 12-
_CLOCK_PARTS = "^(?:(?:(?P<hours>[0-9]+):)?(?P<minutes>[0-9]+):)?(?P<rest>.*)$"
_POWERS = {"[kK]": "e3", "[mM]": "e6", "bn|[bB]": "e9"}
SHORT = "[kKmMbB]"  # found in a number only if it is cut short, as 12k is
_UNIT = f"(?P<unit>[:%{_CURRENCIES}])"
_EITHER = re.compile("|".join(_PATTERNS.values()))


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return _EITHER.match(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_NUMBER and not is_number(cell)


def parse_number(cell: str, decimal: Decimal) -> float | None:
    """None if the cell is no number. As in a spreadsheet, 45% is 0.45. 1:02:03 is in seconds."""
    if not re.match(_PATTERNS[decimal], cell):
        return None
    cell = re.sub(_OWED, r"-\1\2", cell)
    for suffix, power in _POWERS.items():
        cell = re.sub(suffix, power, cell)
    *sixties, rest = re.sub(_ORNAMENTS[decimal], "", cell).replace(",", ".").split(":")
    number = float(rest.replace("−", "-"))
    for place, part in enumerate(reversed(sixties), 1):
        number += int(part) * 60**place
    return number / 100 if cell.endswith("%") else number


def parse_numbers(cells: pa.Array, decimal: Decimal) -> pa.Array:
    """`parse_number` for a whole column."""
    if decimal == "point":
        with contextlib.suppress(pa.ArrowInvalid):
            blank = pc.equal(pc.binary_length(cells), 0)
            filled = pc.if_else(blank, None, cells) if blank.true_count else cells
            filled[:16].cast(pa.float64())  # Arrow is slow to fail on a column of words
            return filled.cast(pa.float64())
    readable = are_numbers(cells, decimal)
    if not readable.true_count:
        return pa.nulls(len(cells), pa.float64())
    cells = pc.if_else(readable, cells, None)
    if pc.match_substring_regex(cells, SHORT).true_count:
        for suffix, power in _POWERS.items():
            cells = pc.replace_substring_regex(cells, suffix, power)
    if pc.or_(pc.ends_with(cells, ")"), pc.ends_with(cells, "-")).true_count:
        cells = pc.replace_substring_regex(cells, _OWED, r"-\1\2")
    plain = pc.replace_substring_regex(cells, _ORNAMENTS[decimal], "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    values = _seconds(plain) if pc.match_substring(plain, ":").true_count else plain.cast("float64")
    return pc.divide(values, pc.if_else(pc.ends_with(cells, "%"), 100.0, 1.0))


def _seconds(plain: pa.Array) -> pa.Array:
    hours, minutes, rest = pc.extract_regex(plain, _CLOCK_PARTS).flatten()
    seconds = rest.cast(pa.float64())
    for part, worth in ((minutes, 60.0), (hours, 3600.0)):
        seconds = pc.add(seconds, pc.multiply(pc.utf8_lpad(part, 1, "0").cast("float64"), worth))
    return seconds


def find_unit(numbers: pa.Array) -> Unit | None:
    """What the first of these cells to have a unit is written in."""
    if not holds_any(numbers[:256], (sign.encode() for sign in f":%{_CURRENCIES}")):
        return None
    signs = pc.extract_regex(numbers[:256], _UNIT).drop_null()
    sign = signs[0]["unit"].as_py() if len(signs) else None
    return "duration" if sign == ":" else sign


def are_numbers(cells: pa.Array, decimal: Decimal | None = None) -> pa.Array:
    pattern = _PATTERNS[decimal] if decimal else _EITHER.pattern
    return matching(cells, _INITIALS, lambda some: pc.match_substring_regex(some, pattern))


def are_words(cells: pa.Array, words: Collection[str]) -> pa.Array:
    """Which cells are one of these lower-case words, in any case."""
    known, initials = pa.array(list(words), pa.string()), "".join(word[:1] for word in words)
    return matching(cells, initials, lambda some: pc.is_in(pc.utf8_lower(some), known))


def without(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    """The cells, with null for each of the lower-case words in `missing`."""
    absent = are_words(cells, missing)
    return pc.if_else(absent, None, cells) if absent.true_count else cells


def not_a_number(place: str, column: str, cell: str, decimal: Decimal, advice: str = "") -> Invalid:
    cause = "is not a number"
    if is_number(cell):
        cause += f" in a file with a decimal {decimal}"
    return Invalid(f"{place}, column {quote(column)}: {quote(cell)} {cause}{advice}")

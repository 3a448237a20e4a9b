"""Cells for CSV files that will be opened in a spreadsheet."""

import re

# Also matches text that begins with apostrophes, so that `plain_cell` undoes exactly one.
# Written for both Python's `re` and RE2.
FORMULA = r"^('*(?:[\t\r\n]| *[=+\-@＝＋－＠]))"
_FORMULA = re.compile(FORMULA)


def safe_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def plain_cell(cell: str) -> str:
    """The text that `safe_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

"""Bytes to lines of text, whatever the encoding and the line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from asktell_service.errors import Invalid, TooLarge

BLOCK_CHARACTERS = 2**20
LONGEST_LINE = 2**22
FALLBACK_ENCODING = "cp1252"

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_DEBRIS = ("\0", "\ufeff", "\x1a")  # padding, marks of joined files, DOS's end of file


def find_encoding(file: IO[bytes]) -> str:
    file.seek(0)
    head = file.read(4096)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows in the zero half of each digit, separator and Latin letter.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8" if head.startswith(codecs.BOM_UTF8) or _is_utf8(file) else FALLBACK_ENCODING


def _is_utf8(file: IO[bytes]) -> bool:
    file.seek(0)
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block := file.read(BLOCK_CHARACTERS):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def read_text(file: IO[bytes], encoding: str) -> Iterator[str]:
    """The file from its start, in pieces of any length, with every line end as a newline."""
    file.seek(0)
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding)("replace"), translate=True
    )
    while True:
        block = file.read(BLOCK_CHARACTERS)
        try:
            text = decoder.decode(block, final=not block)
            text.encode()  # some codecs make lone surrogates
        except UnicodeError:
            raise Invalid(f"the file is not text in the encoding {encoding}") from None
        for debris in _DEBRIS:
            text = text.replace(debris, "")
        yield text
        if not block:
            return


def read_lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    """As `read_text`, in pieces that each end with a newline."""
    rest, lines = "", 0
    for text in read_text(file, encoding):
        whole, newline, rest = (rest + text).rpartition("\n")
        if newline:
            lines += whole.count("\n") + 1
            yield whole + newline
        if len(rest) > LONGEST_LINE:
            raise TooLarge(f"line {lines + 1} is longer than {LONGEST_LINE:,} characters")
    if rest:
        yield rest + "\n"


def is_binary(head: str) -> bool:
    return len(_CONTROLS.findall(head[:4096])) > 2 + min(len(head), 4096) / 50

"""Bytes to lines of text, whatever the encoding and the line ends."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import IO

import chardet

from asktell_service.errors import Invalid, TooLarge, quote

BLOCK_CHARACTERS = 2**20
LONGEST_LINE = 2**22

# One code page only: given a second, chardet takes many Western tables for Cyrillic.
_PAGE = "Windows-1252"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _PAGE)
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_DEBRIS = ("\0", "\ufeff", "\x1a")  # padding, marks of joined files, DOS's end of file
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,20}[^\0-\x7f][^\0-@]{0,20}")


class _Reader(io.TextIOWrapper):
    def __del__(self) -> None:
        """Leaves the file open, as it is read more than once."""


class Text:
    """A file in the encoding given, or else in the one that chardet finds."""

    def __init__(self, file: IO[bytes], encoding: str | None = None) -> None:
        self._file, self._errors = file, "replace" if encoding else "strict"
        self.encoding = encoding or "utf-8"
        self.warnings: list[str] = []
        if encoding is None:
            sample = _sample(file)
            found = chardet.detect(
                sample,
                max_bytes=2 * BLOCK_CHARACTERS,
                include_encodings=_ENCODINGS,
                no_match_encoding=_PAGE,
            )
            self.encoding = found["encoding"] or self.encoding
            if self.encoding == _PAGE:
                self.warnings = [
                    f"The file is not UTF-8, so it was read as {_PAGE}, with words such as "
                    f"{quote(word)}. If that is wrong, set the option encoding (cp1251 for "
                    "Cyrillic), or save the file as UTF-8."
                    for word in _ACCENTED_WORD.findall(sample.decode(_PAGE, "replace"))[:1]
                ]

    def pieces(self) -> Iterator[str]:
        """The file from its start, in pieces of any length, with every line end as a newline."""
        self._file.seek(0)
        reader = _Reader(self._file, self.encoding, self._errors)
        try:
            while text := reader.read(BLOCK_CHARACTERS):
                text.encode()  # some codecs make lone surrogates
                for debris in _DEBRIS:
                    text = text.replace(debris, "") if debris in text else text
                yield text
        except UnicodeError:
            raise Invalid(
                f"the file is in no known format, or is not all text in {self.encoding}; set "
                "the option encoding, or save the table as CSV in UTF-8"
            ) from None

    def lines(self) -> Iterator[str]:
        """As `pieces`, each ending with a newline."""
        rest = ""
        for count, text in enumerate(self.pieces(), 1):
            whole, newline, rest = (rest + text).rpartition("\n")
            if newline:
                yield whole + newline
            if len(rest) > LONGEST_LINE:
                read = itertools.islice(self.pieces(), count)
                line = 1 + sum(piece.count("\n") for piece in read)
                raise TooLarge(f"line {line} is longer than {LONGEST_LINE:,} characters")
        if rest:
            yield rest + "\n"


def _sample(file: IO[bytes]) -> bytes:
    """A file may be larger than memory: its first block that is more than ASCII, or its start."""
    file.seek(0)
    while block := file.read(BLOCK_CHARACTERS):
        if not block.isascii():
            return block + file.readline(BLOCK_CHARACTERS)
    file.seek(0)
    return file.read(4096)


def is_binary(head: str) -> bool:
    return len(_CONTROLS.findall(head[:4096])) > 2 + min(len(head), 4096) / 50

"""The labels as a CSV file."""

import csv
import io
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asktell_service.readers.export import FORMULA, safe_cell
from asktell_service.readers.parallel import in_parallel
from asktell_service.readers.scans import holds_any, matching


def label_file(chunks: Iterable[pa.RecordBatch], id_column: str | None) -> Iterator[bytes]:
    """Each row's cluster beside its id, or else its number."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow([safe_cell(id_column or "row"), "cluster"])
    yield header.getvalue().encode()
    yield from in_parallel(_lines, chunks if id_column else _numbered(chunks))


def _numbered(chunks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    row = 0
    for chunk in chunks:
        yield chunk.append_column("id", pa.array(np.arange(row, row + len(chunk))))
        row += len(chunk)


def _lines(chunk: pa.RecordBatch) -> bytes:
    ids = chunk["id"]
    ids = _quoted(_safe_cells(ids)) if pa.types.is_string(ids.type) else ids.cast(pa.string())
    labels = chunk["label"].cast(pa.string())
    lines = pc.binary_join_element_wise(ids.fill_null(""), ",", labels, "\n", "")
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
    return text[0].as_buffer().to_pybytes()


def _quoted(words: pa.Array) -> pa.Array:
    """Arrow's writer would quote every id, and some programs then take numbers for text."""
    if not holds_any(words, (b'"', b",", b";", b"\t", b"\r", b"\n")):
        return words
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(words, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(words, r'[",;\t\r\n]'), quoted, words)


def _safe_cells(words: pa.Array) -> pa.Array:
    """`safe_cell` for a whole column, except that negative numbers stay numbers."""
    risky = matching(words, "'\t\r\n =+-@", lambda some: pc.match_substring_regex(some, FORMULA))
    if not risky.true_count:
        return words
    guarded = pc.replace_substring_regex(words, FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(words, r"^-[0-9]+(\.[0-9]+)?$"), words, guarded)

"""Making files of each format, and reading one as an upload would."""

import io
from typing import NamedTuple

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from asktell_service.clustering.datasets.survey import Survey
from asktell_service.clustering.shapes import Description
from asktell_service.limits import Limits
from asktell_service.readers.batches import decode, encode, row_values
from asktell_service.readers.files import open_table
from asktell_service.readers.options import ReadOptions

LIMITS = Limits()


class Read(NamedTuple):
    description: Description
    columns: dict[str, list]


def read(data, limits=LIMITS, **options):
    file = io.BytesIO(data.encode() if isinstance(data, str) else data)
    with open_table(file, ReadOptions(**options), limits) as table:
        survey, batches = Survey(table), []
        for batch in survey.over(table.batches()):
            batches.append(decode(encode(batch)))
        description = survey.describe()
    kinds = {column.name: column.kind for column in description.columns}
    rows = [row for batch in batches for row in row_values(batch, kinds)]
    return Read(description, {name: [row[name] for row in rows] for name in kinds})


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def workbook(formats=None, **sheets):
    """Each sheet is a list of rows. `formats` gives number formats by column letter."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for column, shown_as in (formats or {}).items():
            for cell in sheet[column]:
                cell.number_format = shown_as
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def csv(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()

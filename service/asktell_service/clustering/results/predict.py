"""Placing new rows in the clusters of a finished job."""

import math
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from asktell_kernels import softmax
from asktell_kernels.clustering import nearest
from asktell_service.clustering.features.mapping import Features, Input, complete_rows
from asktell_service.clustering.features.selection import LARGEST_VALUE
from asktell_service.errors import Invalid, TooLarge, counted, quote
from asktell_service.limits import Limits
from asktell_service.readers import cells
from asktell_service.readers.names import clean_name
from asktell_service.readers.options import Decimal, Unit
from asktell_service.schema import storable

Row = dict[str, Any] | list[Any]
_IMPLAUSIBLE = 4  # stds from the mean


class Predictor(BaseModel):
    """Stored with the job: later releases add fields with defaults, and rename nothing."""

    features: Features
    centers: list[list[float]]  # in the clustered space
    method: Literal["centers", "boxes"]
    missing: Literal["drop", "mean", "error"]
    variance: float  # of a row about its centre, per feature
    dataset_columns: list[str]
    decimal: Decimal = "point"
    units: dict[str, Unit] = {}

    def predict(self, rows: list[Row], limits: Limits) -> dict[str, Any]:
        if len(rows) * max(len(self.centers), len(self.features.names)) > limits.reply_numbers:
            raise TooLarge(
                f"rows: {len(rows):,} at once would pass {limits.reply_numbers:,} numbers"
            )
        inputs = self.features.inputs
        table = [self._cells(row, f"rows[{i}]") for i, row in enumerate(rows)]
        columns = [
            pa.array([row[i] for row in table], "float64" if c.categories is None else "string")
            for i, c in enumerate(inputs)
        ]
        batch = pa.record_batch(columns, [each.name for each in inputs])
        kept = complete_rows(batch, inputs if self.missing == "drop" else [])
        with np.errstate(over="ignore"):
            x = self.features.model_copy(update={"dtype": "float64"}).transform(batch, kept)
        placed = self._place(np.clip(x, -LARGEST_VALUE, LARGEST_VALUE)) if len(x) else ([], [], [])
        results = zip(*placed, strict=True)
        answers = [next(results) if is_kept else (-1, None, None) for is_kept in kept]
        names = ("labels", "distances", "memberships")
        return {name: [answer[i] for answer in answers] for i, name in enumerate(names)}

    def _place(self, x: np.ndarray) -> tuple[list[int], list[float], list[list[float]]]:
        centers = np.array(self.centers)
        labels, squares = nearest(x, centers, self.method)
        order = 1 if self.method == "boxes" else 2
        costs = np.stack([np.linalg.norm(x - c, order, axis=1) ** order for c in centers], axis=1)
        # The odds under equal, round clusters: Gaussian about centres, Laplace about boxes.
        width = 2 * self.variance if order == 2 else np.sqrt(self.variance / 2)
        with np.errstate(over="ignore"):
            logits = (costs.min(axis=1, keepdims=True) - costs) / max(width, np.finfo(float).tiny)
        return labels.tolist(), np.sqrt(squares).tolist(), softmax(logits).tolist()

    def _cells(self, row: Row, place: str) -> list[float | str | None]:
        inputs = self.features.inputs
        if isinstance(row, list):
            names = [each.name for each in inputs]
            if len(row) not in (len(names), len(self.dataset_columns)):
                raise Invalid(
                    f"{place} has {counted(len(row), 'value')}, for the "
                    f"{counted(len(names), 'column')} {quote(', '.join(names), 200)}"
                )
            row = dict(
                zip(names if len(row) == len(names) else self.dataset_columns, row, strict=True)
            )
        elif any(each.name not in row for each in inputs):
            row = {clean_name(name): value for name, value in row.items()}
        return [self._cell(row, each, place) for each in inputs]

    def _cell(self, row: dict[str, Any], column: Input, place: str) -> float | str | None:
        if column.name not in row:
            raise Invalid(f"{place} has no {quote(column.name)}; send null if it is missing")
        given = row[column.name]
        is_number = column.categories is None
        value = self._number(given, column.name, place) if is_number else _category(given)
        if value is None and self.missing == "error":
            raise Invalid(f"{place} lacks a value for {quote(column.name)}, and missing is 'error'")
        return value

    def _number(self, given: Any, name: str, place: str) -> float | None:
        """A JSON number, or text as the dataset's file would have it."""
        text = storable(str(given)).strip() if isinstance(given, str | bool) else None
        if given is None or (text is not None and text.lower() in cells.MISSING_NUMBER):
            return None
        value = given if text is None else cells.parse_number(text, self.decimal)
        if value is None:
            raise cells.not_a_number(place, name, str(text), self.decimal)
        if abs(value) == math.inf:
            return None
        if abs(value) > LARGEST_VALUE:
            raise Invalid(f"{place}, column {quote(name)}: it is beyond ±{LARGEST_VALUE:g}")
        if self.units.get(name) == "%" and abs(value) > 1 and "%" not in (text or ""):
            feature = self.features.names.index(name)
            mean, std = self.features.means[feature], self.features.stds[feature]
            if abs(value - mean) > max(_IMPLAUSIBLE * std, abs(value / 100 - mean)):
                raise Invalid(
                    f"{place}, column {quote(name)}: {value:g} would be {100 * value:g}%; "
                    f'send {value / 100:g}, or text that ends in "%"'
                )
        return value


def _category(value: Any) -> str | None:
    """As the cell would have been read from a file."""
    if value is None:
        return None
    text = f"{value:.15g}" if isinstance(value, float) else storable(str(value)).strip()
    return (text.lower() if text.lower() in ("true", "false") else text) or None

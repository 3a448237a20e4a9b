"""Placing new rows in the clusters of a finished job."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from asktell_kernels._kmeans.api import nearest
from asktell_kernels._softmax import softmax
from asktell_service.clustering.features import Features, Input
from asktell_service.clustering.selection import LARGEST_VALUE
from asktell_service.errors import Invalid, TooLarge, quote
from asktell_service.limits import Limits
from asktell_service.schema import storable
from asktell_service.tables import cells
from asktell_service.tables.names import clean_name

Row = dict[str, Any] | list[Any]


class Predictor(BaseModel):
    """Stored with the job: later releases add fields with defaults, and rename nothing."""

    features: Features
    centers: list[list[float]]  # in the clustered space
    method: Literal["centers", "boxes"]
    missing: Literal["drop", "mean", "error"]
    variance: float  # of a row about its centre, per feature
    dataset_columns: list[str]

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
        update = {"dtype": "float64", "required": inputs if self.missing == "drop" else []}
        batch = pa.record_batch(columns, [each.name for each in inputs])
        with np.errstate(over="ignore"):
            x, kept = self.features.model_copy(update=update).transform(batch)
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
                    f"{place} has {len(row)} values, for the {len(names)} columns "
                    f"{quote(', '.join(names), 200)}"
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
        value = _number(given, column, place) if column.categories is None else _category(given)
        if value is None and self.missing == "error":
            raise Invalid(f"{place} lacks a value for {quote(column.name)}, and missing is 'error'")
        return value


def _number(value: Any, column: Input, place: str) -> float | None:
    if value is None or (isinstance(value, str) and value.strip().lower() in cells.MISSING_NUMBER):
        return None
    if isinstance(value, str | bool):
        raise Invalid(f"{place}, column {quote(column.name)}: {quote(value)} is not a JSON number")
    if abs(value) > LARGEST_VALUE:
        raise Invalid(f"{place}, column {quote(column.name)}: it is beyond ±{LARGEST_VALUE:g}")
    return value


def _category(value: Any) -> str | None:
    """As the cell would have been read from a file."""
    if value is None:
        return None
    text = f"{value:.15g}" if isinstance(value, float) else storable(str(value)).strip()
    return (text.lower() if text.lower() in ("true", "false") else text) or None

"""Datasets, requests and results as the API shows them, and as they are stored.

Stored JSON must open in later releases: add fields with defaults, and rename nothing.
"""

import json
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from asktell_service.errors import Invalid, counted
from asktell_service.readers.options import Decimal, ReadOptions, Unit
from asktell_service.schema import STORABLE, WHOLE, Model, Name, Natural, Positive

ColumnName = Annotated[str, Field(max_length=1000), STORABLE]
Values = dict[str, float | str | None]
_RESTART_BUDGET = 3 * 10**8  # rows × columns × k × restarts
_MOST_RESTARTS = 10
_UNITS = "How numbers were written: `%` (45% is 0.45), a currency sign or `duration` (seconds)."


class Column(BaseModel):
    name: str
    kind: Literal["number", "text"]
    missing: int
    low: float | None = None
    high: float | None = None
    unit: Unit | None = Field(default=None, description=_UNITS)
    left_out: str | None = Field(None, description="Why it is not clustered by default.")


class Upload(ReadOptions):
    """The query of an upload, or the other fields of its form."""

    name: Name | None = None
    file_name: Annotated[str, Field(max_length=1000), STORABLE] | None = Field(
        None, description="In place of `name`: the dataset gets a free name that is like this."
    )
    path: Annotated[str, Field(max_length=1000)] | None = Field(
        None, description="In place of a body: a Parquet or NPY file in the server's data folder."
    )


class FolderFile(BaseModel):
    """A file in the server's data folder, as it was when the dataset was made."""

    path: str
    size: int
    modified: str


class Description(BaseModel):
    format: Literal["csv", "xlsx", "json", "npy", "parquet"]
    rows: int
    header: bool
    columns: list[Column]
    id_column: str | None = Field(description="The column that seems to name the rows.")
    warnings: list[str]
    file: FolderFile | None = None
    decimal: Decimal = "point"
    perhaps_id: str | None = Field(None, description="Clustered by default, but may be an id.")


class Dataset(Description):
    name: str
    created_at: datetime


class ClusteringRequest(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "players", "k": 3}]})

    name: Name | None = None
    dataset: Name
    k: Positive | Literal["auto"] = "auto"
    columns: Annotated[list[ColumnName | Natural], Field(min_length=1)] | None = Field(
        None, description="Names, or positions from 0. Text columns are one-hot encoded."
    )
    id_column: ColumnName | None = None
    standardize: bool | None = Field(None, description="By default, if the table has a header.")
    transform: Literal["auto", "none"] = Field(
        "auto", description="Where it standardizes, auto compresses long tails and spares flags."
    )
    missing: Literal["drop", "mean", "error"] = "drop"
    method: Literal["centers", "boxes"] = "centers"
    init: Literal["kmeans++", "sample"] | list[list[float]] = Field(
        "kmeans++", description="Centres are in the units of the data."
    )
    restarts: Annotated[int, Field(ge=1, le=1000), WHOLE] | None = Field(
        None, description="By default, more for smaller tables."
    )
    max_iterations: Annotated[int, Field(ge=0, le=100_000), WHOLE] = 300
    tolerance: Annotated[float, Field(ge=0, le=1e6)] = 1e-4
    seed: Natural = 0
    order_by: ColumnName | None = Field(None, description="The column that gives time's order.")
    series_by: ColumnName | None = Field(None, description="The column that tells replays apart.")
    smooth: Annotated[float, Field(ge=0, le=10_000)] = Field(0, description="A std, in rows.")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.order_by is None and (self.smooth or self.series_by is not None):
            raise Invalid("smooth and series_by need order_by, the column that orders the rows")
        if isinstance(self.init, list) and self.k not in ("auto", len(self.init)):
            raise Invalid(f"init has {counted(len(self.init), 'centre')}, but k is {self.k}")
        if self.init == []:
            raise Invalid("init has no centres")
        return self

    @classmethod
    def stored(cls, text: str) -> Self:
        """A job that was stored without a `transform` had none."""
        return cls.model_validate({"transform": "none", **json.loads(text)})

    def starts(self, cells: int, k: int) -> int:
        """How many starts to run on so many numbers: as asked, or else as many as are cheap."""
        return self.restarts or max(1, min(_MOST_RESTARTS, _RESTART_BUDGET // (cells * k)))


class LeftOut(BaseModel):
    column: str
    reason: str


class Score(BaseModel):
    """One k that `auto` tried, on a sample of the rows."""

    k: int
    silhouette: float
    inertia: float


class Trait(BaseModel):
    column: str
    value: float
    overall: float
    deviation: float = Field(description="From the overall mean, in standard deviations.")


class Member(BaseModel):
    row: int = Field(description="Counted from 0, as in the labels.")
    id: str | None
    distance: float = Field(description="From its centre, in the space clustered.")
    values: Values | None


class Profile(BaseModel):
    cluster: int
    size: int
    share: float
    summary: str
    traits: list[Trait]
    typical: list[Member]


class Phase(BaseModel):
    """Rows that follow each other in time and share a cluster."""

    cluster: int
    first_row: int
    last_row: int
    rows: int
    series: str | None = Field(None, description="Its value of `series_by`.")
    start: float | str | None = Field(None, description="The first row's value of `order_by`.")
    end: float | str | None = Field(None, description="The last row's.")


class Result(BaseModel):
    k: int
    columns: list[str]
    centers: list[list[float]]
    sizes: list[int]
    inertia: float
    iterations: int
    rows_dropped: int
    warnings: list[str]
    left_out: list[LeftOut]
    id_column: str | None
    device: Literal["cpu", "cuda", "dask"]
    means: list[float]
    stds: list[float]
    clusters: list[Profile]
    mins: list[list[float]] | None = None
    maxs: list[list[float]] | None = None
    scores: list[Score] | None = None
    phases: list[Phase] | None = None
    units: dict[str, Unit] = Field(default={}, description=f"By column. {_UNITS}")
    compressed: list[str] = Field(default=[], description="The columns with a long tail.")
    overall: list[float] | None = Field(
        default=None, description="The centre of all rows: `means`, except where compressed."
    )
    deviations: list[list[float]] | None = Field(
        default=None, description="Of each centre from `overall`, in standard deviations."
    )


class Clustering(ClusteringRequest):
    name: Name
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    stage: str
    progress: float
    attempts: int
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    result: Result | None = Field(description="Null in lists, and until the job has succeeded.")


class Axis(BaseModel):
    label: str
    explained: float = Field(description="The share of the variance that lies along it.")


class Map(BaseModel):
    """A sample of the rows on a plane."""

    axes: list[Axis]
    x: list[float]
    y: list[float]
    labels: list[int]
    rows: list[int]
    ids: list[str | None] | None
    centers: list[list[float]]


class PredictRequest(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"kills": 3}]}]})

    rows: list[dict[str, float | str | bool | None] | list[float | str | bool | None]]


class Prediction(BaseModel):
    """A row that the job would have dropped gets the label −1 and nulls."""

    labels: list[int]
    distances: list[float | None]
    memberships: list[list[float] | None]

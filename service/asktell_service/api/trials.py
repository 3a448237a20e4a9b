"""Routes that list a session's trials and add the user's own, as JSON or as a sheet."""

from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from asktell_service.api import paging
from asktell_service.api.bodies import media_type, parse_json, read_body
from asktell_service.api.context import context
from asktell_service.api.route import new_router, replay_of, reply
from asktell_service.records import Receipt, Status
from asktell_service.schema import Model, validate
from asktell_service.sessions.commands.points import AddPoints, Point
from asktell_service.sessions.commands.session import check_uid
from asktell_service.sessions.engine import Engine
from asktell_service.sessions.replies import Added, TrialReply
from asktell_service.store.trials import Order
from asktell_service.transfer import sheets

router = new_router("trials", "/v1/sessions/{name}")

# Browsers on Windows call a .csv file an Excel one.
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_SHEET_TYPES = {"text/csv", "text/tab-separated-values", "application/vnd.ms-excel", _XLSX}
_Decimal = Annotated[
    Literal["point", "comma"] | None, Query(description="For a sheet whose 1.234 is ambiguous.")
]
_Encoding = Annotated[str | None, Query(description="Of CSV that is not Unicode or Windows-1252.")]
_Sheet = Annotated[str | None, Query(description="Of a workbook in which several hold data.")]


class Points(Model):
    trials: list[Point] = Field(examples=[[{"params": {"damage": 20}, "value": 0.4}]])


@router.get(
    "/trials",
    response_model=paging.Page[TrialReply],
    responses={200: {"content": {"text/csv": {}}}},
)
def read_trials(
    request: Request,
    name: str,
    status: Status | None = None,
    order: Annotated[
        Order, Query(description="`best` and `worst` leave out what `rank` puts last.")
    ] = "id",
    format: Annotated[Literal["json", "csv"], Query(description="CSV holds them all.")] = "json",
    limit: paging.Limit = 100,
    cursor: paging.Cursor = None,
) -> Response:
    """The session's trials."""
    engine = context(request).sessions
    with engine.read(name) as session:
        if format == "csv":
            columns = sheets.header(session.setup, session.row.metric_names.split())
            return StreamingResponse(
                _csv(engine, name, session.row.uid, columns, status, order),
                media_type="text/csv; charset=utf-8",
                headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
            )
        size = session.page_size(limit)
        found = session.page(paging.after(cursor), size + 1, status, order)
    return paging.page([(trial["id"], trial) for trial in found], size)


def _csv(
    engine: Engine, name: str, uid: str, columns: list[str], status: Status | None, order: Order
) -> Iterator[str]:
    """Each page is read in a transaction of its own, so a slow download holds nothing up."""
    yield sheets.csv_text([columns])
    after = 0
    while True:
        with engine.read(name) as session:
            check_uid(session.row, uid)
            found = session.page(after, session.page_size(1000), status, order)
            choices = sheets.spellings(session.setup)
        if not found:
            return
        yield sheets.csv_text(sheets.cells(trial, columns, choices) for trial in found)
        after = found[-1]["id"]


_POINTS_SCHEMA = Points.model_json_schema()
_POINTS_SCHEMA["properties"]["trials"]["items"] = _POINTS_SCHEMA.pop("$defs")["Point"]
_POINTS_BODY = {
    "application/json": {"schema": _POINTS_SCHEMA},
    "text/csv": {"schema": {"type": "string", "examples": ["damage,value\n20,0.4\n"]}},
    _XLSX: {"schema": {"type": "string", "format": "binary"}},
}


@router.post(
    "/trials",
    response_model=Added,
    openapi_extra={"requestBody": {"required": True, "content": _POINTS_BODY}},
)
async def add_trials(
    request: Request,
    name: str,
    decimal: _Decimal = None,
    encoding: _Encoding = None,
    sheet: _Sheet = None,
) -> Response:
    """Add points: with a result they are learned from, and without they are asked next."""
    body = await read_body(request, context(request).settings.limits)
    reading = {"decimal": decimal, "encoding": encoding, "sheet": sheet}
    return reply(await run_in_threadpool(_add, request, name, body, reading))


def _add(request: Request, name: str, body: bytes, reading: dict[str, str | None]) -> Receipt:
    engine = context(request).sessions
    with engine.read(name) as session:
        row, setup = session.row, session.setup
    if media_type(request) in _SHEET_TYPES:
        from asktell_service.readers.sheet import read_sheet  # PyArrow is slow to import

        sheet = read_sheet(body, engine.limits, **reading)
        points, warnings = sheets.read_points(sheet, setup, row.metric_names.split())
    else:
        given = validate(Points, parse_json(request, body, engine.limits))
        points, warnings = [(f"trials[{i}]", point) for i, point in enumerate(given.trials)], []
    command = AddPoints(points, row.uid, warnings)
    return engine.submit(name, command, replay_of(request, body)).result()

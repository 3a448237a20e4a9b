"""The route that shows what trials reported while they ran."""

import math
from typing import Annotated

from fastapi import Request, Response
from typing_extensions import TypedDict

from asktell_service.api import paging
from asktell_service.api.context import context
from asktell_service.api.route import new_router
from asktell_service.objectives.objective import Objective
from asktell_service.records import Status
from asktell_service.sessions.replies import about
from asktell_service.stopping.curve import Curve, width
from asktell_service.store import curves

router = new_router("trials", "/v1/sessions/{name}")

_NUMBERS_A_PAGE = 500_000


class CurveReply(TypedDict):
    trial: int
    status: Status
    steps: list[float]
    values: Annotated[list[float | None] | None, about("Null with goals or objectives.")]
    metrics: Annotated[dict[str, list[float | None]], about("Those of the goals and objectives.")]


@router.get("/curves", response_model=paging.Page[CurveReply])
def read_curves(
    request: Request, name: str, limit: paging.Limit = 100, cursor: paging.Cursor = None
) -> Response:
    """The reports of each trial that has any, the latest trial first."""
    engine = context(request).sessions
    with engine.read(name) as session:
        row, objective = session.row, session.setup.objective
        size = max(1, min(limit, _NUMBERS_A_PAGE // (engine.limits.reports * width(objective))))
        before = paging.after(cursor) or row.last_trial + 1
        found = curves.latest(session.connection, row.id, before, size + 1)
    return paging.page([(each[0], _shown(objective, *each)) for each in found], size)


def _shown(objective: Objective, trial_id: int, status: Status, reports: bytes) -> CurveReply:
    steps, numbers = Curve.from_bytes(reports, width(objective))
    columns = [[None if math.isnan(x) else x for x in column] for column in numbers.T.tolist()]
    return CurveReply(
        trial=trial_id,
        status=status,
        steps=steps.tolist(),
        values=None if objective.metrics else columns[0],
        metrics=dict(zip(objective.metrics, columns, strict=False)),
    )

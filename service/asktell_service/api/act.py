"""The route that runs a policy."""

import numpy as np
from fastapi import Request, Response
from pydantic import BaseModel, Field

from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router, reply
from asktell_service.errors import Conflict, NotFound
from asktell_service.policies.acting import Act, Weights, choose_actions, chosen_policy
from asktell_service.sessions.best import recommendation
from asktell_service.sessions.commands.session import check_uid
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.space.axes import Floats

router = new_router("work", "/v1/sessions/{name}")


class Acted(BaseModel):
    actions: dict[str, list[int] | list[list[float]]] = Field(
        description="By action, for each agent: an index for a choice, and otherwise a list.",
        examples=[{"drive": [[0.25, -1.0]], "weapon": [2]}],
    )
    seed: int = Field(description="Sent again, it gives the same noise.")


@router.post("/act", response_model=Acted)
@needs("read or work")
def act(request: Request, name: str, body: Act) -> Response:
    """Choose the actions of a batch of agents. It changes nothing."""
    engine = context(request).sessions
    with engine.read(name) as session:
        check_uid(session.row, body.uid)
        policy = chosen_policy(session.setup.space, body.policy)
        weights = Weights(policy, _values(session, body.trial)[policy.columns].copy())
    return reply(choose_actions(weights, body, engine.limits))


def _values(session: Snapshot, trial_id: int | None) -> Floats:
    if trial_id is None:
        if (recommended := recommendation(session)) is None:
            raise Conflict("trial is required until the session has a result to recommend")
        return recommended.values
    if (trial := session.trials([trial_id]).get(trial_id)) is None:
        raise NotFound(f"trial {trial_id} was never handed out by this session")
    if trial.vectors is None:
        raise Conflict(f"trial {trial_id}'s weights were dropped (ASKTELL_MAX_KEPT_VECTOR_BYTES)")
    return np.frombuffer(trial.vectors.user_values)

"""The route that runs a policy."""

from fastapi import Request, Response
from pydantic import BaseModel, Field

from asktell_service.api.context import context
from asktell_service.api.route import needs, new_router, reply
from asktell_service.sessions.act import Act, choose_actions, find_weights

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
    service = context(request).sessions
    weights = service.view(name, lambda draft: find_weights(draft, body))
    return reply(choose_actions(weights, body, service.limits))

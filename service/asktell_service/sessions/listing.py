"""A session's trials, a page at a time."""

from typing import Any

from asktell_service.errors import Invalid
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.views import trial_view
from asktell_service.store import trials
from asktell_service.store.trials import Order, Status

_NUMBERS_A_PAGE = 2_000_000


def page_size(draft: Draft, limit: int) -> int:
    """Pages of large trials are shorter."""
    return max(1, min(limit, _NUMBERS_A_PAGE // draft.setup.space.numbers))


def list_trials(
    draft: Draft, after: int, count: int, status: Status | None, order: Order
) -> list[dict[str, Any]]:
    last = draft.trials([after]).get(after) if after else None
    if after and (last is None or (order in ("best", "worst") and last[0].loss is None)):
        raise Invalid("cursor is not one that this list gave out")
    found = trials.page(
        draft.connection, draft.row.id, count, order=order, status=status, after=last and last[0]
    )
    return [trial_view(stored, draft.setup.space) for stored in found]

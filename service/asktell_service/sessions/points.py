"""The user's own points: finished ones to learn from, and others to try next."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asktell_service.errors import Invalid, naming
from asktell_service.sessions.draft import Draft
from asktell_service.sessions.outcomes import Report, judge, note_spread, record, scores
from asktell_service.sessions.status import settle
from asktell_service.store.replays import Receipt
from asktell_service.store.trials import Vectors


class Point(Report):
    """With a result it is learned from, and uses no budget; without, it is asked next."""

    params: dict[str, Any]


def add_points(draft: Draft, points: Sequence[tuple[str, Point]]) -> Receipt:
    """Each point comes with the words that name it in an error."""
    limits, setup = draft.limits, draft.setup
    if len(points) > limits.imported_trials:
        raise Invalid(
            f"trials has more than {limits.imported_trials} items (ASKTELL_MAX_IMPORTED_TRIALS)"
        )
    if len(points) * setup.space.width > limits.reply_numbers:
        raise Invalid(
            f"trials has more than {limits.reply_numbers} numbers (ASKTELL_MAX_REPLY_NUMBERS)"
        )
    queued, learned, finished = [], [], []
    for place, point in points:
        with naming(place):
            values = setup.space.parse(point.params)
            if not _has_result(draft, point):
                queued.append(values)
                continue
            vectors = Vectors(values.tobytes())
            finished.append(draft.add(vectors))
            record(draft, (finished[-1], vectors), judge(draft, point))
            learned.append(values)
    if finished:
        draft.row.imported += len(finished)
        setup.search.learn(draft.state, np.array(learned), *scores(finished))
        note_spread(draft, finished)
    if queued:
        setup.search.queue(draft.state, np.array(queued))
    settle(draft)
    return {"status": draft.row.status, "learned": len(finished), "queued": len(queued)}


def _has_result(draft: Draft, point: Point) -> bool:
    if point.value is not None or point.error or (draft.setup.definition.goals and point.metrics):
        return True
    if point.metrics or point.constraints:
        raise Invalid("value is missing beside metrics or constraints")
    return False

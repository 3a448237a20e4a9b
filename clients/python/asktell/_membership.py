"""Staying with a session that is deleted, and imported or created again under its name."""

import time
from typing import Any

from asktell._errors import ApiError
from asktell._transport import Transport, log, route

_ABSENCE_SECONDS, _POLL_SECONDS = 10.0, 0.25
# The fields that say what a worker is given and what it has to measure.
_MEANING = (
    *("space", "rules", "algorithm", "direction", "noisy", "shared_seeds"),
    *("goals", "objectives", "matches", "early_stopping"),
)


class SessionGone(ApiError):
    """The session was deleted, and none with its definition has taken its place."""


class Membership:
    """Which session of a name this worker serves."""

    def __init__(self, transport: Transport, definition: dict[str, Any]) -> None:
        self.definition = definition
        self.path = route("sessions", definition["name"])
        self.uids: set[str] = {definition["uid"]}  # every one that it has served
        self._transport = transport

    @property
    def uid(self) -> str:
        return self.definition["uid"]

    def renew(self, retry_seconds: float | None) -> None:
        """Join whichever session has the name now, waiting a little for one. Raises SessionGone."""
        found = self._find(retry_seconds)
        name = found["name"]
        if found["uid"] != self.uid:
            if changed := [key for key in _MEANING if found.get(key) != self.definition.get(key)]:
                raise SessionGone(
                    409,
                    f"session {name!r} was deleted and made again with another {changed[0]!r}; "
                    "join it anew",
                )
            log.warning("session %s was deleted and made again; going on with the new one", name)
        self.uids.add(found["uid"])
        self.definition = found

    def _find(self, retry_seconds: float | None) -> dict[str, Any]:
        deadline = time.monotonic() + min(_ABSENCE_SECONDS, self._transport.patience(retry_seconds))
        while True:
            try:
                return self._transport.call("GET", self.path, retry_seconds=retry_seconds)
            except ApiError as error:
                if error.status != 404:
                    raise
                if time.monotonic() >= deadline:
                    raise SessionGone(404, error.detail) from None
            time.sleep(_POLL_SECONDS)

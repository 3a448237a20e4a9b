"""The way in to a server."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

from asktell import _server
from asktell._clustering import ClusteringMethods
from asktell._errors import ApiError, AskTellError
from asktell._optional import optional_imports
from asktell._parameters import Policy
from asktell._session import Session
from asktell._transport import File, Transport, log, route
from asktell._trial import Best
from asktell._wire import HttpWire, Wire

DEFAULT_URL = "http://127.0.0.1:8000"
_KEPT_ON_JOINING = ("max_trials", "target")


class Client(ClusteringMethods):
    """A connection to an asktell server, which threads may share.

    `url` and `token` default to ASKTELL_URL and ASKTELL_TOKEN. `timeout` is the longest silence
    that one attempt sits through. Failed attempts are repeated for `retry_seconds`: by default 600
    once the server has answered, and 5 before that. `worker` names this process in the trial list.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        worker: str | None = None,
        timeout: float = 120.0,
        retry_seconds: float | None = None,
    ) -> None:
        wire = HttpWire(url or os.environ.get("ASKTELL_URL") or DEFAULT_URL, timeout)
        if token is None:
            token = os.environ.get("ASKTELL_TOKEN")
        self._transport = Transport(wire, token, retry_seconds)
        self._worker = worker

    @classmethod
    def _over(cls, wire: Wire, worker: str | None) -> Self:
        client = cls.__new__(cls)
        client._transport = Transport(wire)
        client._worker = worker
        return client

    def session(
        self,
        name: str | None = None,
        space: Mapping[str, Mapping[str, Any]] | None = None,
        **fields: Any,
    ) -> Session:
        """Create a session, or join the one of that name. A name alone only joins.

        `fields` are those of `POST /v1/sessions`: algorithm, direction, seed, max_trials, target,
        noisy, shared_seeds, objectives, goals, rules, workers, lease_seconds and options.
        """
        if space is not None:
            body = {"name": name, "space": space, **fields}
            session = self._create({key: value for key, value in body.items() if value is not None})
            for field in _KEPT_ON_JOINING:
                if fields.get(field) not in (
                    None,
                    kept := session._exchange.membership.definition[field],
                ):
                    advice = f"session.update({field}={fields[field]}) changes it"
                    log.warning("session %s keeps its %s (%s); %s", name, field, kept, advice)
            return session
        if name is None or fields:
            raise AskTellError("give a space to create a session, or a name alone to join one")
        definition = self._transport.call("GET", route("sessions", name))
        return self._joined(definition)

    def _create(self, body: Mapping[str, Any]) -> Session:
        definition = self._transport.call("POST", route("sessions"), body)
        return self._joined(definition, unseeded=body.get("seed") is None)

    def _joined(self, definition: dict[str, Any], *, unseeded: bool = False) -> Session:
        session = Session(self._transport, definition, self._worker, unseeded)
        session._exchange.tell_kept()
        return session

    def train(
        self,
        environment: Any,
        name: str | None = None,
        *,
        max_trials: int | None = 1000,
        hidden: int | Sequence[int] | None = None,
        scale: float | None = None,
        normalize: bool | None = None,
        noise: float = 0.0,
        max_steps: int | None = None,
        workers: int | None = None,
        processes: bool = True,
        progress: bool = True,
        **fields: Any,
    ) -> Best:
        """Train a policy on a Gymnasium environment, its id, or a function that makes one.

        A trial is one episode. The same call on other machines joins in, by `name`, which defaults
        to the id. `hidden`, `scale` and `normalize` are as for `Policy`; `workers`, `processes`
        and `progress` as for `optimize`; `fields` as for `session`.
        """
        with optional_imports():
            from asktell._gym.episodes import Episodes

        with contextlib.closing(Episodes(environment, max_steps, noise)) as episodes:
            if episodes.is_single and workers not in (None, 1):
                raise ValueError("workers cannot share an environment: give its id, or a function")
            policy = Policy(**episodes.fitting, hidden=hidden, scale=scale, normalize=normalize)
            fields = {"direction": "maximize", "noisy": True, "max_trials": max_trials, **fields}
            join = partial(self.session, name or episodes.name, {"policy": policy})
            try:
                session = join(**{"shared_seeds": True, **fields})
            except ApiError as error:
                if error.status != 409:
                    raise
                session = join(**fields)  # one that exists keeps its own way with seeds
            processes = processes and not episodes.is_single
            session.optimize(episodes, workers=workers, processes=processes, progress=progress)
        return session.best()

    def import_session(self, source: File, name: str | None = None) -> Session:
        """Create a session from a file that `Session.export` wrote, under its name or another."""
        definition = self._transport.upload(route("imports"), source, query={"name": name})
        return self._joined(definition)

    def sessions(self) -> list[dict[str, Any]]:
        """Every session's definition, status and counts."""
        return list(self._transport.items(route("sessions")))

    def close(self) -> None:
        """Close the connections, or for `asktell.local` the database."""
        self._transport.wire.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<asktell.Client of {self._transport.wire.address}>"


def local(
    database: str | os.PathLike[str] | None = None, *, worker: str | None = None, **settings: Any
) -> Client:
    """A client with the server inside this process. Needs the full `asktell` package.

    `database` is a SQLite file or a database URL; the default is that of `asktell serve`, which
    may use the same one meanwhile. `settings` are that command's `device`, `dask`, `data_folder`.
    """
    return Client._over(_server.in_process(database, **settings), worker)

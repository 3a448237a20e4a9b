"""The modules that hold routes. Importing and building them all takes longer than a command."""

import importlib

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

# What commands use most comes first. No two may have a path in common: a path that has been found
# with another method is answered 405, and the search goes no further.
_MODULES = (
    *(
        "api.sessions",
        "api.trials",
        "api.front",
        "api.exports",
        "api.insights",
        "api.curves",
        "api.act",
    ),
    *("api.datasets", "api.clusterings", "api.health", "web"),
)


class Routers:
    """Adds them to an app one by one, whenever a request finds no route."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._waiting = list(_MODULES)
        self._not_found = app.router.default
        app.router.default = self._try_next

    def add_all(self) -> None:
        while self._waiting:
            self._add_next()

    def _add_next(self) -> None:
        self._app.include_router(
            importlib.import_module(f"asktell_service.{self._waiting[0]}").router
        )
        del self._waiting[0]

    async def _try_next(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._waiting:
            return await self._not_found(scope, receive, send)
        self._add_next()
        await self._app.router(scope, receive, send)

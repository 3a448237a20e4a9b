"""Puts the routes together, and starts and stops what they need."""

import contextlib
import gc
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from asktell_service.api import openapi, work
from asktell_service.api.access import Gate
from asktell_service.api.context import Context, Jobs
from asktell_service.api.observe import Observer
from asktell_service.api.problems import answer_errors
from asktell_service.api.routers import Routers
from asktell_service.api.shared_call import SharedCall
from asktell_service.sessions import upkeep
from asktell_service.sessions.engine import Engine
from asktell_service.settings import Settings
from asktell_service.store.migrate import database_at, open_database

log = logging.getLogger("asktell.server")


def create_app(
    settings: Settings | None = None, trusted: bool = False, migrated: bool = False
) -> FastAPI:
    """`trusted` is for an app inside its only user's process: no tokens, no warming up.

    An app whose database is already `migrated` starts even while that is away.
    """
    chosen = settings or Settings()
    if chosen.model_fields_set & {"device", "dask", "data_folder"}:  # the defaults always work
        from asktell_service.clustering.service import check_setup

        check_setup(chosen)

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with _running(chosen, trusted, migrated) as app.state.context:
            app.state.database_check = SharedCall(app.state.context.database.check)
            yield

    app: FastAPI = FastAPIOffline(
        title="asktell",
        summary="Black-box optimization and clustering for games and simulations.",
        version=version("asktell"),
        lifespan=lifespan,
        docs_url=None,  # `openapi.add_docs` serves the page
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # `Observer` does these
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    openapi.add_docs(app)
    routers = Routers(app)
    if not trusted:  # a server's first requests should not wait for imports
        routers.add_all()
    answer_errors(app)
    app.add_middleware(work.Workers)
    app.add_middleware(Observer, most_requests=chosen.limits.requests)

    def schema() -> dict[str, Any]:
        if app.openapi_schema is None:
            routers.add_all()
            routes = [*work.router.routes, *app.routes]
            app.openapi_schema = get_openapi(
                title=app.title, summary=app.summary, version=app.version, routes=routes
            )
            openapi.complete(app.openapi_schema)
        return app.openapi_schema or {}

    app.openapi = schema  # type: ignore[method-assign]
    return app


@contextlib.contextmanager
def _running(settings: Settings, trusted: bool, migrated: bool) -> Iterator[Context]:
    limits, ready, stop = settings.limits, threading.Event(), threading.Event()
    with contextlib.ExitStack() as stack:
        opener = database_at if migrated else open_database
        database = opener(settings.database, settings.database_timeout)
        stack.callback(database.close)
        service = stack.enter_context(contextlib.closing(Engine(database, limits)))
        jobs = Jobs(database, settings)
        stack.callback(jobs.stop)

        def in_background(task: Callable[[], None]) -> None:
            thread = threading.Thread(target=task, name="asktell-upkeep", daemon=True)
            thread.start()
            stack.callback(thread.join)

        def warm_up() -> None:
            upkeep.warm_up(limits, stop)
            gc.freeze()  # or each full collection walks the libraries' objects, while requests wait
            ready.set()
            log.info("Ready")

        if trusted:
            ready.set()
        else:
            # Requests that each start BLAS's own threads slow one another many times over.
            stack.enter_context(threadpool_limits(1, user_api="blas"))
            in_background(warm_up)
            jobs.runner().wake()  # a trusted app takes none until its user asks about one
        in_background(lambda: upkeep.sweep_until(database, limits, stop))
        stack.callback(stop.set)
        yield Context(settings, database, Gate(settings, database, trusted), service, ready, jobs)

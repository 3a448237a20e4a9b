"""A blocking call to the database that many requests may need at the same moment."""

import asyncio
from collections.abc import Callable

import anyio

from asktell_service.store.outages import outage


class SharedCall:
    """Callers share the run that is under way, and its error.

    It has a thread apart from the handlers', all of which may be waiting for a stuck database.
    """

    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call
        self._thread = anyio.CapacityLimiter(1)
        self._run: asyncio.Task[Exception | None] | None = None

    async def within(self, seconds: float) -> None:
        if self._run is None or self._run.done():
            self._run = asyncio.create_task(self._attempt())
        run = self._run
        await asyncio.wait([run], timeout=seconds)
        if not run.done():
            raise outage(f"no answer within {seconds:g} s")
        if error := run.result():
            raise error

    async def _attempt(self) -> Exception | None:
        """The error is returned, since every caller may have left by then."""
        try:
            await anyio.to_thread.run_sync(self._call, limiter=self._thread)
        except Exception as error:
            return error
        return None

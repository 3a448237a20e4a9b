"""Receiving a file that may be larger than memory."""

import contextlib
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from typing import IO

from anyio import to_thread
from fastapi import Request

from asktell_service.api.context import context
from asktell_service.errors import TooLarge


@contextlib.asynccontextmanager
async def spooled(request: Request) -> AsyncIterator[IO[bytes]]:
    """The body as a file, nameless on disk so that a crash leaves nothing."""
    with tempfile.SpooledTemporaryFile(2**20) as file:
        async for chunk in within_limit(request):
            await to_thread.run_sync(file.write, chunk)
        yield file


async def within_limit(request: Request) -> AsyncGenerator[bytes, None]:
    limit, size = context(request).settings.limits.dataset_bytes, 0
    too_large = TooLarge(f"the file is over {limit} bytes (ASKTELL_MAX_DATASET_BYTES)")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk

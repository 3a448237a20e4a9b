"""Serves the dashboard's files. They hold no data, so they need no token."""

import base64
import gzip
import hashlib
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from asktell_service.errors import NotFound, quote

STATIC = Path(__file__).parent / "static"
# Not from `mimetypes`: on Windows it trusts a registry that often calls scripts plain text.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

router = APIRouter(include_in_schema=False)


class _File(NamedTuple):
    content: bytes
    compressed: bytes
    etag: str


@router.get("/")
@router.head("/")  # for uptime monitors
def index(request: Request) -> Response:
    return static(request, "index.html")


@router.get("/static/{name:path}")
def static(request: Request, name: str) -> Response:
    path = _paths().get(name)
    if path is None:
        raise NotFound(f"the dashboard has no file {quote(name)}")
    file = _load(path)
    headers = {
        "Cache-Control": "no-cache",
        "Content-Security-Policy": _content_security_policy(),
        "ETag": file.etag,
        "Referrer-Policy": "same-origin",
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
    }
    if request.headers.get("if-none-match") == file.etag:
        return Response(status_code=304, headers=headers)
    content = file.content
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = file.compressed, "gzip"
    return Response(content, headers=headers, media_type=MEDIA_TYPES[path.suffix])


@cache
def _paths() -> dict[str, Path]:
    """Every file that may be served, so that no name from a request reaches the file system."""
    paths = {
        path.relative_to(STATIC).as_posix(): path
        for path in STATIC.rglob("*")
        if path.suffix in MEDIA_TYPES
    }
    plotly = find_spec("plotly")  # Only its script is needed, and importing it is slow.
    if plotly and plotly.origin:
        paths["plotly.min.js"] = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
    return paths


@cache
def _load(path: Path) -> _File:
    content = path.read_bytes()
    etag = f'W/"{hashlib.sha256(content).hexdigest()[:32]}"'
    return _File(content, gzip.compress(content, compresslevel=4), etag)


@cache
def _content_security_policy() -> str:
    """Nothing inline and nothing from elsewhere, except the style elements that Plotly adds."""
    script = _paths()["plotly.min.js"].read_bytes()
    # It fills empty ones rule by rule, and has one ready-made for its maps.
    styles = [b"", *re.findall(rb"textContent=`(\.maplibregl[^`]*)`", script)]
    hashes = " ".join(
        f"'sha256-{base64.b64encode(hashlib.sha256(style).digest()).decode()}'" for style in styles
    )
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' {hashes}; connect-src 'self'; "
        "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

"""Who is calling, and what they may do."""

import time
from typing import Literal

from fastapi import Request

from asktell_service.api.bodies import header
from asktell_service.api.shared_call import SharedCall
from asktell_service.errors import Forbidden, Unauthorized, quote
from asktell_service.settings import Settings, is_loopback
from asktell_service.store import tokens
from asktell_service.store.database import Database
from asktell_service.store.tokens import Token

# The least that a route asks for. A worker's token also needs the session to be one of its own.
Need = Literal["nothing", "read", "read or work", "work", "admin"]

_ROLES = {
    "read": {"admin", "read"},
    "read or work": {"admin", "read", "worker"},
    "work": {"admin", "worker"},
    "admin": {"admin"},
}
_LOCAL_USER = Token("local", "", "admin")
_FORWARDING_HEADERS = {
    *(b"forwarded", b"via", b"x-real-ip"),
    *(b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto"),
}


class Gate:
    def __init__(self, settings: Settings, database: Database, trusted: bool) -> None:
        self._keyring = tokens.Keyring(database)
        self._trusted = trusted
        self._on_loopback = is_loopback(settings.host)
        self._configured: list[Token] = []
        if settings.token:
            digest = tokens.digest(settings.token.get_secret_value().strip())
            self._configured.append(Token("ASKTELL_TOKEN", digest, "admin"))
        self._tokens: dict[str, Token] = {}
        self._stale_at = 0.0
        self._refresh = SharedCall(self._read_tokens)
        self._timeout = database.timeout

    async def admit(self, request: Request, need: Need) -> Token:
        if self._trusted or need == "nothing":
            return _LOCAL_USER
        asked_at = time.monotonic()
        while asked_at > self._stale_at:
            await self._refresh.within(self._timeout)
        if self._on_loopback and not self._tokens:
            _require_direct_local_request(request)
            return _LOCAL_USER
        caller = self._identify(request)
        if caller.role not in _ROLES[need]:
            raise Forbidden(f"a {caller.role} token may not use this route")
        if "name" in request.path_params:
            require_session(caller, request.path_params["name"])
        return caller

    def _identify(self, request: Request) -> Token:
        scheme, _, secret = (header(request, b"authorization") or "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise Unauthorized("this server needs the header Authorization: Bearer TOKEN")
        caller = self._tokens.get(tokens.digest(secret.strip()))
        if caller is None or caller.role == "revoked":
            raise Unauthorized("the token in the Authorization header is unknown or revoked")
        return caller

    def _read_tokens(self) -> None:
        started = time.monotonic()
        known = self._keyring.every(revoked_too=True) + self._configured
        self._tokens = {token.digest: token for token in known}
        self._stale_at = started + tokens.CACHE_SECONDS


def require_session(caller: Token, name: str | None) -> None:
    if caller.role == "worker" and name not in caller.sessions:
        raise Forbidden(f"this worker token is not for the session {quote(name)}")


def _require_direct_local_request(request: Request) -> None:
    """With no token, neither a web page nor a proxy on this host may reach in from outside."""
    advice = "; create a token with `asktell token create` to allow that"
    for name, _ in request.scope["headers"]:
        if name in _FORWARDING_HEADERS:
            raise Forbidden(f"the header {name.decode()} shows a forwarded request{advice}")
    if request.scope["http_version"] == "1.0":  # all that gives away nginx's bare proxy_pass
        raise Forbidden(f"the request is in HTTP/1.0, as a proxy's are{advice}")
    host = header(request, b"host") or ""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        raise Forbidden(f"the header Host is {quote(host)}, not this machine{advice}")
    origin = header(request, b"origin")
    if origin is not None and origin.lower() != f"http://{host.lower()}":
        raise Forbidden(f"the header Origin is {quote(origin)}, another site{advice}")

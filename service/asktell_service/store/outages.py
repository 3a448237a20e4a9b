"""What a caller is told, and what is logged, when the database cannot serve it."""

import logging

from asktell_service.errors import Unavailable

log = logging.getLogger("asktell.store")


def outage(error: BaseException | str) -> Unavailable:
    """Log the cause, which may name hosts and files, and give the refusal, which does not."""
    cause = getattr(error, "orig", None) or error
    log.warning("The database failed: %s", str(cause).partition("\n")[0])
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if code in ("SQLITE_FULL", "53100"):
        return Unavailable("the database's disk is full; send the request again once it has space")
    if code.startswith("SQLITE_IOERR"):
        return Unavailable("the database's disk is full or failing; send the request again later")
    return Unavailable("the database is unreachable or busy; send the request again shortly")

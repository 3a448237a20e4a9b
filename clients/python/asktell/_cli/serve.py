"""`asktell serve`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from asktell import _server


def _option(name: str, metavar: str, purpose: str, default: str = "") -> Any:
    """The server's settings read the variables and hold the defaults; this only names them."""
    extra = f"env: ASKTELL_{name}" + (f"; default: {default}" if default else "")
    flag = "--" + name.lower().replace("_", "-")
    return typer.Option(flag, metavar=metavar, help=f"{purpose} [{extra}]")


def serve(
    host: Annotated[str | None, _option("HOST", "ADDRESS", "Listen here.", "127.0.0.1")] = None,
    port: Annotated[int | None, _option("PORT", "N", "0 picks a free port.", "8000")] = None,
    database: Annotated[
        str | None, _option("DATABASE", "FILE|URL", "SQLite or PostgreSQL.", "sqlite:///asktell.db")
    ] = None,
    workers: Annotated[int | None, _option("WORKERS", "N", "Server processes.", "1")] = None,
    dask: Annotated[
        str | None, _option("DASK", "ADDRESS", "A Dask scheduler to cluster on.")
    ] = None,
    data_folder: Annotated[
        Path | None, _option("DATA_FOLDER", "FOLDER", "Where Dask's workers may read datasets.")
    ] = None,
    device: Annotated[
        str | None, _option("DEVICE", "auto|cpu|cuda", "Where clustering runs.", "auto")
    ] = None,
) -> None:
    """Run the server and its dashboard."""
    _server.serve(
        host=host,
        port=port,
        database=database,
        workers=workers,
        dask=dask,
        data_folder=data_folder,
        device=device,
    )

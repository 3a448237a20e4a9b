"""`asktell cluster`: the kinds of rows in a file."""

import contextlib
import csv
import json
import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from asktell import _server
from asktell._cli.connection import UrlOption, connect
from asktell._cli.output import cell, note, show, table
from asktell._client import Client
from asktell._clustering import Clustering
from asktell._errors import ApiError, AskTellError
from asktell._terminal import plain

if TYPE_CHECKING:
    from rich.table import Table

_SHOWN_CLUSTERS = 12
_SHOWN_COLUMNS = 40
_SHOWN_PHASES = 20
_OPTION = re.compile(
    r"[Tt]he option (columns|id_column|delimiter|decimal|header|encoding|text|na)\b"
)


def cluster(
    file: Annotated[str, typer.Argument(help="CSV, JSON rows, NPY or Parquet; - for stdin.")],
    k: Annotated[str, typer.Option("-k", "--k", help="How many clusters, or auto.")] = "auto",
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="By default, the numeric ones.")
    ] = None,
    id_column: Annotated[str | None, typer.Option(help="The column that names the rows.")] = None,
    labels: Annotated[Path | None, typer.Option(help="Write ids and clusters to this CSV.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all as JSON.")] = False,
    standardize: Annotated[bool | None, typer.Option(help="By default, given a header.")] = None,
    missing: Literal["drop", "mean", "error"] = "drop",
    method: Literal["centers", "boxes"] = "centers",
    seed: int = 0,
    order_by: Annotated[str | None, typer.Option(help="The column of time.")] = None,
    series_by: Annotated[str | None, typer.Option(help="The column of the replay.")] = None,
    smooth: Annotated[float, typer.Option(help="Smooth over about this many rows.")] = 0,
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    header: Annotated[int | None, typer.Option(help="The header's line; 0 for none.")] = None,
    encoding: str | None = None,
    text: Annotated[list[str] | None, typer.Option(help="A column to read as text.")] = None,
    na: Annotated[list[str] | None, typer.Option(help="A word for a missing value.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, typer.Option()] = None,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A scheduler.")] = None,
    url: UrlOption = None,
    database: Annotated[
        str | None, typer.Option(metavar="FILE|URL", help="Keep the job in this database.")
    ] = None,
) -> None:
    """Find the kinds of rows in a table. Needs no running server."""
    if k != "auto" and not k.isdecimal():
        raise AskTellError(f"-k must be a whole number or auto, not {k!r}")
    if labels and labels.exists() and os.path.exists(file) and labels.samefile(file):
        raise AskTellError("--labels would overwrite the file that is clustered")
    if labels and not labels.parent.is_dir():
        raise AskTellError(f"--labels: there is no folder {labels.parent}")
    with _client(url, database, device=device, dask=dask) as client:
        found = client.cluster(
            sys.stdin.buffer if file == "-" else file,
            k if k == "auto" else int(k),
            progress=True,
            columns=columns and [name for row in csv.reader(columns) for name in row],
            id_column=id_column,
            standardize=standardize,
            missing=missing,
            method=method,
            seed=seed,
            order_by=order_by,
            series_by=series_by,
            smooth=smooth,
            delimiter=delimiter,
            decimal=decimal,
            header=header,
            encoding=encoding,
            text=text,
            na=na,
        )
        if labels:
            found.save_labels(labels)
        if as_json:
            print(json.dumps({**found.result, "labels": found.labels}))
        else:
            _report(found, order_by, series_by)


@contextlib.contextmanager
def _client(url: str | None, database: str | None, **given: str | None) -> Iterator[Client]:
    """With no server and no database named, the job leaves nothing behind."""
    settings: dict[str, Any] = {name: value for name, value in given.items() if value}
    remote = not database and (url or os.environ.get("ASKTELL_URL") or not _server.is_installed())
    if remote and settings:
        raise AskTellError(
            f"--{next(iter(settings))} is the server's to choose, as it runs the job"
        )
    with tempfile.TemporaryDirectory(prefix="asktell-") as folder:
        if not remote:
            database = database or os.path.join(folder, "cluster.db")
        with connect(url, database, create=True, **settings) as client:
            try:
                yield client
            except ApiError as error:
                raise AskTellError(_with_flags(error.detail)) from error


def _with_flags(message: str) -> str:
    """The server speaks of options, which here are flags."""
    return _OPTION.sub(lambda found: "--" + found[1].replace("_", "-"), message)


def _report(found: Clustering, order_by: str | None, series_by: str | None) -> None:
    result, rows = found.result, sum(found.sizes)
    show(
        f"{rows:,} row{'s' * (rows > 1)} in {found.k} cluster{'s' * (found.k > 1)} "
        f"(inertia {found.inertia:.6g}, on {result['device']})\n"
    )
    kinds = table("cluster", "rows", "share", "what sets it apart", "typical rows")
    for each in result["clusters"]:
        typical = [cell(row["id"] or f"#{row['row']}") for row in each["typical"][:3]]
        counts = str(each["cluster"]), f"{each['size']:,}", f"{each['share']:.0%}"
        kinds.add_row(*counts, plain(each["summary"]), ", ".join(typical))
    show(kinds)
    show()
    show(_centers(found))
    if found.k > _SHOWN_CLUSTERS or len(found.columns) > _SHOWN_COLUMNS:
        show("--json prints the centres in full.")
    if result["scores"]:
        scores = ", ".join(f"{s['k']}: {s['silhouette']:.2f}" for s in result["scores"])
        show(f"\nSilhouette by k (higher is better): {scores}")
    if order_by:
        show()
        show(_phases(result, order_by, series_by))
        if len(result["phases"]) > _SHOWN_PHASES:
            show("--json prints the later phases.")
    for warning in found.warnings:
        note(_with_flags(warning))


def _phases(result: dict[str, Any], order_by: str, series_by: str | None) -> "Table":
    def moment(value: float | str) -> str:
        if isinstance(value, str):
            return cell(value)
        return _clock(value, 3) if result["units"].get(order_by) == "duration" else f"{value:.15g}"

    series = [cell(series_by)] if series_by else []
    shown = table("phase", *series, cell(order_by), "cluster", "rows")
    for i, phase in enumerate(result["phases"][:_SHOWN_PHASES], 1):
        series = [cell(phase["series"])] if series_by else []
        span = f"{moment(phase['start'])} to {moment(phase['end'])}"
        shown.add_row(str(i), *series, span, str(phase["cluster"]), f"{phase['rows']:,}")
    return shown


def _centers(found: Clustering) -> "Table":
    centers = found.centers[:_SHOWN_CLUSTERS]
    shown = table("centre", *map(str, range(len(centers))), "all rows")
    for column in shown.columns[1:]:
        column.justify = "right"
    for i, name in enumerate(found.columns[:_SHOWN_COLUMNS]):
        values = [*(center[i] for center in centers), found.result["means"][i]]
        std, unit = found.result["stds"][i], found.result["units"].get(name)
        shown.add_row(cell(name), *(_number(value, std, unit) for value in values))
    return shown


def _number(value: float, std: float, unit: str | None) -> str:
    """To a hundredth of the column's spread, so that centres far from zero still differ."""
    if unit == "%":
        return _number(100 * value, 100 * std, None) + "%"
    digits = max(0, 2 - math.floor(math.log10(std))) if 1e-6 < std < 1e12 else None
    if unit == "duration":
        return _clock(value, 3 if digits is None else digits)
    if digits is None or abs(value) >= 1e15:
        text = f"{value:.6g}"
    else:  # four digits are not grouped, since they may be a year
        text = f"{value:z{',' * (abs(value) >= 10_000)}.{digits}f}"
    return re.sub("^-?", lambda sign: sign[0] + plain(unit or ""), text)


def _clock(seconds: float, digits: int) -> str:
    minutes, rest = divmod(round(abs(seconds), digits), 60)
    hours, minutes = divmod(int(minutes), 60)
    fraction = f"{rest % 1:.{digits}f}"[1:].rstrip("0").rstrip(".")
    return f"{'-' * (seconds < 0)}{hours}:{minutes:02}:{int(rest):02}{fraction}"

"""`asktell cluster`: the kinds of rows in a file."""

import contextlib
import csv
import json
import math
import os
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
from asktell._errors import AskTellError
from asktell._terminal import plain

if TYPE_CHECKING:
    from rich.table import Table

_SHOWN_CLUSTERS = 12
_SHOWN_COLUMNS = 40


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
            _report(found)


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
            yield client


def _report(found: Clustering) -> None:
    result = found.result
    show(
        f"{sum(found.sizes):,} rows in {found.k} cluster{'s' * (found.k > 1)} "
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
    if result["phases"]:
        order = ", ".join(f"{p['cluster']} ({p['rows']:,} rows)" for p in result["phases"][:20])
        show(f"\nPhases: {order}{', ...' * (len(result['phases']) > 20)}")
    for warning in found.warnings:
        note(warning)


def _centers(found: Clustering) -> "Table":
    centers = found.centers[:_SHOWN_CLUSTERS]
    shown = table("centre", *map(str, range(len(centers))), "all rows")
    for column in shown.columns[1:]:
        column.justify = "right"
    for i, name in enumerate(found.columns[:_SHOWN_COLUMNS]):
        values = [*(center[i] for center in centers), found.result["means"][i]]
        shown.add_row(cell(name), *(_number(value, found.result["stds"][i]) for value in values))
    return shown


def _number(value: float, std: float) -> str:
    """To a hundredth of the column's spread, so that centres far from zero still differ."""
    if not (1e-6 < std < 1e12 and abs(value) < 1e15):
        return f"{value:.6g}"
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(std)))}f}"

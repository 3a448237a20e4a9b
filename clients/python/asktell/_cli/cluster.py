"""`asktell cluster`: the kinds of rows in a file."""

import contextlib
import csv
import json
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal, Protocol

import typer

from asktell import _server
from asktell._cli.connection import UrlOption, connect, uncollected
from asktell._cli.destination import replacing
from asktell._cli.output import cell, note, show, table
from asktell._errors import ApiError, AskTellError
from asktell._terminal import plain, progress_bar

if TYPE_CHECKING:
    from rich.table import Table

_SHOWN_CLUSTERS = 12
_SHOWN_COLUMNS = 40
_SHOWN_PHASES = 20
_OPTION = re.compile(
    r"[Tt]he option (columns|id_column|delimiter|decimal|header|encoding|sheet|text|na|transform)\b"
)


def cluster(
    file: Annotated[str, typer.Argument(help="CSV, XLSX, JSON, NPY or Parquet; - for stdin.")],
    k: Annotated[str, typer.Option("-k", "--k", help="How many clusters, or auto.")] = "auto",
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="By default, the numeric ones.")
    ] = None,
    id_column: Annotated[str | None, typer.Option(help="The column that names the rows.")] = None,
    labels: Annotated[Path | None, typer.Option(help="Write ids and clusters to this CSV.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all as JSON.")] = False,
    standardize: Annotated[bool | None, typer.Option(help="By default, given a header.")] = None,
    transform: Annotated[
        Literal["auto", "none"], typer.Option(help="Auto compresses long tails, and spares flags.")
    ] = "auto",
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
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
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
    fields = {
        "k": k if k == "auto" else int(k),
        "columns": columns and [name for row in csv.reader(columns) for name in row],
        "id_column": id_column,
        "standardize": standardize,
        "transform": transform,
        "missing": missing,
        "method": method,
        "seed": seed,
        "order_by": order_by,
        "series_by": series_by,
        "smooth": smooth,
        "delimiter": delimiter,
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
        "text": text,
        "na": na,
    }
    with contextlib.ExitStack() as stack:
        saved = labels and stack.enter_context(replacing(labels, inputs=[file], database=database))
        source = sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb"))
        job = _job(source, _given(fields), url, database, _given({"device": device, "dask": dask}))
        try:
            found = stack.enter_context(job)
        except AskTellError as error:
            detail = error.detail if isinstance(error, ApiError) else str(error)
            raise AskTellError(_with_flags(detail)) from error
        if saved:
            found.save_labels(saved)
        everything = json.dumps({**found.result, "labels": found.labels}) if as_json else None
    if everything:
        print(everything)
    else:
        _report(found.result, order_by, series_by)


class _Found(Protocol):
    result: dict[str, Any]

    @property
    def labels(self) -> list[int]: ...

    def save_labels(self, destination: IO[bytes]) -> None: ...


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@contextlib.contextmanager
def _job(
    file: IO[bytes],
    fields: dict[str, Any],
    url: str | None,
    database: str | None,
    settings: dict[str, Any],
) -> Iterator[_Found]:
    """With no server and no database named, the job runs here and leaves nothing behind."""
    remote = not database and (url or os.environ.get("ASKTELL_URL") or not _server.is_installed())
    if remote and settings:
        raise AskTellError(
            f"--{next(iter(settings))} is the server's to choose, as it runs the job"
        )
    if remote or database:
        with connect(url, database, create=True, **settings) as client:
            yield client.cluster(file, progress=True, **fields)
        return
    with uncollected(), progress_bar() as bar:
        task = bar.add_task("reading", total=None)
        found = _server.cluster_file(
            file,
            fields,
            lambda stage, done: bar.update(task, description=stage, total=1, completed=done),
            **settings,
        )
    yield found


def _with_flags(message: str) -> str:
    """The server speaks of options, which here are flags."""
    return _OPTION.sub(lambda found: "--" + found[1].replace("_", "-"), message)


def _report(result: dict[str, Any], order_by: str | None, series_by: str | None) -> None:
    rows, k = sum(result["sizes"]), result["k"]
    show(
        f"{rows:,} row{'s' * (rows > 1)} in {k} cluster{'s' * (k > 1)} "
        f"(inertia {result['inertia']:.6g}, on {result['device']})\n"
    )
    kinds = table("cluster", "rows", "share", "what sets it apart", "typical rows")
    for each in result["clusters"]:
        typical = [cell(row["id"] or f"#{row['row']}") for row in each["typical"][:3]]
        counts = str(each["cluster"]), f"{each['size']:,}", f"{each['share']:.0%}"
        kinds.add_row(*counts, plain(each["summary"]), ", ".join(typical))
    show(kinds)
    show()
    show(_centers(result))
    if k > _SHOWN_CLUSTERS or len(result["columns"]) > _SHOWN_COLUMNS:
        show("--json prints the centres in full.")
    if result["scores"]:
        scores = ", ".join(f"{s['k']}: {s['silhouette']:.2f}" for s in result["scores"])
        show(f"\nSilhouette by k (higher is better): {scores}")
    if order_by:
        show()
        show(_phases(result, order_by, series_by))
        if len(result["phases"]) > _SHOWN_PHASES:
            show("--json prints the later phases.")
    for warning in result["warnings"]:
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


def _centers(result: dict[str, Any]) -> "Table":
    centers, overall = result["centers"][:_SHOWN_CLUSTERS], result.get("overall") or result["means"]
    shown = table("centre", *map(str, range(len(centers))), "all rows")
    for column in shown.columns[1:]:
        column.justify = "right"
    for i, name in enumerate(result["columns"][:_SHOWN_COLUMNS]):
        values = [*(center[i] for center in centers), overall[i]]
        std, unit = result["stds"][i], result["units"].get(name)
        if name in result.get("compressed", ()):  # its small centres differ by far less
            std = min(std, abs(overall[i]) or std)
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

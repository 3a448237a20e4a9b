"""Checking a request against its dataset, and choosing the columns to cluster."""

from typing import NamedTuple

from asktell_service.clustering.shapes import ClusteringRequest, Column, Description, LeftOut
from asktell_service.errors import Invalid, counted, quote, suggest
from asktell_service.limits import Limits
from asktell_service.readers.names import clean_name, names_an_id

LARGEST_VALUE = 1e100  # its square, summed over any table, is still a float


class Selection(NamedTuple):
    columns: list[Column]
    left_out: list[LeftOut]
    id_column: str | None
    order_by: Column | None
    series_by: Column | None
    standardize: bool
    warnings: list[str]


def select(request: ClusteringRequest, dataset: Description, limits: Limits) -> Selection:
    """Raises `Invalid` for whatever can be told without reading the rows."""
    roles = {
        role: find_column(dataset, name, role)
        for role in ("id_column", "order_by", "series_by")
        if (name := getattr(request, role)) is not None
    }
    reasons = {column.name: column.left_out for column in dataset.columns}
    reasons |= {column.name: f"it is the {role}" for role, column in roles.items()}
    if request.columns is None:
        columns, warnings = _defaults(dataset, reasons, list(roles.values()))
    else:
        columns, warnings = _named(dataset, request.columns), []
    used = {column.name for column in columns}
    if dataset.perhaps_id in used and not reasons[dataset.perhaps_id]:
        name = quote(dataset.perhaps_id)
        warnings.append(f"Clustered {name}; if it is an id, give it to the option id_column.")
    left_out = [
        LeftOut(column=name, reason=reason or "it is not among the columns asked for")
        for name, reason in reasons.items()
        if name not in used
    ]
    order_by = roles.get("order_by")
    _check_values(request, [*columns, order_by] if order_by else columns)
    _check_k(request, dataset, limits)
    id_column = roles["id_column"].name if "id_column" in roles else dataset.id_column
    standardize = dataset.header if request.standardize is None else request.standardize
    series_by = roles.get("series_by")
    return Selection(columns, left_out, id_column, order_by, series_by, standardize, warnings)


def find_column(dataset: Description, wanted: str | int, field: str) -> Column:
    """By position, by name, or else by the only name that differs in letter case alone."""
    if isinstance(wanted, int):
        if wanted >= len(dataset.columns):
            columns = counted(len(dataset.columns), "column")
            raise Invalid(f"{field}: position {wanted} is past the {columns}")
        return dataset.columns[wanted]
    name = clean_name(wanted)
    for column in dataset.columns:
        if column.name == name:
            return column
    alike = [column for column in dataset.columns if column.name.lower() == name.lower()]
    if len(alike) == 1:
        return alike[0]
    known = (column.name for column in dataset.columns)
    raise Invalid(f"{field}: the dataset has no column {quote(wanted)}{suggest(name, known)}")


def _defaults(
    dataset: Description, reasons: dict[str, str | None], with_roles: list[Column]
) -> tuple[list[Column], list[str]]:
    if fit := [column for column in dataset.columns if reasons[column.name] is None]:
        return fit, []
    doubtful = [
        column
        for column in dataset.columns
        if column.low is not None and column not in with_roles and not names_an_id(column.name)
    ]
    if not doubtful:
        raise Invalid(
            "the dataset has no numeric column to cluster; text columns and ids are used only if "
            "they are named in the option columns"
        )
    return doubtful, [
        f"Used {quote(c.name)} for want of others, though {c.left_out}." for c in doubtful
    ]


def _named(dataset: Description, wanted: list[str | int]) -> list[Column]:
    columns: dict[str, Column] = {}
    for each in wanted:
        column = find_column(dataset, each, "columns")
        if column.name in columns:
            raise Invalid(f"columns: {quote(column.name)} is named twice")
        columns[column.name] = column
    for column in columns.values():
        if column.missing == dataset.rows:
            raise Invalid(f"columns: {quote(column.name)} is empty")
    return list(columns.values())


def _check_values(request: ClusteringRequest, columns: list[Column]) -> None:
    for column in columns:
        if column.missing and request.missing == "error":
            raise Invalid(
                f"column {quote(column.name)} has missing values ({column.missing:,}), and "
                "missing is 'error'"
            )
        if max(abs(column.low or 0), abs(column.high or 0)) > LARGEST_VALUE:
            raise Invalid(f"column {quote(column.name)} has values beyond ±{LARGEST_VALUE:g}")


def _check_k(request: ClusteringRequest, dataset: Description, limits: Limits) -> None:
    k = len(request.init) if isinstance(request.init, list) else request.k
    if k != "auto" and k > limits.k:
        raise Invalid(f"k is {k:,}, and the limit is {limits.k:,}")
    if k != "auto" and k > dataset.rows:
        raise Invalid(f"k is {k:,}, more than the dataset's rows ({dataset.rows:,})")


def check_init(request: ClusteringRequest, features: list[str]) -> None:
    for i, center in enumerate(request.init if isinstance(request.init, list) else []):
        if len(center) != len(features):
            raise Invalid(
                f"init[{i}] has {counted(len(center), 'value')}, for the "
                f"{counted(len(features), 'column')} {quote(', '.join(features), 200)}"
            )
        if max(map(abs, center)) > LARGEST_VALUE:
            raise Invalid(f"init[{i}] has values beyond ±{LARGEST_VALUE:g}")

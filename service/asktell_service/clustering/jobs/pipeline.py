"""One job from its dataset to its result. The same request and rows give the same result."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa

from asktell_service.clustering.datasets.survey import ID
from asktell_service.clustering.features.mapping import Features
from asktell_service.clustering.features.prepare import prepare
from asktell_service.clustering.features.selection import Selection, check_init, select
from asktell_service.clustering.fitting.extremes import describe_extremes
from asktell_service.clustering.fitting.fit import Fitted, Fitting
from asktell_service.clustering.fitting.series import Timeline
from asktell_service.clustering.progress import Progress
from asktell_service.clustering.results.labelling import Labelling
from asktell_service.clustering.results.predict import Predictor
from asktell_service.clustering.results.profiles import profiles
from asktell_service.clustering.shapes import ClusteringRequest, Description, Map, Result
from asktell_service.clustering.source import Source
from asktell_service.readers.options import Unit
from asktell_service.settings import Settings


class Outcome(NamedTuple):
    """Named as the columns that they are stored in."""

    result: Result
    model: Predictor
    map: Map


def run_job(
    settings: Settings,
    request: ClusteringRequest,
    dataset: Description,
    source: Source,
    progress: Progress,
    store_labels: Callable[[pa.RecordBatch], None],
) -> Outcome:
    progress.rows = dataset.rows
    selection = select(request, dataset, settings.limits)
    prepared = prepare(
        progress.over("measuring", source.batches()), dataset.rows, selection, request
    )
    features = prepared.features
    check_init(request, features.names)

    timeline = Timeline(selection.order_by, selection.series_by) if selection.order_by else None
    fitted = Fitting(settings, request, source, prepared, timeline, progress).run()

    labelling = Labelling(features, fitted, selection.id_column, request.seed)
    for chunk in labelling.over(progress.over("describing", source.batches())):
        store_labels(chunk)

    units = {column.name: column.unit for column in dataset.columns if column.unit}
    result = _result(features, fitted, labelling, selection, units)
    result.warnings[:0] = [*dataset.warnings, *_choices(request, selection), *prepared.warnings]
    result.warnings += [describe_extremes(result.clusters[i]) for i in fitted.extreme_clusters]
    if timeline:
        result.phases, count = timeline.phases(fitted.found.labels)
        if count > len(result.phases):
            result.warnings.append(
                f"Listed the first {len(result.phases):,} of {count:,} phases; a larger smooth "
                "gives fewer."
            )
    predictor = Predictor(
        features=features,
        centers=fitted.found.centers.tolist(),
        method=request.method,
        missing=request.missing,
        variance=result.inertia / (prepared.rows * len(features.names)),
        dataset_columns=[column.name for column in dataset.columns],
        decimal=dataset.decimal,
        units=result.units,
    )
    return Outcome(result, predictor, labelling.draw())


def _result(
    features: Features,
    fitted: Fitted,
    labelling: Labelling,
    selection: Selection,
    units: dict[str, Unit],
) -> Result:
    found, sizes, typical = fitted.found, fitted.sizes, labelling.typical.members()
    centers = features.to_user_units(found.centers)
    deviations = features.deviations(found.centers)
    return Result(
        k=len(sizes),
        columns=features.names,
        centers=centers,
        sizes=sizes,
        inertia=labelling.inertia,
        iterations=found.iterations,
        rows_dropped=labelling.rows - labelling.kept,
        warnings=fitted.warnings,
        left_out=selection.left_out,
        id_column=selection.id_column,
        device=fitted.device,
        means=features.means,
        stds=features.stds,
        clusters=profiles(centers, deviations, sizes, features, typical, units),
        mins=None if found.mins is None else features.to_user_units(found.mins),
        maxs=None if found.maxs is None else features.to_user_units(found.maxs),
        scores=fitted.scores,
        units=units,
        compressed=[features.names[i] for i in features.knees],
        overall=features.overall,
        deviations=deviations.round(2).tolist(),
    )


def _choices(request: ClusteringRequest, selection: Selection) -> list[str]:
    """What was decided for the user, who would not otherwise expect it."""
    if request.columns is not None:
        return selection.warnings
    by_reason: dict[str, list[str]] = {}
    for each in selection.left_out:
        by_reason.setdefault(each.reason, []).append(repr(each.column))
    return selection.warnings + [
        f"Left out {', '.join(names[:20])}{' and others' * (len(names) > 20)}: "
        f"{reason.replace('it ', 'each ', 1) if len(names) > 1 else reason}."
        + " The option columns can name any column to cluster."
        * (reason == ID)
        for reason, names in by_reason.items()
    ]

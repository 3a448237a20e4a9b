"""Everything that the dashboard draws from one sample of a session's results."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from asktell_service.insights import fits
from asktell_service.insights.advice import Advice, advise
from asktell_service.insights.findings import Findings, findings
from asktell_service.insights.model_advice import model_advice
from asktell_service.insights.sample import Sample, read_sample
from asktell_service.insights.survey import Survey, survey
from asktell_service.insights.workers import Worker, workers
from asktell_service.optimizers.ranges import Ranges
from asktell_service.sessions.best import recommendation
from asktell_service.sessions.snapshot import Snapshot


class SampledSeries(BaseModel):
    """A parameter, or one element of a small array or curve. Constants are left out."""

    name: str
    parameter: str
    low: float | None
    high: float | None
    log: bool
    choices: list[Any] | None = Field(description="If not null, `values` are indices into these.")
    values: list[float | None] = Field(description="Null where the parameter is absent.")


class SampledResults(BaseModel):
    """At most 600 results: the first, the latest and some between. The lists run in step."""

    trials: list[int]
    results: list[int] = Field(description="The order in which they came, counted from 1.")
    values: list[float | None] = Field(description="Null for a failed trial.")
    feasible: list[bool]
    series: list[SampledSeries]
    whole: bool = Field(description="The series cover everything that varies.")


class Importance(BaseModel):
    shares: dict[str, float] = Field(description="By parameter, largest first; they add up to 1.")
    explained: float = Field(description="The share of the values' variation that they explain.")


class Insights(BaseModel):
    advice: list[Advice]
    importance: Importance | None = Field(description="Null until the results support a ranking.")
    findings: Findings | None = Field(
        description="Null while results are too few, and for a space too large to model."
    )
    workers: list[Worker]
    sample: SampledResults


def insights(session: Snapshot) -> Insights:
    sample, fleet = read_sample(session), workers(session).workers
    surveyed = _survey(session, sample)
    found = surveyed and findings(surveyed)
    return Insights(
        advice=[*advise(session, sample, surveyed, fleet), *model_advice(session, surveyed, found)],
        findings=found,
        importance=None if session.setup.definition.matches == "self" else _importance(sample),
        workers=fleet,
        sample=_sampled(sample),
    )


def _survey(session: Snapshot, sample: Sample) -> Survey | None:
    """A sample of a few hundred results would miss the effects that thousands of games show."""
    if session.setup.definition.matches or (chosen := recommendation(session)) is None:
        return None
    objective = session.setup.objective
    goals = objective.metrics[: len(objective.ranges)]
    ranges = Ranges.of(objective.ranges, session.state)
    return survey(session.setup.space, sample, goals, ranges, chosen.values)


def _importance(sample: Sample) -> Importance | None:
    if (found := fits.importance(sample)) is None:
        return None
    shares, explained = found
    return Importance(shares=dict(sorted(shares.items(), key=lambda x: -x[1])), explained=explained)


def _sampled(sample: Sample) -> SampledResults:
    shown = np.where(sample.present, sample.values, np.array(None)).T.tolist()
    return SampledResults(
        trials=[result.id for result in sample.results],
        results=[result.sequence for result in sample.results],
        values=[result.value for result in sample.results],
        feasible=sample.feasible.tolist(),
        whole=sample.whole,
        series=[
            SampledSeries(**series._asdict(), values=values)
            for series, values in zip(sample.series, shown, strict=True)
        ],
    )

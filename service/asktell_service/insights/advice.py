"""What an experienced user would point out about a session, in plain words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from asktell_service.causes import cause, kind
from asktell_service.errors import counted, quote
from asktell_service.insights import fits
from asktell_service.insights.findings import looks_noisy
from asktell_service.insights.sample import Sample, Series
from asktell_service.insights.survey import Survey
from asktell_service.insights.workers import Worker
from asktell_service.optimizers.protocol import Floats
from asktell_service.sessions.snapshot import Snapshot
from asktell_service.store import insights

_RECENT = 100
_MANY_FAILURES = 0.2
_FEWEST_RESULTS = 30
_NEAR_A_BOUND = 0.02  # of the range
_SETTLED_SPREAD = 1e-3
_NAMES_LISTED = 4
_ERRORS_LISTED = 3


class Advice(BaseModel):
    kind: Literal[
        "failures",
        "silent_workers",
        "noise",
        "at_bound",
        "converged",
        "improving",
        "conflict",
        "too_noisy",
        "no_effect",
    ]
    level: Literal["warning", "info"] = "warning"
    text: str = Field(examples=["The best trials press against a limit: damage at its high…"])


def advise(
    session: Snapshot, sample: Sample, survey: Survey | None, workers: list[Worker]
) -> list[Advice]:
    general = [
        *_failures(session, sample.latest(_RECENT)),
        *_silent_workers(session, workers),
        *_noise(session, sample, survey),
    ]
    # The rest is about the trials of the best value.
    if session.setup.objective.count > 1 or session.setup.definition.matches:
        return general
    return [
        *general,
        *_at_bounds(sample),
        *_convergence(session, sample),
    ]


def _failures(session: Snapshot, recent: Sample) -> Iterator[Advice]:
    failed = [result.id for result in recent.results if result.value is None]
    count = len(recent.results)
    if failed and session.row.stopped:  # stopped trials lie between the results
        count = session.row.last_trial + 1 - min(result.id for result in recent.results)
    if len(failed) < max(3, _MANY_FAILURES * count):
        return
    text = f"{len(failed)} of the last {count} trials failed."
    by_kind = defaultdict(list)
    for line in map(cause, insights.errors(session.connection, session.row.id, failed)):
        by_kind[kind(line)].append(line)
    commonest = sorted(by_kind.values(), key=len, reverse=True)[:_ERRORS_LISTED]
    if quoted := [f"{quote(min(same), 160)} ({counted(len(same), 'time')})" for same in commonest]:
        text += f" The commonest error is {', then '.join(quoted)}."
    yield Advice(kind="failures", text=f"{text} Fix the cause, or narrow the ranges to avoid it.")


def _silent_workers(session: Snapshot, workers: list[Worker]) -> Iterator[Advice]:
    names = [quote(each.name or "no name") for each in workers if each.state == "silent"]
    if names and session.row.status != "finished":
        yield Advice(
            kind="silent_workers",
            text=f"Gone silent in the middle of a trial: {listed(names)}. Check for a crash or a "
            "hang. The search carries on, and a result that comes late is still kept.",
        )


def _noise(session: Snapshot, sample: Sample, survey: Survey | None) -> Iterator[Advice]:
    if session.setup.definition.noisy:
        return
    if fits.repeats_differ(sample):
        finding = "The same parameters gave different values, so the best trial may just be lucky."
    elif session.setup.objective.count == 1 and (
        fits.scatter_is_unexplained(sample) or (survey and looks_noisy(survey))
    ):
        finding = (
            "The values look noisy, or very rugged: near the best ones, the parameters no longer "
            "explain them, so the best trial may just be lucky."
        )
    else:
        return
    remedy = "If your game rolls dice, fork this session and mark the fork as noisy."
    yield Advice(kind="noise", text=f"{finding} {remedy}")


def _at_bounds(sample: Sample) -> Iterator[Advice]:
    usable = sample.where(sample.feasible)
    if len(usable.results) < _FEWEST_RESULTS:
        return
    values = np.where(usable.present, usable.values, np.nan)
    leaders = values[np.argsort(usable.losses)[: max(5, len(usable.results) // 20)]]
    pressed = [
        f"{series.name} at its {end} of {getattr(series, end):.15g}"
        for series, values in zip(sample.series, leaders.T, strict=True)
        if (end := _pressed_end(series, values))
    ]
    if pressed:
        yield Advice(
            kind="at_bound",
            text=f"The best trials press against a limit: {listed(pressed)}. Better values may "
            "lie beyond; if your game allows them, fork with a wider range.",
        )


def _pressed_end(series: Series, values: Floats) -> str | None:
    if series.choices:
        return None
    scale = np.log if series.log else np.asarray
    ends = {
        end: getattr(series, end) for end in ("low", "high") if getattr(series, end) is not None
    }
    # With one end open, closeness is judged against the size of the other.
    scaled = scale(list(ends.values()))
    span = np.ptp(scaled) if len(ends) == 2 else max([1.0, *np.abs(scaled)]) / 10
    for end, bound in ends.items():
        if np.mean(np.abs(scale(values) - scale(bound)) <= _NEAR_A_BOUND * span) >= 0.8:
            return end
    return None


def _convergence(session: Snapshot, sample: Sample) -> Iterator[Advice]:
    row = session.row
    if row.best_value is None or len(sample.results) < _FEWEST_RESULTS:
        return
    spreads = [result.spread for result in sample.results if result.spread is not None]
    bests = [(each.sequence, each.best_value) for each in sample.results]
    found = min((n for n, best in bests if best == row.best_value), default=row.results)
    if row.finish_reason == "converged" or min(spreads, default=1) < _SETTLED_SPREAD:
        text = "The search has converged: it narrowed to a thousandth of its first spread or less."
        if row.finish_reason == "converged":
            text = "The search has converged: it could not improve any further."
        elif row.status == "running":
            text += " More trials will only polish this answer or look for another valley."
        yield Advice(kind="converged", level="info", text=text)
    elif row.finish_reason == "max_trials" and found > 0.9 * row.results:
        yield Advice(
            kind="improving",
            level="info",
            text="The budget ran out while the value was still improving. Add trials to go on.",
        )


def listed(items: list[str]) -> str:
    more = len(items) - _NAMES_LISTED
    return ", ".join(items[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")

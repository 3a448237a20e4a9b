"""Advice that rests on the survey's model."""

from collections.abc import Iterator

from asktell_service.insights.advice import Advice, listed
from asktell_service.insights.findings import Findings, trials_needed, unmoved
from asktell_service.insights.survey import Survey
from asktell_service.sessions.snapshot import Snapshot

_FEWEST_FOR_NOISE = 30  # results


def model_advice(
    session: Snapshot, survey: Survey | None, found: Findings | None
) -> Iterator[Advice]:
    if survey and found:
        yield from map(_conflict, found.conflicts)
        if not _has_proved_a_gain(session):
            yield from _no_effect(survey)
        yield from _too_noisy(session, survey)


def _has_proved_a_gain(session: Snapshot) -> bool:
    """Re-runs can show an effect that is lost in the noise of the survey's sample."""
    definition, reruns = session.setup.definition, session.setup.search.reruns
    return bool(
        reruns and not definition.goals and reruns.recommend(session.state).verdict == "better"
    )


def _conflict(goals: list[str]) -> Advice:
    text = f"These goals conflict: {listed(goals)}. No values near the recommendation meet them "
    text += "together. Widen one of them, or tune another parameter too."
    if len(goals) == 1:
        text = f"No values near the recommendation meet the goal for {goals[0]}, even on its own. "
        text += "Widen it or the parameters' ranges, or tune another parameter too."
    return Advice(kind="conflict", text=text)


def _no_effect(survey: Survey) -> Iterator[Advice]:
    """A goal that is met needs no parameter to move it."""
    outputs, names, ranges = unmoved(survey), list(survey.metrics), survey.ranges
    subjects = ["the value"] * len(outputs)
    if ranges.low.size:
        misses = ranges.misses(survey.outputs[:, : ranges.low.size].mean(axis=0))
        subjects = [names[i] for i in outputs if misses[i] or len(outputs) == misses.size]
    if subjects:
        yield Advice(
            kind="no_effect",
            text=f"In {len(survey.inputs)} results, no parameter has shown an effect on "
            f"{listed(subjects)}. Check that the game reads the parameters. If it does, the "
            "effects are lost in the noise: play more games in each trial, or widen the ranges.",
        )


def _too_noisy(session: Snapshot, survey: Survey) -> Iterator[Advice]:
    budget = session.row.max_trials
    if not (budget and session.setup.definition.noisy and len(survey.inputs) >= _FEWEST_FOR_NOISE):
        return
    needed = trials_needed(survey)
    if names := [
        name for name, count in zip(survey.metrics, needed, strict=False) if count > budget
    ]:
        yield Advice(
            kind="too_noisy",
            text=f"The noise is too large for {budget} trials: telling whether the goal is met "
            f"takes about {float(f'{needed.max():.2g}'):,.0f} or more for {listed(names)}. "
            "Add trials, play more games in each, or widen the range.",
        )

"""Choose between a measured candidate and the measured start, and keep the outcome."""

import functools
from typing import Literal, NamedTuple

import numpy as np

from asktell_service.objectives.estimates import Estimate, Tally, estimate
from asktell_service.optimizers.scores import Floats
from asktell_service.optimizers.state import State, part
from asktell_service.search.reruns.schedule import ALPHA

Verdict = Literal["better", "unclear", "start_kept"]

NO_GAIN = Estimate(0.0, 0.0, 0.0)
ONE_ERROR = 0.317  # the chance to miss of an interval that reaches one standard error each way


class Measured(NamedTuple):
    """What the runs of one point show. Too few complete ones leave the estimates out."""

    loss: Estimate | None
    metrics: tuple[Estimate, ...]  # one for each goal
    samples: int
    is_sound: bool = True  # most of them were complete and feasible

    @classmethod
    def of_rows(cls, rows: Floats, samples: int, is_sound: bool = True) -> "Measured":
        estimates = [Estimate._make(row) for row in rows.tolist()]
        return cls(estimates[0] if estimates else None, tuple(estimates[1:]), samples, is_sound)

    def rows(self) -> Floats:
        return np.array([self.loss, *self.metrics] if self.loss else []).reshape(-1, 3)


class Recommendation(NamedTuple):
    values: Floats
    measured: Measured | None = None  # by re-runs of these very values
    start: Measured | None = None
    gain: Estimate | None = None
    verdict: Verdict | None = None  # None with no start

    @property
    def loss(self) -> float | None:
        return self.measured.loss.mean if self.measured and self.measured.loss else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.measured.loss[1:] if self.measured and self.measured.loss else None

    @property
    def samples(self) -> int | None:
        return self.measured.samples if self.measured and self.measured.loss else None


@part("finalists.winner")
class Winner(NamedTuple):
    """The stored form of the latest round's `Recommendation`."""

    values: Floats
    samples: Floats  # the losses themselves, in sessions from before there were `estimates`
    told: int  # when it was frozen
    estimates: Floats | None = None
    count: int = 0  # type: ignore[assignment]
    start_estimates: Floats | None = None
    start_count: int = 0
    start_is_sound: bool = True
    gain: Floats | None = None
    verdict: Verdict | None = None
    is_final: bool = True  # its round will not be lengthened to confirm a target

    @classmethod
    def of(cls, chosen: Recommendation, told: int, is_final: bool) -> "Winner":
        values, measured, start, gain, verdict = chosen
        assert measured is not None
        winner = cls(values, np.empty(0), told, measured.rows(), measured.samples)
        if start:
            winner = winner._replace(
                start_estimates=start.rows(),
                start_count=start.samples,
                start_is_sound=start.is_sound,
            )
        stored_gain = None if gain is None else np.array(gain)
        return winner._replace(gain=stored_gain, verdict=verdict, is_final=is_final)

    def recommendation(self) -> Recommendation:
        if self.estimates is None:
            tally = functools.reduce(Tally.merged, map(Tally.of, self.samples.tolist()), Tally())
            loss = estimate(tally, self.samples, ALPHA) if len(self.samples) > 1 else None
            return Recommendation(self.values, Measured(loss, (), len(self.samples)))
        start = None
        if self.start_estimates is not None:
            start = Measured.of_rows(self.start_estimates, self.start_count, self.start_is_sound)
        gain = None if self.gain is None else Estimate._make(self.gain.tolist())
        measured = Measured.of_rows(self.estimates, self.count)
        return Recommendation(self.values, measured, start, gain, self.verdict)


@part("reruns.gains")
class _Gains(NamedTuple):
    rows: Floats  # a round's number, the results when it began, and its candidate's gain


def judge(
    candidate: Measured, start: Measured, gain: Estimate | None, rough: Estimate, evidence: float
) -> Verdict:
    """Where `gain` proves nothing, move if the re-runs and the search's `evidence` favour it.

    `rough` is the same gain with an interval of `ONE_ERROR`.
    """
    if candidate.is_sound != start.is_sound:
        return "better" if candidate.is_sound else "start_kept"
    if gain is None:
        return "unclear"
    if gain.low > 0 or gain.high < 0:
        return "better" if gain.low > 0 else "start_kept"
    error = rough.mean - rough.low if rough.mean > 0 else rough.high - rough.mean
    return "unclear" if rough.mean + evidence * error > 0 else "start_kept"


def note_gain(state: State, round_number: int, results: int, gain: Estimate) -> None:
    rows = state.get(_Gains).rows if state.has(_Gains) else np.empty((0, 5))
    state.put(_Gains(np.vstack([rows[rows[:, 0] < round_number], [round_number, results, *gain]])))


def gains(state: State) -> list[tuple[int, Estimate]]:
    """For each round, the results when it began and its candidate's gain over the start."""
    rows = state.get(_Gains).rows.tolist() if state.has(_Gains) else []
    return [(int(results), Estimate._make(gain)) for _, results, *gain in rows]

"""Wins, draws and losses. A trial's value is its score, and gains and targets are in Elo."""

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import orjson

from asktell_service.errors import Invalid
from asktell_service.objectives.estimates import Estimate, Tally, padded_estimate
from asktell_service.objectives.objective import COUNTS, Measurement, Objective
from asktell_service.optimizers.scores import Floats, Scores
from asktell_service.records import Trial

_MOST_GAMES = 10**9  # of one kind, in one trial
_SUREST = 0.999  # a score of 1 has no Elo; this one has 1,200


class Matches(Objective):
    """The counts are kept as the trial's metrics, and may be told as such."""

    metrics = COUNTS

    def __init__(self, kind: Literal["self", "fixed"]) -> None:
        super().__init__(maximize=True)
        self.matches = kind
        if kind == "self":  # re-runs are played against the start
            self.loss_of_start = Estimate(-0.5, -0.5, -0.5)

    def completed(self, measured: Measurement) -> Measurement:
        metrics = dict(measured.metrics or {})
        for name, count in measured.counts().items():
            if metrics.setdefault(name, count) != count:
                raise Invalid(f"{name} differs from metrics.{name}")
        if measured.error or not metrics.keys() & {*COUNTS}:
            return measured
        others = {name.lower(): name for name in metrics if name not in COUNTS}
        for name in (each for each in COUNTS if each not in metrics):
            if near := difflib.get_close_matches(name, others, n=1, cutoff=0.75):
                raise Invalid(f"{name} is missing; is the metric {others[near[0]]} meant for it?")
        counts = {name: _whole(name, metrics.get(name, 0)) for name in COUNTS}
        if not any(counts.values()):
            raise Invalid("wins, draws and losses are all 0; skip a trial that played no game")
        return measured.model_copy(update={"metrics": metrics | counts})

    def check(self, measured: Measurement) -> None:
        has_failed = measured.error or (
            "value" in measured.model_fields_set and measured.value is None
        )
        if measured.value is not None and not measured.error:
            raise Invalid("value is not taken by a session with matches; send wins, draws, losses")
        if not has_failed and "wins" not in (measured.metrics or ()):
            raise Invalid("wins, draws and losses are missing")

    def value(self, told: float | None, metrics: Mapping[str, float]) -> float | None:
        counts = [metrics[name] for name in COUNTS]
        is_sound = min(counts) >= 0 and sum(counts) > 0  # a fork's parent took them as any metric
        return (counts[0] + counts[1] / 2) / sum(counts) if is_sound else None

    def scores(self, results: Sequence[Trial]) -> Scores:
        return super().scores(results)._replace(weights=np.array(list(map(_games, results))))

    def estimates(self, tallies: Sequence[Tally], seen: Floats, alpha: float) -> list[Estimate]:
        """The variance is that between trials, which holds however their games are paired."""
        mean, low, high = padded_estimate(tallies[0], (-1.0, 0.0), alpha)
        return [Estimate(mean, max(low, -1.0), min(high, 0.0))]

    def gain(self, start: Estimate, chosen: Estimate) -> Estimate:
        return _in_elo(-chosen).minus(_in_elo(-start))

    def shortfall(self, target: float, loss: Estimate, gain: Estimate | None) -> Estimate | None:
        return Estimate(target, target, target).minus(gain) if gain else None


def _whole(name: str, count: float | None) -> int:
    if count is None or not (0 <= count <= _MOST_GAMES and count == int(count)):
        shown = "null" if count is None else f"{count:g}"
        raise Invalid(f"{name} must be a whole number from 0 to {_MOST_GAMES:,}, not {shown}")
    return int(count)


def _games(trial: Trial) -> float:
    if trial.status != "complete":
        return 1.0
    metrics = orjson.loads(trial.metrics or "{}")
    return float(sum(metrics[name] for name in COUNTS))


def _in_elo(scores: Estimate) -> Estimate:
    inside = (min(max(score, 1 - _SUREST), _SUREST) for score in scores)
    return Estimate._make(400 * math.log10(score / (1 - score)) for score in inside)

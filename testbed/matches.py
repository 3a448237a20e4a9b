"""Tune a simulated engine from its games, in process."""

import heapq
from typing import NamedTuple

import numpy as np

from asktell_service.optimizers.protocol import Budget, Pending
from asktell_service.optimizers.scores import Scores
from asktell_service.search import Recommendation, Trials
from testbed.engines import expected_score, play
from testbed.searches import Driver
from testbed.seeds import generator


class Tuned(NamedTuple):
    gain: float  # the recommendation's true Elo over the start
    chosen: Recommendation
    games: int
    driver: Driver

    def is_covered(self):
        """Whether the reported interval holds the true gain, in the session's own unit."""
        truth = (
            self.gain if self.driver.setup.definition.matches else expected_score(self.gain) - 0.5
        )
        return bool(
            self.chosen.gain
            and self.chosen.gain.low <= truth + 1e-9 <= self.chosen.gain.high + 2e-9
        )


def tune(engine, matches, games, *, seed=0, each=2, workers=8, algorithm="auto", **fields):
    """`each` games a trial, against the start unless `matches` is "self". With None, the score is
    the value of a plain noisy session.

    Trials take between one and four units of time, and those that end within one are told together.
    """
    fields |= {"matches": matches} if matches else {"noisy": True, "direction": "maximize"}
    driver, rng = Driver(engine.space, algorithm, seed=seed, **fields), generator(seed)
    search, state, target = driver.search, driver.state, fields.get("target")
    limit, used, asked, now, running = games // each, 0, 0, 0, []
    nothing = np.empty((0, driver.space.size))
    while used < limit and not (target is not None and search.reruns.has_reached(state, target)):
        count, budget = min(workers - len(running), limit - asked), Budget(used, limit, target)
        for offer in search.ask(state, asked, count, Pending(len(running), nothing), budget):
            heapq.heappush(running, (now + rng.uniform(1, 4), asked, offer))
            asked += 1
        now, done = running[0][0] + 1, []
        while running and running[0][0] <= now:
            done.append(heapq.heappop(running)[2])
        search.tell(
            state, *_played(engine, done, each, matches, rng), Pending(len(running), nothing)
        )
        used += len(done)
    chosen = search.recommend(state)
    return Tuned(float(engine.elo(chosen.values)[0]), chosen, used * each, driver)


def _played(engine, offers, games, matches, rng):
    sources, values, points, tags, _, _, opponents = zip(*offers, strict=True)
    against = np.array(opponents) if matches == "self" else None
    trials = Trials(sources, np.array(values), np.array(points), np.array(tags), against)
    lead = engine.elo(trials.values) - (0 if against is None else engine.elo(against))
    losses, empty = play(lead, games, rng) @ [[-1], [-0.5], [0]] / games, np.empty((len(lead), 0))
    weights = np.full(len(lead), float(games)) if matches else None
    return trials, Scores(losses, np.zeros(len(lead)), empty, empty, weights=weights)

"""The swarm: which particles are out, its best point, and when it starts again."""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels.search import derive_state
from asktell_service.optimizers.averaging import Averaging
from asktell_service.optimizers.elite import summarize
from asktell_service.optimizers.protocol import (
    Batch,
    Belief,
    Budget,
    Domain,
    Floats,
    Integers,
    Pending,
    Problem,
    Progress,
    Results,
)
from asktell_service.optimizers.pso.flight import UNRANKED, Flight, Particle, Rank
from asktell_service.optimizers.pso.options import Options, settle
from asktell_service.optimizers.scores import Scores, best_first, tiers
from asktell_service.optimizers.state import State, part

# The leader's particle feels no pull. It searches around itself, within this share of the swarm's
# spread, and speeds up after a gain, so that a swarm on a long slope spreads out along it.
_PROBE, _BOOST = 0.2, 3.0
# Under noise a best is partly luck, and would hold the swarm for ever. So every few moves a
# particle returns to its best and measures it again.
_REVISIT_EVERY = 4
_CONVERGED = 1e-9
_LEAST_ADOPTED_SPREAD = 0.01
# Each trial asked lowers the remembered size of the fleet by this much.
_FORGETTING = 0.25


@part("pso.home")
class _Home(NamedTuple):
    """Where particles are born until the swarm has made a round."""

    centre: Floats
    spread: Floats


@part("pso.leader")
class _Leader(NamedTuple):
    point: Floats
    violation: float = math.inf
    loss: float = math.inf
    particle: int = -1


@part("pso.roster")
class _Roster(NamedTuple):
    members: Integers
    idle: Integers  # members that are not out, next to be asked first
    spread: float  # a running mean of the particles' distance from the leader
    fleet: float = 0.0
    born: int = 0
    rounds: float = 0.0  # results, in swarms' worth; its whole part is the generation
    began: float = 0.0  # `rounds` at the latest start
    improved: float = 0.0  # and at the leader's latest gain
    restarts: int = 0
    restart_reason: str | None = None


class Pso:
    """A trial's tag holds its particle and how often that had moved."""

    def __init__(self, options: Options, domain: Domain, problem: Problem) -> None:
        settings = settle(options, domain)
        self._population = settings.population
        self._flight = Flight(settings, domain, problem.noisy)
        self._domain = domain
        self._problem = problem
        self._averaging = Averaging(domain, problem)
        self._patience = 20 + 2 * math.sqrt(domain.size)  # rounds without a gain

    def start(self, state: State) -> None:
        nobody = np.empty(0, np.int64)
        state.put(_Roster(nobody, nobody, 1.0))
        self.adopt(state, Belief(self._domain.start, np.ones(self._domain.size)))

    def ask(self, state: State, count: int, pending: Pending, budget: Budget) -> Batch:
        roster = state.get(_Roster)
        missing = min(count, self._population - len(roster.members))
        newborn = roster.born + np.arange(max(0, missing, count - len(roster.idle)))
        for number in newborn.tolist():
            state.put(self._born(state, roster, self._seed(number, 0)), number)
        line = np.concatenate([newborn, roster.idle])
        state.put(
            roster._replace(
                members=np.concatenate([roster.members, newborn]),
                idle=line[count:],
                fleet=max(pending.count + count, roster.fleet - _FORGETTING * count),
                born=roster.born + len(newborn),
            )
        )
        asked = {number: state.get(Particle, number) for number in line[:count].tolist()}
        generation = _generation(roster)
        tags = [(roster.restarts, generation, i, each.moves) for i, each in asked.items()]
        groups = np.full(count, generation if self._problem.shared_seeds else -1)
        return Batch(np.array([each.position for each in asked.values()]), np.array(tags), groups)

    def tell(self, state: State, results: Results, pending: Pending) -> None:
        self._averaging.note(state, results)
        ranks, numbers = _ranks(results.scores), results.tags[:, 2].tolist()
        told = 0
        for point, number, rank in zip(results.points, numbers, ranks, strict=True):
            if state.has(Particle, number):
                self._remember(state, number, point, rank)
                told += 1
        roster = state.get(_Roster)
        size = max(len(roster.members), self._population)
        state.put(roster._replace(rounds=roster.rounds + told / size))
        self.release(state, results.tags)
        if reason := self._reason_to_restart(state.get(_Roster)):
            self._restart(state, reason)

    def release(self, state: State, tags: Integers) -> None:
        """Move the particles on. One that has moved since is out with a later trial, and stays."""
        roster, leader = state.get(_Roster), state.get(_Leader)
        surplus = len(roster.members) - max(self._population, math.ceil(roster.fleet))
        retired: list[int] = []
        freed, spread = [], roster.spread
        for number, moves in tags[:, 2:].tolist():
            if not state.has(Particle, number) or state.get(Particle, number).moves != moves:
                continue
            if len(retired) < surplus and number != leader.particle:
                state.drop(Particle, number)
                retired.append(number)
                continue
            particle = self._moved(state, number, roster, leader)
            state.put(particle, number)
            freed.append(number)
            gap = self._flight.distance(particle.position, leader.point)
            spread += (gap - spread) / len(roster.members)
        members = np.setdiff1d(roster.members, retired) if retired else roster.members
        idle = np.concatenate([roster.idle, np.array(freed, np.int64)])
        state.put(roster._replace(members=members, idle=idle, spread=spread))

    def learn(self, state: State, points: Floats, scores: Scores) -> None:
        best = best_first(scores.loss, scores.violations)[0]
        self._offer(state, points[best], _ranks(scores)[best], -1)

    def belief(self, state: State) -> Belief:
        roster = state.get(_Roster)
        particles = [state.get(Particle, number) for number in roster.members.tolist()]
        ranked = sorted((each for each in particles if each.rank < UNRANKED), key=lambda p: p.rank)
        if not ranked:
            return Belief(*state.get(_Home))
        better_half = np.array([each.best for each in ranked[: max(1, len(ranked) // 2)]])
        prior = np.full(self._domain.size, min(roster.spread, 1))
        return summarize(better_half, self._domain.categories, prior)

    def adopt(self, state: State, belief: Belief) -> None:
        self._averaging.forget(state)
        roster = state.get(_Roster)
        for number in roster.members.tolist():
            state.drop(Particle, number)
        spread = np.maximum(belief.spread, _LEAST_ADOPTED_SPREAD)
        state.put(_Home(belief.centre, spread))
        state.put(_Leader(belief.centre))
        nobody, now = roster.members[:0], roster.rounds
        state.put(
            roster._replace(
                members=nobody, idle=nobody, spread=float(spread.mean()), began=now, improved=now
            )
        )

    def wanted(self, state: State, out: int) -> int:
        return max(1, self._population - out)

    def recommend(self, state: State) -> Floats:
        return self._averaging.steadied(state, self.belief(state).centre)

    def progress(self, state: State) -> Progress:
        roster = state.get(_Roster)
        size = max(len(roster.members), self._population)
        return Progress(
            _generation(roster), size, roster.spread, roster.restarts, roster.restart_reason
        )

    def state_bytes(self, fleet: int) -> int:
        return 8 * self._domain.size * 3 * (max(self._population, fleet) + 1)

    def _seed(self, particle: int, moves: int) -> int:
        return derive_state(self._problem.seed, particle, moves)

    def _born(self, state: State, roster: _Roster, seed: int) -> Particle:
        """A particle that joins late starts among the others."""
        centre, spread = state.get(_Home)
        if roster.rounds - roster.began >= 1:
            centre = state.get(_Leader).point
            spread = np.where(self._domain.categories > 0, 0.5, roster.spread)
        return self._flight.born(centre, spread, seed)

    def _moved(self, state: State, number: int, roster: _Roster, leader: _Leader) -> Particle:
        particle = state.get(Particle, number)
        seed = self._seed(number, particle.moves + 1)
        if (leader.violation, leader.loss) == UNRANKED:  # only failures so far: look further out
            centre, spread = state.get(_Home)
            wider = spread * min(1 + roster.rounds - roster.began, 10)
            return self._flight.born(centre, wider, seed)._replace(moves=particle.moves + 1)
        leads = number == leader.particle
        if self._problem.noisy and (particle.moves + 1) % (2 if leads else _REVISIT_EVERY) == 0:
            return particle._replace(position=particle.best, moves=particle.moves + 1)
        if leads and not particle.visits and np.array_equal(particle.position, leader.point):
            particle = particle._replace(velocity=_BOOST * particle.velocity)
        return self._flight.moved(particle, leader.point, leads * _PROBE * roster.spread, seed)

    def _remember(self, state: State, number: int, point: Floats, rank: Rank) -> None:
        particle = state.get(Particle, number)
        if (
            self._problem.noisy
            and particle.rank < UNRANKED
            and np.array_equal(point, particle.best)
        ):
            state.put(particle.revisited(rank), number)
            self._elect(state)
        elif rank < particle.rank:
            better = particle._replace(best=point.copy(), violation=rank[0], loss=rank[1], visits=0)
            state.put(better, number)
            self._offer(state, point, rank, number)

    @staticmethod
    def _elect(state: State) -> None:
        members = state.get(_Roster).members.tolist()
        number = min(members, key=lambda each: state.get(Particle, each).rank)
        particle = state.get(Particle, number)
        state.put(_Leader(particle.best, *particle.rank, number))

    @staticmethod
    def _offer(state: State, point: Floats, rank: Rank, particle: int) -> None:
        leader, roster = state.get(_Leader), state.get(_Roster)
        if rank < (leader.violation, leader.loss):
            state.put(_Leader(point.copy(), *rank, particle))
            state.put(roster._replace(improved=roster.rounds))

    def _reason_to_restart(self, roster: _Roster) -> str | None:
        if self._problem.noisy:  # a lucky leader looks like a stall
            return None
        if roster.spread < _CONVERGED and roster.rounds - roster.improved > 2:
            return "converged"
        return "stalled" if roster.rounds - roster.improved > self._patience else None

    def _restart(self, state: State, reason: str) -> None:
        restarts = state.get(_Roster).restarts + 1
        centre = self._domain.scatter(derive_state(self._problem.seed, restarts), 1)[0]
        self.adopt(state, Belief(centre, np.ones(self._domain.size)))
        state.put(state.get(_Roster)._replace(restarts=restarts, restart_reason=reason))


def _generation(roster: _Roster) -> int:
    return int(roster.rounds + 1e-6)  # the sum of a swarm's shares may fall just short of 1


def _ranks(scores: Scores) -> list[Rank]:
    losses = scores.loss
    return list(zip(tiers(losses, scores.violations).tolist(), losses.tolist(), strict=True))

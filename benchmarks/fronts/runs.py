"""Run a search on a problem, and measure the front of all its trials."""

import heapq
from pathlib import Path

import moocore
import numpy as np

from benchmarks.fronts.problems import PROBLEMS, Problem
from testbed.searches import Driver, Outcome

_REFERENCE, _LONG_RUN = 1.1, 10_000


def ours(problem: Problem, trials: int, seed: int, workers: int = 1) -> np.ndarray:
    """With no option set. Workers take log-normal times, so results come out of order."""
    ends = enumerate(zip(problem.low, problem.high, strict=True))
    space = {
        f"x{i:02}": {"type": "int" if i in problem.integers else "float", "low": low, "high": high}
        for i, (low, high) in ends
    }
    names = [f"f{i}" for i in range(problem.objectives)]
    objectives = dict.fromkeys(names, "minimize")
    driver = Driver(space, "auto", seed=seed, limit=trials, objectives=objectives)
    rng, running, rows, now = np.random.default_rng(seed), [], [], 0.0
    while len(rows) < trials:
        while len(running) < min(workers, trials - len(rows)):
            heapq.heappush(running, (now + rng.lognormal(), *driver.ask()))
        now, trial = heapq.heappop(running)
        rows.append(problem(list(trial.params.values())))
        losses, constraints = np.split(rows[-1], [problem.objectives])
        metrics = dict(zip(names, losses.tolist(), strict=True))
        driver.tell([trial], [Outcome(metrics=metrics, constraints=constraints.tolist())])
    return np.array(rows)


def of_peer(peer: str, name: str, trials: int, seed: int, folder: Path) -> np.ndarray:
    """Peers are slow, so their results are kept in the folder."""
    path = folder / f"{name} {peer} {trials} {seed}.npy"
    if not path.exists():
        from benchmarks.fronts.peers import PEERS

        np.save(path, PEERS[peer](PROBLEMS[name], trials, seed))
    return np.load(path)


def hypervolume(name: str, rows: np.ndarray, folder: Path, reference: float = _REFERENCE) -> float:
    """With each objective from 0 to 1 along the front of a long run of NSGA-II."""
    known = _front(name, of_peer("NSGA-II", name, _LONG_RUN, 0, folder))
    scaled = (_front(name, rows) - known.min(axis=0)) / np.ptp(known, axis=0)
    return moocore.hypervolume(scaled, ref=reference) if len(scaled) else 0.0


def _front(name: str, rows: np.ndarray) -> np.ndarray:
    losses, constraints = np.hsplit(rows, [PROBLEMS[name].objectives])
    feasible = losses[(constraints <= 0).all(axis=1)]
    return moocore.filter_dominated(feasible) if len(feasible) else feasible

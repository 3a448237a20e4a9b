"""What each algorithm reaches with no options set, and an Acrobot controller tuned by the SDK."""

import argparse
import math
import runpy
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from asktell import Client
from benchmarks.harness import print_table
from testbed.searches import Driver, box
from testbed.servers import Server

ALGORITHMS = ("auto", "cma", "adam", "pso")
ACROBOT = Path(__file__).parents[1] / "examples" / "acrobot.py"


def trials_until(driver: Driver, loss: Callable[[dict], float], target: float, most: int) -> float:
    driver.run(loss, most, count=1, target=target)
    return len(driver.history) if driver.best <= target else math.inf


def sphere(algorithm: str, seed: int) -> float:
    optimum = np.random.default_rng(seed).uniform(-4, 4, 8)
    driver = Driver(box(8), algorithm, seed=seed)
    return trials_until(driver, lambda params: np.sum((params["x"] - optimum) ** 2), 0.05, 4000)


def curve(algorithm: str, seed: int) -> float:
    sine = np.sin(np.linspace(0, np.pi, 80))
    driver = Driver({"c": {"type": "curve", "shape": [80], "points": [9]}}, algorithm, seed=seed)
    return trials_until(driver, lambda params: np.mean((params["c"] - sine) ** 2), 2e-3, 1200)


def imports(algorithm: str, seed: int) -> float:
    rng = np.random.default_rng(seed)
    bottom, known = rng.uniform(-4, 4, 2), rng.uniform(-5, 5, (150, 2))
    driver = Driver(box(2), algorithm, seed=seed)
    driver.learn([{"x": x} for x in known.tolist()], np.sum((known - bottom) ** 2, axis=1))
    return np.median([np.linalg.norm(trial.params["x"] - bottom) for trial in driver.ask(20)])


MEASURES = {
    "Trials until an 8-D sphere in [-5, 5] is under 0.05": sphere,
    "Trials until 9 control points fit an 80-point half sine to 2e-3": curve,
    "Distance of 20 trials from the bottom of a 2-D bowl, after 150 imports": imports,
}


def cell(measure: Callable[[str, int], float], algorithm: str, runs: int) -> str:
    figures = [measure(algorithm, seed) for seed in range(runs)]
    return f"{np.median(figures):.3g} ({max(figures):.3g})"


def acrobot_rewards(runs: int) -> list[float]:
    tune = runpy.run_path(str(ACROBOT))["tune"]
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/runs.db") as server:
        return [tune(Client(server.url), f"acrobot-{s}", s, workers=1) for s in range(runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--acrobot-runs", type=int, default=5)
    arguments = parser.parse_args()
    print_table(
        ["Median (worst)", *ALGORITHMS],
        (
            [name, *(cell(measure, algorithm, arguments.runs) for algorithm in ALGORITHMS)]
            for name, measure in MEASURES.items()
        ),
    )
    if arguments.acrobot_runs:
        rewards = acrobot_rewards(arguments.acrobot_runs)
        print_table(
            ["Acrobot-v1, seed", *map(str, range(len(rewards)))],
            [["Mean reward in 20 fresh episodes", *(f"{reward:.1f}" for reward in rewards)]],
        )


if __name__ == "__main__":
    main()

"""Policies trained in the session that `train` makes, and judged afresh.

python -m benchmarks.agents [TASK ...] [--seeds 0 1 2] [--stop-at-goal]
"""

import argparse
import contextlib
import itertools
import statistics
import sys
import tempfile
from typing import NamedTuple

import gymnasium

from asktell import Client, Policy, Session, local, play
from asktell._gym.episodes import Episodes
from benchmarks.harness import print_table

LOOKS = 10  # at the recommendation, spread evenly over the budget
EPISODES_A_LOOK, FINAL_EPISODES = 10, 30
FRESH = 2**31  # trials' seeds are below this


class Task(NamedTuple):
    environment: str
    budget: int
    goal: float | None = None
    normalize: bool | None = None
    hidden: int | None = None


TASKS = {
    "cartpole": Task("CartPole-v1", 500, 475),
    "pendulum": Task("Pendulum-v1", 3000, -300, hidden=8),
    "swimmer": Task("Swimmer-v5", 2000, 330),
    "hopper": Task("Hopper-v5", 3000),
    "hopper-raw": Task("Hopper-v5", 3000, normalize=False),
}


class Run(NamedTuple):
    reward: float
    episodes: int
    reached: int | None  # episodes at the first look that met the goal


def train(client: Client, task: Task, seed: int, stop_at_goal: bool) -> Run:
    fresh, reached = itertools.count(FRESH), None

    def judge(session: Session, episodes: int) -> float:
        policy = session.best().policy
        with gymnasium.make(task.environment) as made:
            return statistics.mean(play(made, policy, next(fresh)) for _ in range(episodes))

    with contextlib.closing(Episodes(task.environment, None, 0.0)) as objective:
        policy = Policy(**objective.fitting, hidden=task.hidden, normalize=task.normalize)
        session = client.session(
            space={"policy": policy},
            direction="maximize",
            noisy=True,
            shared_seeds=True,
            max_trials=task.budget,
            seed=seed,
        )
        stride = task.budget // LOOKS
        for episodes in range(stride, task.budget + 1, stride):
            session.optimize(objective, trials=stride, processes=False, progress=False)
            if task.goal and not reached and judge(session, EPISODES_A_LOOK) >= task.goal:
                reached = episodes
                if stop_at_goal:
                    break
    run = Run(judge(session, FINAL_EPISODES), episodes, reached)
    print(f"{task.environment}, seed {seed}: {run}", file=sys.stderr)
    return run


def row(task: Task, runs: list[Run]) -> list[object]:
    return [
        task.environment,
        "no" if task.normalize is False else "yes",
        task.goal or "",
        ", ".join(str(run.reached or "never") for run in runs) if task.goal else "",
        ", ".join(dict.fromkeys(str(run.episodes) for run in runs)),
        ", ".join(f"{run.reward:.0f}" for run in runs),
        f"{statistics.median(run.reward for run in runs):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--stop-at-goal", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.tasks) - set(TASKS):
        parser.error(f"there is no task {unknown.pop()}")
    header = ["Task", "Shared statistics", "Goal", "Met after", "Episodes", "Rewards", "Median"]
    with tempfile.TemporaryDirectory() as folder, local(f"{folder}/asktell.db") as client:
        rows = (
            row(task, [train(client, task, seed, given.stop_at_goal) for seed in given.seeds])
            for task in map(TASKS.get, given.tasks or TASKS)
        )
        print_table(header, rows)


if __name__ == "__main__":
    main()

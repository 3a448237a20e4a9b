"""Tune a linear controller for Gymnasium's Acrobot, which must swing its tip above a line.

    pip install ".[gym]"
    python examples/acrobot.py

It works for the server at ASKTELL_URL if that is set, and otherwise keeps its session in
asktell.db. An episode scores -1 a step: -500 if the tip never gets there, and about -85 at best.
"""

import os
import statistics

import gymnasium
import numpy as np

import asktell


def play(weights: list[list[float]], seed: int) -> float:
    """One episode's reward. Each of the three torques has a row of weights; the top score acts."""
    matrix = np.array(weights)
    with gymnasium.make("Acrobot-v1") as environment:
        observation, _ = environment.reset(seed=seed)
        total, over = 0.0, False
        while not over:
            action = int(np.argmax(matrix @ observation))
            observation, reward, swung_up, out_of_time, _ = environment.step(action)
            total += float(reward)
            over = swung_up or out_of_time
    return total


def tune(
    client: asktell.Client, name: str = "acrobot", seed: int | None = None, workers: int = 2
) -> float:
    """Search for 400 episodes, then give the recommendation's mean reward in 20 fresh ones."""
    session = client.session(
        name,
        space={"weights": asktell.Array([3, 6])},
        direction="maximize",
        noisy=True,  # the same weights score differently from each starting position
        shared_seeds=True,  # so trials are compared from the same one
        max_trials=400,
        seed=seed,
    )
    session.optimize(lambda trial: play(trial.params["weights"], trial.seed), workers=workers)
    weights = session.best().params["weights"]
    # Trials' seeds are below 2**31, so the search has seen none of these.
    return statistics.mean(play(weights, 2**31 + episode) for episode in range(20))


if __name__ == "__main__":
    with asktell.Client() if os.environ.get("ASKTELL_URL") else asktell.local() as client:
        print(f"Mean reward in 20 fresh episodes: {tune(client):.1f}")

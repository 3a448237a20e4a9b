"""Train a bot that steers, accelerates and picks its weapon, then export it for the game.

    pip install ".[onnx]"
    python examples/hunter.py

It works for the server at ASKTELL_URL if that is set, and otherwise keeps its session in
asktell.db. It writes hunter.json and hunter.onnx.
"""

import cmath
import math
import os
import random
import statistics
from typing import Any

import asktell

TICKS = 60
# The distance at which each does the most damage, that damage, and its ticks to reload.
WEAPONS = [(0, 0, 0), (5, 10, 6), (25, 4, 3), (60, 8, 10)]  # hold fire, shotgun, rifle, rocket

BOT = asktell.Policy(
    observations=3,  # the target's bearing and distance, and the bot's speed, in the game's units
    actions={
        "drive": {"type": "continuous", "size": 2, "low": [-0.5, -1], "high": [0.5, 1]},
        "weapon": {"type": "choice", "size": len(WEAPONS)},
    },
)


def hunt(policy: Any, seed: int) -> float:
    """The damage done in one round to a target that drifts. Positions are complex numbers."""
    dice = random.Random(seed)
    target, drift = (cmath.rect(size, dice.uniform(0, math.tau)) for size in (50, 0.5))
    heading = speed = damage = 0.0
    ready_at = [0] * len(WEAPONS)
    for tick in range(TICKS):
        distance, bearing = cmath.polar(target * cmath.rect(1, -heading))
        reloading = [tick < ready for ready in ready_at]
        actions = policy.act([bearing, distance, speed], masks={"weapon": reloading})

        reach, power, reload = WEAPONS[actions["weapon"]]
        damage += power * math.exp(-(((distance - reach) / 15) ** 2) - (bearing / 0.5) ** 2)
        ready_at[actions["weapon"]] = tick + reload
        steer, throttle = actions["drive"]
        heading, speed = heading + steer, 0.7 * speed + throttle
        target += drift - cmath.rect(speed, heading)
    return damage


def train(
    client: asktell.Client, name: str = "hunter", seed: int | None = None, workers: int = 2
) -> float:
    """Search for 600 rounds, export the bot, and give its mean damage in 50 fresh ones."""
    session = client.session(
        name,
        space={"bot": BOT},
        direction="maximize",
        noisy=True,
        shared_seeds=True,  # bots that are compared meet the same target
        max_trials=600,
        seed=seed,
    )
    session.optimize(lambda trial: hunt(trial.policy, trial.seed), workers=workers)
    policy = session.best().policy
    policy.save_json("hunter.json")
    policy.save_onnx("hunter.onnx")
    # Trials' seeds are below 2**31, so the search has seen none of these.
    return statistics.mean(hunt(policy, 2**31 + index) for index in range(50))


if __name__ == "__main__":
    with asktell.Client() if os.environ.get("ASKTELL_URL") else asktell.local() as client:
        print(f"Mean damage in 50 fresh rounds: {train(client):.1f}")

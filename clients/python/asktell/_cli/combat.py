"""The demo's game: duels between three classes, a thousand at a time.

Two fighters start some way apart. Each advances until the other is in reach, then attacks on a
cooldown. A blow may be critical; unless it is magic, it may also be dodged, and armour softens it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_ATTACKS = 32
_CRITICAL_CHANCE = 0.15


@dataclass(frozen=True)
class Fighter:
    health: float
    damage: float
    cooldown: float  # seconds
    reach: float  # metres
    speed: float  # metres a second
    armour: float = 0.0
    dodge: float = 0.0
    magic: bool = False


ROSTER = {
    "knight": Fighter(health=150, damage=28, cooldown=1.2, reach=2, speed=4, armour=0.5),
    "archer": Fighter(health=130, damage=12, cooldown=0.9, reach=25, speed=5, dodge=0.45),
    "mage": Fighter(health=130, damage=32, cooldown=2.0, reach=10, speed=3, magic=True),
}
MATCHUPS = (("knight", "archer"), ("archer", "mage"), ("mage", "knight"))


def play(params: dict[str, Any], seed: int, duels: int = 1000) -> dict[str, float]:
    """Each matchup's win rate and the mean length of a duel, with `class.stat` values changed."""
    roster = dict(ROSTER)
    for name, value in params.items():
        fighter, stat = name.split(".")
        roster[fighter] = replace(roster[fighter], **{stat: value})

    dice = np.random.default_rng(seed)
    metrics, lengths = {}, []
    for first, second in MATCHUPS:
        distance = dice.uniform(5, 30, duels)
        first_kills = _time_to_kill(roster[first], roster[second], distance, dice)
        second_kills = _time_to_kill(roster[second], roster[first], distance, dice)
        metrics[f"{first}_beats_{second}"] = float(np.mean(first_kills < second_kills))
        lengths.append(np.minimum(first_kills, second_kills))
    return metrics | {"seconds": float(np.mean(lengths))}


def _time_to_kill(
    attacker: Fighter, target: Fighter, distance: NDArray[np.float64], dice: np.random.Generator
) -> NDArray[np.float64]:
    """When `attacker` would land the last blow, in each duel."""
    # Both advance until the one with the longer reach stops; the other walks the rest alone.
    longer = max(attacker.reach, target.reach)
    together = np.maximum(distance - longer, 0) / (attacker.speed + target.speed)
    alone = np.maximum(np.minimum(distance, longer) - attacker.reach, 0) / attacker.speed

    dodge, armour = (0.0, 0.0) if attacker.magic else (target.dodge, target.armour)
    rolls = dice.random((len(distance), _MOST_ATTACKS), dtype=np.float32)
    blows = (rolls > dodge).astype(np.int8) + (rolls > 1 - _CRITICAL_CHANCE)
    damage = attacker.damage * (1 - armour)
    toughness = target.health / damage * dice.uniform(0.8, 1.2, (len(distance), 1))
    attacks = np.count_nonzero(blows.cumsum(axis=1) < toughness, axis=1)
    return together + alone + (attacks + dice.random(len(distance))) * attacker.cooldown

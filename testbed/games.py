"""Made-up games to balance. Each knows its metrics' true means, and has a point that meets them.

A game is drawn from a seed. Its metrics are functions of `x`, the logs of its stats over their
balanced values, which the start misses by up to a third or so.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from testbed.searches import Driver, Outcome

FAIR = (0.46, 0.54)


class Game(NamedTuple):
    space: dict
    goals: dict[str, tuple[float, float]]  # low and high; infinite for an open end
    means: Callable[[dict], np.ndarray]  # in the order of the goals
    play: Callable[[dict], np.ndarray]  # one trial; NaN if it crashes

    def is_met(self, params: dict) -> bool:
        low, high = np.transpose(list(self.goals.values()))
        means = self.means(params)
        return bool(((low <= means) & (means <= high)).all())

    def without_noise(self) -> "Game":
        return self._replace(play=self.means)

    def outcome(self, params: dict) -> Outcome:
        metrics = np.atleast_1d(self.play(params))
        if np.isnan(metrics).any():
            return Outcome()
        return Outcome(metrics=dict(zip(self.goals, metrics.tolist(), strict=True)))

    def definition(self) -> dict:
        """The goals, as a session takes them."""
        ends = {name: zip(("low", "high"), pair, strict=True) for name, pair in self.goals.items()}
        return {name: {k: float(v) for k, v in e if math.isfinite(v)} for name, e in ends.items()}

    def search(self, trials, algorithm="auto", options=None, *, fleet=1, **fields) -> Driver:
        """A session that is noisy and has a budget, unless `fields` say otherwise."""
        fields = {"noisy": True, "limit": trials, "goals": self.definition(), **fields}
        driver, out = Driver(self.space, algorithm, options, **fields), []
        for left in range(trials, 0, -1):
            out += driver.ask(min(fleet, left) - len(out))
            trial = out.pop(0)
            driver.tell([trial], [self.outcome(trial.params)])
        return driver


def logistic(x):
    return (1 + np.tanh(x / 2)) / 2


def probit(x):
    return np.array([(1 + math.erf(each / 2**0.5)) / 2 for each in np.atleast_1d(x)])


def stats(rng, count, off=0.3, whole=0):
    """A space of stats, of which the first `whole` are integers, and the map from it to `x`."""
    balanced = np.round(rng.uniform(15, 60, count))
    start = np.round(balanced * np.exp(rng.uniform(-off, off, count)))
    space = {
        f"stat{j:02}": {
            "type": "int" if j < whole else "float",
            "low": int(s // 2),
            "high": int(s * 1.7),
            "start": int(s),
        }
        for j, s in enumerate(start)
    }
    names = list(space)
    return space, lambda params: np.log([params[name] for name in names] / balanced)


def matches(rng, space, x_of, rates, duration, games=400):
    """Win rates to hold fair, each from `games` games, and a duration of 27 to 33 s."""
    count = len(rates(x_of({name: spec["start"] for name, spec in space.items()})))
    goals = {f"win{i}": FAIR for i in range(count)} | {"seconds": (27, 33)}

    def means(params):
        x = x_of(params)
        return np.append(rates(x), duration(x))

    def play(params):
        *chances, seconds = means(params)
        return np.append(rng.binomial(games, chances) / games, seconds * rng.normal(1, 0.03))

    return Game(space, goals, means, play)


def roster(seed, classes=4, each=2, steepness=3.0, whole=0):
    """Every pair of classes duels, and each matchup weighs the stats in its own way."""
    rng = np.random.default_rng([seed, 1])
    space, x_of = stats(rng, classes * each, whole=whole)
    first, second = np.transpose(list(itertools.combinations(range(classes), 2)))
    own, other = rng.uniform(0.5, 1.5, (2, len(first), each)) * (2 / each) ** 0.5
    counters, bends = rng.uniform(-0.08, 0.08, len(first)), rng.normal(0, 0.5, len(first))

    def rates(x):
        x = x.reshape(classes, each)
        edge = (own * x[first] - other * x[second]).sum(axis=1)
        return logistic(steepness * (edge + bends * x[first, 0] * x[second, 1]) + counters)

    return matches(rng, space, x_of, rates, lambda x: 30 * np.exp(np.mean(x[::each] - x[1::each])))


def lucky(seed):
    """A steep roster in which luck holds every win rate between 0.15 and 0.75."""
    rng = np.random.default_rng([seed, 9])
    space, x_of = stats(rng, 8, off=0.5)
    first, second = np.transpose(list(itertools.combinations(range(4), 2)))

    def rates(x):
        power = x.reshape(4, 2).sum(axis=1)
        return 0.15 + 0.6 * logistic(12 * (power[first] - power[second]) + math.log(0.35 / 0.25))

    return matches(rng, space, x_of, rates, lambda x: 30 * np.exp(np.mean(x[::2] - x[1::2])))


def armies(seed, units=4, each=2):
    """Lanchester's square law, where armour is taken off each blow and cheap units swarm."""
    rng = np.random.default_rng([seed, 2])
    space, x_of = stats(rng, units * each)
    first, second = np.transpose(list(itertools.combinations(range(units), 2)))
    armour, luck = rng.uniform(0, 0.45, units), rng.uniform(0.35, 0.7, len(first))
    powers = np.append(-2, rng.uniform(0.3, 1, each - 2))  # of the cost, then of other stats

    def strength(x, side, foe):
        blow = np.maximum(np.exp(x[side, 0]) - armour[foe], 0.05) / (1 - armour[foe])
        return np.log(blow) + x[side, 1:] @ powers

    def rates(x):
        x = x.reshape(units, each)
        return probit((strength(x, first, second) - strength(x, second, first)) / luck)

    return matches(rng, space, x_of, rates, lambda x: 10 + 20 / np.exp(x[::each]).mean())


def tangle(seed, size=8, count=6):
    """Each win rate depends on all the stats, through a random network."""
    rng = np.random.default_rng([seed, 3])
    space, x_of = stats(rng, size)
    inner, biases = rng.normal(0, 3 / size**0.5, (12, size)), rng.normal(0, 0.5, 12)
    outer = rng.normal(0, 0.6, (count, 12))

    def rates(x):
        return logistic(outer @ (np.tanh(inner @ x + biases) - np.tanh(biases)))

    return matches(rng, space, x_of, rates, lambda x: 30 * np.exp(x[0] - x[1] / 2 + x[2] ** 2))


def economy(seed, size=8):
    """Amounts with skewed noise, in units from hours to bytes; three goals have one end."""
    rng = np.random.default_rng([seed, 4])
    space, x_of = stats(rng, size, off=0.4)
    powers = rng.normal(0, 1.3, (7, size)) * (rng.random((7, size)) < 0.5)
    powers[np.arange(7), np.arange(7) % size] = 1.5
    units = np.array([0.02, 1, 40, 3e3, 5e5, 2e9, 7])
    ends = [(0.9, 1.1)] * 4 + [(0.9, math.inf), (-math.inf, 1.1), (-math.inf, 0)]
    goals = {f"amount{i}": tuple(units[i] * np.array(ends[i])) for i in range(7)}
    debt = np.append(np.zeros(6), 1.1)

    def amounts(params):
        return np.exp(powers @ x_of(params))

    def play(params):
        return units * (amounts(params) * rng.gamma(300, 1 / 300, 7) - debt)

    return Game(space, goals, lambda params: units * (amounts(params) - debt), play)


def loadouts(seed):
    """Integers, and a weapon for each class that changes its matchups; a corner crashes."""
    game, rng = roster(seed + 1000, whole=5), np.random.default_rng([seed, 5])
    weapons = {f"weapon{i}": {"type": "choice", "values": [0, 1, 2]} for i in range(2)}
    factors = np.exp(rng.normal(0, 0.2, (2, 3, 8)) * (rng.random((2, 3, 8)) < 0.4))
    factors[[0, 1], rng.integers(3, size=2)] = 1

    def armed(params):
        both = factors[0, params["weapon0"]] * factors[1, params["weapon1"]]
        return {name: params[name] * factor for name, factor in zip(game.space, both, strict=True)}

    def play(params):
        crashes = params["stat07"] > 1.4 * game.space["stat07"]["start"] or rng.random() < 0.05
        return np.full(7, math.nan) if crashes else game.play(armed(params))

    return Game(game.space | weapons, game.goals, lambda params: game.means(armed(params)), play)


def levels(seed, count=7):
    """An array of enemies' strength, and the share of players who clear each level."""
    rng = np.random.default_rng([seed, 6])
    wanted, balanced = np.linspace(0.9, 0.3, count), rng.uniform(3, 8, count + 1)
    space = {"strength": {"type": "array", "shape": [count + 1], "low": 1, "high": 10}}
    goals = {f"clear{i}": (share - 0.04, share + 0.04) for i, share in enumerate(wanted)}

    def means(params):
        x = np.log(params["strength"] / balanced)
        return wanted ** np.exp(2.5 * x[1:] - 0.8 * x[:-1])  # a hard level trains for the next

    return Game(space, goals, means, lambda params: rng.binomial(400, means(params)) / 400)


def single_match(rng, size, chance):
    space, x_of = stats(rng, size, off=0.4)
    low = rng.choice([0.25, 0.45, 0.6, 0.7])

    def means(params):
        return np.atleast_1d(chance(x_of(params), low + 0.05))

    return Game(space, {"won": (low, low + 0.1)}, means, lambda p: 1.0 * (rng.random() < means(p)))


def boss(seed, size=4, steepness=3.0):
    """One match a trial, against a boss whose stats add up."""
    rng = np.random.default_rng([seed, 7])
    slopes = steepness * rng.normal(0, 1, size)
    return single_match(rng, size, lambda x, aim: logistic(slopes @ x + math.log(aim / (1 - aim))))


def gauntlet(seed, size=6):
    """One match a trial, of three stages; a stat may help in one and hurt in another."""
    rng = np.random.default_rng([seed, 8])
    slopes = rng.normal(0, 1.5, (3, size)) + rng.normal(0, 1.5, size)
    return single_match(rng, size, lambda x, aim: aim ** np.exp(slopes @ x).mean())

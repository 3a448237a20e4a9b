"""Problems of rounds. The true loss is the mean over fresh ones, which no trial has played."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.stopping.problem import (
    BOTH,
    ROUNDS,
    Floats,
    Problem,
    between,
    dice_of,
    side_by_side,
)

Play = Callable[[Floats, int, int], Floats]  # from parameters, a number of rounds and their seed

_FRESH_ROUNDS = 600


def _of_rounds(size: int, play: Play, seed: int, **fields: Any) -> Problem:
    """A noisy session's trials each play rounds of their own."""
    seeds = (
        itertools.count(10**6 * (seed + 1)) if fields.get("noisy") else itertools.repeat(2 * seed)
    )

    def truth(x: Floats) -> Floats:
        return play(x, _FRESH_ROUNDS, 2 * seed + 1).mean(axis=0)

    return Problem("rounds", size, lambda x: play(x, ROUNDS, next(seeds)), truth, fields)


def _with_goals(size: int, play: Play, seed: int) -> Problem:
    """Narrow ranges around the metrics of a hidden point. These rounds are all that there are."""

    def means(x: Floats) -> Floats:
        return play(x, ROUNDS, 2 * seed).mean(axis=0)

    found = np.array([*map(means, np.random.default_rng([seed, 5]).uniform(0.15, 0.85, (9, size)))])
    goals = {
        f"m{i}": {"low": aim - unit / 200, "high": aim + unit / 200, "scale": unit}
        for i, (aim, unit) in enumerate(zip(found[0], found.std(axis=0), strict=True))
    }
    fields = {"goals": goals, "target": 0}
    return Problem("rounds", size, lambda x: play(x, ROUNDS, 2 * seed), means, fields)


def maps(seed: int, **fields: Any) -> Problem:
    """A tilted bowl, whose floor and steepness differ from map to map, with some luck."""
    world = np.random.default_rng([seed, 1])
    centre = world.uniform(0.2, 0.8, 6)
    axes = np.linalg.qr(world.normal(size=(6, 6)))[0] * np.geomspace(1, 4, 6)

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        gaps = x - centre - 0.06 * rng.normal(size=(count, 6))
        heights = np.exp(0.5 * rng.normal(size=count)) * np.square(gaps @ axes).sum(axis=1)
        return heights + (0.1 * dice_of(x, seed).normal(size=count) if count == ROUNDS else 0)

    return _of_rounds(6, play, seed, **fields)


def maps_noisy(seed: int) -> Problem:
    return maps(seed, noisy=True)


def maps_front(seed: int) -> Problem:
    return side_by_side(maps(seed), maps(seed + 1000))


def balance(seed: int) -> Problem:
    """Four win rates, each of which depends on all parameters, and differently on each map."""
    world = np.random.default_rng([seed, 6])
    first, second = world.normal(size=(8, 12)), 0.6 * world.normal(size=(12, 4))

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        traits = np.tanh((x - 0.5) @ first + 0.2 * rng.normal(size=(count, 12)))
        return 1 / (1 + np.exp(0.5 * rng.normal(size=(count, 4)) - traits @ second))

    return _with_goals(8, play, seed)


def controller(seed: int) -> Problem:
    """A PID controller with filters steers masses of random weight and lag against a wind."""

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        mass, lag = np.exp(0.4 * rng.normal(size=count)), rng.uniform(0.15, 0.6, count)
        wind, jitter = rng.normal(size=count), 0.02 * rng.normal(size=(80, count))
        p, i, d = (between(0.05, 50, each) for each in x[:3])
        smooth, windup = between(0.05, 1, x[3]), between(0.05, 5, x[4])
        place, speed, force, seen, total, cost = np.zeros((6, count))
        for noise in jitter:
            change = smooth * (place + noise - seen)
            seen = seen + change
            total = (total + 0.1 * (1 - seen)).clip(-windup, windup)
            push = (p * (x[5] + 0.3 - seen) + i * total - 10 * d * change).clip(-6, 6)
            force = force + lag * (push - force)
            speed = speed + 0.1 * (force + wind - 0.3 * speed) / mass
            place = place + 0.1 * speed
            cost = cost + np.abs(1 - place) + 0.02 * push**2
        return np.log1p(cost / 8)

    return _of_rounds(6, play, seed)


def _seasons(x: Floats, count: int, seed: int) -> Floats:
    """A rule for restocking goods that spoil: the costs of shortage, storage and orders."""
    rng = np.random.default_rng(seed)
    levels = 3 * rng.uniform(0.5, 2, count) * np.exp(rng.normal(0, 0.12, (60, count)).cumsum(0))
    mean, spread, stock, due, later = np.outer([4.0, 1, 8, 4, 4], np.ones(count))
    costs = np.zeros((3, count))
    for demand in rng.poisson(levels):
        stock, due = 0.93 * stock + due, later
        lacking, stock = np.maximum(demand - stock, 0), np.maximum(stock - demand, 0)
        spread = spread + between(0.01, 1, x[0]) * (np.abs(demand - mean) - spread)
        mean = mean + between(0.01, 1, x[1]) * (demand - mean)
        short = 8 * x[2] * mean + 6 * x[3] * spread + 20 * x[4] - stock - 1.5 * x[5] * due
        later = np.where(short > 5 * x[6] * mean, np.round(short * (0.2 + x[7])), 0)
        costs += [6 * lacking, 0.3 * stock, later + 4 * (later > 0)]
    return (costs / levels.sum(axis=0)).T


def shop(seed: int, **fields: Any) -> Problem:
    return _of_rounds(8, lambda *given: _seasons(*given).sum(axis=1), seed, **fields)


def shop_noisy(seed: int) -> Problem:
    return shop(seed, noisy=True)


def shop_goals(seed: int) -> Problem:
    return _with_goals(8, _seasons, seed)


def shop_front(seed: int) -> Problem:
    """Shortage against the other costs."""
    shares = np.array([[1 / 3, 0], [0, 1 / 4], [0, 1 / 4]])
    return _of_rounds(8, lambda *given: _seasons(*given) @ shares, seed, objectives=BOTH)


def annealer(seed: int) -> Problem:
    """The schedule of simulated annealing, over rugged landscapes. Its runs are chaotic."""

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng, dice = np.random.default_rng(seed), dice_of(x, seed)
        place, bumps = rng.uniform(-4, 4, (count, 5)), rng.uniform(0.5, 6, (count, 1))

        def height(at: Floats) -> Floats:
            return (at**2 + bumps * (1 - np.cos(2 * np.pi * at))).sum(axis=1)

        now = height(place)
        for time in np.linspace(0, 1, 100) ** between(0.25, 4, x[0]):
            heat = between(between(0.01, 100, x[1]), between(0.001, 10, x[2]), time)
            reach = between(between(0.03, 10, x[3]), between(0.003, 3, x[4]), time)
            moved = dice.random(place.shape) < 0.1 + 0.9 * x[5]
            tried = place + reach * moved * dice.normal(size=place.shape)
            taken = (new := height(tried)) - now < heat * dice.exponential(size=count)
            place, now = np.where(taken[:, None], tried, place), np.where(taken, new, now)
        return np.log1p(now)

    return _of_rounds(6, play, seed)

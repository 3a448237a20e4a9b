"""Problems whose trials are many rounds or a long curve. Every parameter lies in [0, 1].

The true loss of a problem of rounds is its mean over fresh ones, which no trial has played.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ROUNDS, FRESH_ROUNDS, STEPS = 40, 600, 30


class Problem(NamedTuple):
    kind: str
    size: int
    reports: Callable[[Floats], Iterable[float]]
    truth: Callable[[Floats], float]

    @property
    def length(self) -> int:
        return ROUNDS if self.kind == "rounds" else STEPS


def _between(low: float, high: float, share: float) -> float:
    return float(low * (high / low) ** share)


def _dice(x: Floats, seed: int) -> np.random.Generator:
    """A chaotic simulation repeats itself, but not after the least change of a parameter."""
    return np.random.default_rng([seed, *np.frombuffer(x.tobytes(), np.uint32)])


def _of_rounds(size: int, play: Callable[[Floats, int, int], Floats], seed: int) -> Problem:
    def truth(x: Floats) -> float:
        return float(play(x, FRESH_ROUNDS, 2 * seed + 1).mean())

    return Problem("rounds", size, lambda x: play(x, ROUNDS, 2 * seed), truth)


def maps(seed: int) -> Problem:
    """A tilted bowl, whose floor and steepness differ from map to map, with some luck."""
    world = np.random.default_rng([seed, 1])
    centre = world.uniform(0.2, 0.8, 6)
    axes = np.linalg.qr(world.normal(size=(6, 6)))[0] * np.geomspace(1, 4, 6)

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        gaps = x - centre - 0.06 * rng.normal(size=(count, 6))
        heights = np.exp(0.5 * rng.normal(size=count)) * np.square(gaps @ axes).sum(axis=1)
        return heights + (0.1 * _dice(x, seed).normal(size=count) if count == ROUNDS else 0)

    return _of_rounds(6, play, seed)


def controller(seed: int) -> Problem:
    """A PID controller with filters steers masses of random weight and lag against a wind."""

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        mass, lag = np.exp(0.4 * rng.normal(size=count)), rng.uniform(0.15, 0.6, count)
        wind, jitter = rng.normal(size=count), 0.02 * rng.normal(size=(80, count))
        p, i, d = (_between(0.05, 50, each) for each in x[:3])
        smooth, windup = _between(0.05, 1, x[3]), _between(0.05, 5, x[4])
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


def shop(seed: int) -> Problem:
    """A rule for restocking goods that spoil, over seasons of random demand."""

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        levels = 3 * rng.uniform(0.5, 2, count) * np.exp(rng.normal(0, 0.12, (60, count)).cumsum(0))
        mean, spread, stock, due, later, cost = np.outer([4.0, 1, 8, 4, 4, 0], np.ones(count))
        for demand in rng.poisson(levels):
            stock, due = 0.93 * stock + due, later
            cost = cost + 6 * np.maximum(demand - stock, 0)
            stock = np.maximum(stock - demand, 0)
            spread = spread + _between(0.01, 1, x[0]) * (np.abs(demand - mean) - spread)
            mean = mean + _between(0.01, 1, x[1]) * (demand - mean)
            short = 8 * x[2] * mean + 6 * x[3] * spread + 20 * x[4] - stock - 1.5 * x[5] * due
            later = np.where(short > 5 * x[6] * mean, np.round(short * (0.2 + x[7])), 0)
            cost = cost + 0.3 * stock + later + 4 * (later > 0)
        return cost / levels.sum(axis=0)

    return _of_rounds(8, play, seed)


def annealer(seed: int) -> Problem:
    """The schedule of simulated annealing, over rugged landscapes. Its runs are chaotic."""

    def play(x: Floats, count: int, seed: int) -> Floats:
        rng, dice = np.random.default_rng(seed), _dice(x, seed)
        place, bumps = rng.uniform(-4, 4, (count, 5)), rng.uniform(0.5, 6, (count, 1))

        def height(at: Floats) -> Floats:
            return (at**2 + bumps * (1 - np.cos(2 * np.pi * at))).sum(axis=1)

        now = height(place)
        for time in np.linspace(0, 1, 100) ** _between(0.25, 4, x[0]):
            heat = _between(_between(0.01, 100, x[1]), _between(0.001, 10, x[2]), time)
            reach = _between(_between(0.03, 10, x[3]), _between(0.003, 3, x[4]), time)
            moved = dice.random(place.shape) < 0.1 + 0.9 * x[5]
            tried = place + reach * moved * dice.normal(size=place.shape)
            taken = (new := height(tried)) - now < heat * dice.exponential(size=count)
            place, now = np.where(taken[:, None], tried, place), np.where(taken, new, now)
        return np.log1p(now)

    return _of_rounds(6, play, seed)


def decay(seed: int) -> Problem:
    """Losses fall exponentially to a bowl, at speeds that depend on the parameters."""
    world = np.random.default_rng([seed, 2])
    centre, tilt = world.uniform(0.2, 0.8, 6), world.normal(size=6)
    axes = np.linalg.qr(world.normal(size=(6, 6)))[0] * np.geomspace(1, 4, 6)

    def curve(x: Floats) -> Floats:
        floor = 1 - 1 / (1 + np.square((x - centre) @ axes).sum())
        speed = 6 * np.exp(0.4 * tilt @ (x - centre))
        return 0.1 + floor + (1.5 - floor) * np.exp(-speed * np.arange(1, STEPS + 1) / STEPS)

    def reports(x: Floats) -> Floats:
        return curve(x) + 0.005 * _dice(x, seed).normal(size=STEPS)

    return Problem("curve", 6, reports, lambda x: float(curve(x)[-1]))


def descent(seed: int) -> Problem:
    """Gradient descent with momentum on a noisy quadratic, where high rates lead and then lose."""
    curvatures = np.geomspace(0.002, 1, 24)

    def losses(x: Floats, seed: int, runs: int) -> Iterator[float]:
        rng, shape = np.random.default_rng(seed), (runs, 24)
        place, speed = np.ones(shape), np.zeros(shape)
        scales, most = curvatures ** (-0.5 * x[4]), _between(0.03, 3, x[5])
        for step in range(STEPS):
            share = min(1, (step + 1) / (1 + 10 * x[2])) * 0.01 ** (x[3] * step / STEPS)
            for noise in rng.normal(size=(5, *shape)) * 0.3 * (curvatures + 0.02) ** 0.5:
                slope = (curvatures * place + noise).clip(-most, most)
                speed = speed + _between(0.02, 1, x[1]) * (slope - speed)
                place = place - _between(0.003, 10, x[0]) * share * scales * speed
            yield float(np.log((curvatures * place**2).sum(axis=1)).mean())

    def truth(x: Floats) -> float:
        return float(np.exp([*losses(x, 2 * seed + 1, 100)][-1]))

    return Problem("curve", 6, lambda x: losses(x, 2 * seed, 4), truth)


def overtaking(seed: int) -> Problem:
    """Power laws over a landscape of several basins. Large models start slowly and end best."""
    world = np.random.default_rng([seed, 3])
    centres, widths = world.uniform(0.1, 0.9, (4, 6)), world.uniform(0.5, 4, (4, 6))

    def curve(x: Floats) -> Floats:
        fits = np.exp(-(widths * (x[1:] - centres) ** 2).sum(axis=1)) * [1, 0.8, 0.7, 0.6]
        floor = 0.1 + 0.6 * (1 - fits.max()) + 0.25 * (1 - x[0])
        steps = np.arange(1, STEPS + 1) / _between(0.3, 3, x[0])
        return floor + (1.2 - floor) * (1 + steps) ** -1.2

    def reports(x: Floats) -> Floats:
        return curve(x) * (1 + 0.01 * _dice(x, seed).normal(size=STEPS))

    return Problem("curve", 7, reports, lambda x: float(curve(x)[-1]))


def takeoff(seed: int) -> Problem:
    """An agent's regret falls along an S. More exploring delays the fall, and deepens it."""
    world = np.random.default_rng([seed, 4])
    centre, weights = world.uniform(0.15, 0.85, 5), world.uniform(0.3, 2, 5)

    def curve(x: Floats) -> Floats:
        fit = np.exp(-weights @ np.abs(x[1:] - centre) ** 1.5)
        middle, steps = _between(2, 9, x[0]) / fit**0.3, np.arange(1, STEPS + 1)
        return 1 - fit * (0.55 + 0.4 * x[0]) / (1 + (middle / steps) ** 2.5)

    def reports(x: Floats) -> Floats:
        return curve(x) + 0.01 * _dice(x, seed).normal(size=STEPS)

    return Problem("curve", 6, reports, lambda x: float(curve(x)[-1]))


@cache
def _digits() -> tuple[Floats, NDArray[np.int64]]:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return images / 16 - 0.3, labels


def digits(seed: int) -> Problem:
    """A real training run: a network learns from 400 of scikit-learn's handwritten digits.

    A report is its loss on 600 others, and the true loss is that on the remaining 797.
    """
    parts = np.split(np.random.default_rng(seed).permutation(1797), [400, 1000])
    train, seen, unseen = ((_digits()[0][rows], _digits()[1][rows]) for rows in parts)

    def losses(x: Floats, images: Floats, labels: NDArray[np.int64]) -> Iterator[float]:
        rng, units = np.random.default_rng(seed), round(_between(4, 64, x[0]))
        first = _between(0.01, 1, x[1]) * rng.normal(size=(64, 64))[:, :units]
        weights, noise = [first, np.zeros((units, 10))], rng.normal(size=(400, 64))
        speeds: list[Any] = [0.0, 0.0]
        for epoch in range(STEPS):
            rate = _between(0.001, 10, x[2]) * 0.01 ** (x[3] * epoch / STEPS)
            for batch, rows in enumerate(rng.permutation(400).reshape(5, -1)):
                inputs = train[0][rows] + 0.5 * x[4] * noise[batch::5]
                hidden = np.maximum(inputs @ weights[0], 0)
                errors = (_chances(hidden @ weights[1]) - np.eye(10)[train[1][rows]]) / 80
                slopes = inputs.T @ (errors @ weights[1].T * (hidden > 0)), hidden.T @ errors
                for i, slope in enumerate(slopes):
                    pull = slope + _between(1e-6, 0.1, x[5]) * weights[i]
                    speeds[i] = speeds[i] + _between(0.03, 1, x[6]) * (pull - speeds[i])
                    weights[i] = (weights[i] - rate * speeds[i]).clip(-1e3, 1e3)
            chances = _chances(np.maximum(images @ weights[0], 0) @ weights[1])
            yield float(-np.log(chances[np.arange(len(labels)), labels] + 1e-6).mean())

    return Problem("curve", 7, lambda x: losses(x, *seen), lambda x: [*losses(x, *unseen)][-1])


def _chances(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


TUNED_ON = {each.__name__: each for each in (maps, controller, decay, descent, overtaking, takeoff)}
HELD_OUT = {each.__name__: each for each in (shop, annealer, digits)}

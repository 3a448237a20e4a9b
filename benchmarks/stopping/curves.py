"""Simulated learning curves. The true loss is where one ends, without its noise."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.stopping.problem import BOTH, STEPS, Floats, Problem, between, dice_of, side_by_side


def _of_curve(
    size: int, curve: Callable[[Floats], Floats], seed: int, noise: float, relative: bool = False
) -> Problem:
    def reports(x: Floats) -> Floats:
        errors = noise * dice_of(x, seed).normal(size=STEPS)
        return curve(x) * (1 + errors) if relative else curve(x) + errors

    return Problem("curve", size, reports, lambda x: float(curve(x)[-1]))


def decay(seed: int) -> Problem:
    """Losses fall exponentially to a bowl, at speeds that depend on the parameters."""
    world = np.random.default_rng([seed, 2])
    centre, tilt = world.uniform(0.2, 0.8, 6), world.normal(size=6)
    axes = np.linalg.qr(world.normal(size=(6, 6)))[0] * np.geomspace(1, 4, 6)

    def curve(x: Floats) -> Floats:
        floor = 1 - 1 / (1 + np.square((x - centre) @ axes).sum())
        speed = 6 * np.exp(0.4 * tilt @ (x - centre))
        return 0.1 + floor + (1.5 - floor) * np.exp(-speed * np.arange(1, STEPS + 1) / STEPS)

    return _of_curve(6, curve, seed, noise=0.005)


def power_law(seed: int) -> Problem:
    """Curves that seldom cross: they fall alike, to floors that form a narrow bowl."""
    world = np.random.default_rng([seed, 11])
    centre, tilt = world.uniform(0.2, 0.8, 8), world.normal(size=8)
    axes = np.linalg.qr(world.normal(size=(8, 8)))[0] * np.geomspace(1, 6, 8)

    def curve(x: Floats) -> Floats:
        floor = np.hypot(0.1, np.linalg.norm((x - centre) @ axes))
        return floor + (1 + floor + 0.2 * tilt @ (x - centre)) / np.arange(1, STEPS + 1) ** 0.8

    return _of_curve(8, curve, seed, noise=0.01)


def descent(seed: int) -> Problem:
    """Gradient descent with momentum on a noisy quadratic, where high rates lead and then lose."""
    curvatures = np.geomspace(0.002, 1, 24)

    def losses(x: Floats, seed: int, runs: int) -> Iterator[float]:
        rng, shape = np.random.default_rng(seed), (runs, 24)
        place, speed = np.ones(shape), np.zeros(shape)
        scales, most = curvatures ** (-0.5 * x[4]), between(0.03, 3, x[5])
        for step in range(STEPS):
            share = min(1, (step + 1) / (1 + 10 * x[2])) * 0.01 ** (x[3] * step / STEPS)
            for noise in rng.normal(size=(5, *shape)) * 0.3 * (curvatures + 0.02) ** 0.5:
                slope = (curvatures * place + noise).clip(-most, most)
                speed = speed + between(0.02, 1, x[1]) * (slope - speed)
                place = place - between(0.003, 10, x[0]) * share * scales * speed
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
        steps = np.arange(1, STEPS + 1) / between(0.3, 3, x[0])
        return floor + (1.2 - floor) * (1 + steps) ** -1.2

    return _of_curve(7, curve, seed, noise=0.01, relative=True)


def takeoff(seed: int) -> Problem:
    """An agent's regret falls along an S. More exploring delays the fall, and deepens it."""
    world = np.random.default_rng([seed, 4])
    centre, weights = world.uniform(0.15, 0.85, 5), world.uniform(0.3, 2, 5)

    def curve(x: Floats) -> Floats:
        fit = np.exp(-weights @ np.abs(x[1:] - centre) ** 1.5)
        middle, steps = between(2, 9, x[0]) / fit**0.3, np.arange(1, STEPS + 1)
        return 1 - fit * (0.55 + 0.4 * x[0]) / (1 + (middle / steps) ** 2.5)

    return _of_curve(6, curve, seed, noise=0.01)


def decay_front(seed: int) -> Problem:
    return side_by_side(decay(seed), decay(seed + 1000))


def cooling(seed: int) -> Problem:
    """A high rate keeps the loss up until the schedule lowers it, and then ends best."""
    world = np.random.default_rng([seed, 7])
    centre = world.uniform(0.2, 0.8, 8)
    axes = np.linalg.qr(world.normal(size=(8, 8)))[0] * np.geomspace(0.5, 3, 8)
    shares = np.arange(1, STEPS + 1) / STEPS

    def curve(x: Floats) -> Floats:
        rates = between(0.1, 10, x[0]) * (1.02 - shares ** between(0.5, 4, x[1]))
        misfit = np.log1p(np.square((x[2:] - centre) @ axes).sum())
        return 0.2 * misfit + (1 + misfit) / (1 + rates.cumsum()) ** 0.7 + 0.15 * rates

    return _of_curve(10, curve, seed, noise=0.005, relative=True)


def overfitting(seed: int) -> Problem:
    """Weak regularization leads at first, and then turns upwards. The rest is a bent valley."""
    world = np.random.default_rng([seed, 8])
    centre, axes = world.uniform(0.25, 0.75, 8), np.linalg.qr(world.normal(size=(8, 8)))[0]
    shares = np.arange(1, STEPS + 1) / STEPS

    def curve(x: Floats) -> Floats:
        z = 2 * (x[2:] - centre) @ axes
        valley = (4 * (z[1:] - z[:-1] ** 2) ** 2 + 0.5 * z[:-1] ** 2).sum()
        penalty = between(0.03, 3, x[0])
        learnt = shares * between(2, 60, x[1]) / (1 + 2 * penalty)
        excess = 0.02 * learnt / (1 + 20 * penalty) + 0.05 * penalty
        return 0.1 * np.sqrt(0.05 + valley) + 1 / (1 + learnt) ** 1.5 + excess

    return _of_curve(10, curve, seed, noise=0.002)


def stages(seed: int) -> Problem:
    """Five skills are learnt in turn, with plateaus between. Care slows each, and perfects it."""
    world = np.random.default_rng([seed, 9])
    centre, needs = world.uniform(0.2, 0.8, 9), world.normal(size=(5, 3, 9))
    steps = np.arange(1, STEPS + 1)[:, None]

    def curve(x: Floats) -> Floats:
        misfits = np.square(needs @ (x[1:] - centre)).mean(axis=1)
        times = between(1, 3, x[0]) * (1 + 0.3 * misfits).cumsum()
        skills = (0.8 + 0.2 * x[0]) / (1 + misfits) / (1 + (times / steps) ** 4)
        return 1 - skills @ [0.35, 0.25, 0.2, 0.1, 0.1]

    return _of_curve(10, curve, seed, noise=0.003)


def stages_front(seed: int) -> Problem:
    """The loss against the energy used so far, which grows with three of the parameters."""
    inner, shares = stages(seed), np.arange(1, STEPS + 1) / STEPS
    return inner._replace(
        reports=lambda x: zip(inner.reports(x), shares * x[:3].mean(), strict=True),
        truth=lambda x: np.array([inner.truth(x), x[:3].mean()]),
        fields={"objectives": BOTH},
    )

"""Real training runs, on scikit-learn's handwritten digits. No trial sees the true loss's data."""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from benchmarks.stopping.problem import STEPS, Floats, Problem, between


@cache
def _digits() -> tuple[Floats, NDArray[np.int64]]:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return images / 16 - 0.3, labels


def digits(seed: int) -> Problem:
    """A network learns from 400 digits which is which.

    A report is its loss on 600 others, and the true loss is that on the remaining 797.
    """
    parts = np.split(np.random.default_rng(seed).permutation(1797), [400, 1000])
    train, seen, unseen = ((_digits()[0][rows], _digits()[1][rows]) for rows in parts)

    def losses(x: Floats, images: Floats, labels: NDArray[np.int64]) -> Iterator[float]:
        rng, units = np.random.default_rng(seed), round(between(4, 64, x[0]))
        first = between(0.01, 1, x[1]) * rng.normal(size=(64, 64))[:, :units]
        weights, noise = [first, np.zeros((units, 10))], rng.normal(size=(400, 64))
        speeds: list[Any] = [0.0, 0.0]
        for epoch in range(STEPS):
            rate = between(0.001, 10, x[2]) * 0.01 ** (x[3] * epoch / STEPS)
            for batch, rows in enumerate(rng.permutation(400).reshape(5, -1)):
                inputs = train[0][rows] + 0.5 * x[4] * noise[batch::5]
                hidden = np.maximum(inputs @ weights[0], 0)
                errors = (softmax(hidden @ weights[1], axis=1) - np.eye(10)[train[1][rows]]) / 80
                slopes = inputs.T @ (errors @ weights[1].T * (hidden > 0)), hidden.T @ errors
                for i, slope in enumerate(slopes):
                    pull = slope + between(1e-6, 0.1, x[5]) * weights[i]
                    speeds[i] = speeds[i] + between(0.03, 1, x[6]) * (pull - speeds[i])
                    weights[i] = (weights[i] - rate * speeds[i]).clip(-1e3, 1e3)
            chances = softmax(np.maximum(images @ weights[0], 0) @ weights[1], axis=1)
            yield float(-np.log(chances[np.arange(len(labels)), labels] + 1e-6).mean())

    return Problem("curve", 7, lambda x: losses(x, *seen), lambda x: [*losses(x, *unseen)][-1])


def _adam(x: Floats, seed: int, widths: list[int], train: Any, test: Any) -> Iterator[float]:
    """The squared error on `test` of a network of three layers, each with its rate and scale."""
    rng, shapes = np.random.default_rng(seed), list(itertools.pairwise(widths))
    scales = [between(0.03, 5, x[i]) / widths[i] ** 0.5 for i in range(3)]
    weights = [scale * rng.normal(size=each) for scale, each in zip(scales, shapes, strict=True)]
    rates = [between(1e-4, 0.3, each) for each in x[3:6]]
    quick, slow = between(0.02, 1, x[6]), between(0.001, 0.5, x[7])
    means, squares = ([np.zeros(each) for each in shapes] for _ in range(2))

    def layers(inputs: Floats) -> list[Floats]:
        first = np.tanh(inputs @ weights[0])
        second = np.tanh(first @ weights[1])
        return [inputs, first, second, second @ weights[2]]

    for step, rows in enumerate(rng.integers(len(train[0]), size=(5 * STEPS, 32)), 1):
        share = min(1, step / (1 + 50 * x[8])) * (1 - x[9] * step / (5 * STEPS))
        share *= (1 - (1 - slow) ** step) ** 0.5 / (1 - (1 - quick) ** step)
        *seen, outputs = layers(train[0][rows])
        errors = outputs - train[1][rows]
        for i in (2, 1, 0):
            slope = seen[i].T @ errors
            errors = errors @ weights[i].T * (1 - seen[i] ** 2) if i else errors
            means[i] += quick * (slope - means[i])
            squares[i] += slow * (slope**2 - squares[i])
            weights[i] -= share * rates[i] * means[i] / (np.sqrt(squares[i]) + 1e-6)
        if step % 5 == 0:
            yield float(np.square(layers(test[0])[-1] - test[1]).mean() / test[1].var())


def _trained(seed: int, widths: list[int], inputs: Floats, outputs: Floats) -> Problem:
    parts = np.split(np.random.default_rng(seed).permutation(len(inputs)), [1000, 1250])
    train, seen, unseen = ((inputs[rows], outputs[rows]) for rows in parts)

    def truth(x: Floats) -> float:
        return [*_adam(x, seed, widths, train, unseen)][-1]

    return Problem("curve", 10, lambda x: _adam(x, seed, widths, train, seen), truth)


def autoencoder(seed: int) -> Problem:
    """Adam trains a network to rebuild 1,000 digits from 24 numbers each."""
    images = _digits()[0] - _digits()[0].mean(axis=0)
    return _trained(seed, [64, 32, 24, 64], images, images)


def regression(seed: int) -> Problem:
    """The same training, on made-up data: a smooth function of six numbers."""
    rng = np.random.default_rng([seed, 10])
    inputs = rng.normal(size=(1800, 6))
    outputs = np.sin(0.5 * inputs @ rng.normal(size=(6, 5))) @ rng.normal(size=(5, 2)) / 2
    return _trained(seed, [6, 16, 16, 2], inputs, outputs)

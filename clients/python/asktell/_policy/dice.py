"""The server's action samplers in NumPy. docs/kernels.md defines the streams."""

from typing import Any, TypeVar

import numpy as np
from numpy import float32, uint32
from numpy.typing import NDArray

Tensor = NDArray[Any]
Words = TypeVar("Words", int, Tensor)  # of 32 bits

LEAST_NOISE = 1e-8

_BITS = (0xBED25B30, 0xB521A8D9)
_NORMAL, _MASKED_NORMAL = (0x7DB0E4E9, 0xF4976A00), (0x0A006C6B, 0x6FE1D121)
_BERNOULLI, _MASKED_BERNOULLI = (0xF4021A46, 0x7A8CC64E), (0x8C992B7F, 0x1953D0FC)
_CATEGORICAL = (0x3C6EF372, 0x9B05688C)


def child_seed(seed: int, index: int) -> int:
    """Element `index` of the kernel `random_bits`."""
    return _hash(_states(index % 2**32, seed, _BITS))


def add_noise(means: Tensor, seed: int, noise: float, masked: bool) -> Tensor:
    states = _states(_count(means.shape), seed, _MASKED_NORMAL if masked else _NORMAL)
    radius = np.sqrt(-2 * np.log(np.maximum(_unit(states ^ 0x4855E88F), 1e-8)))
    gaussians = radius * np.cos(2 * np.pi * _unit(states ^ 0x0EEDB850))
    with np.errstate(over="ignore"):  # the bounds come next
        return means + float32(noise) * gaussians.astype(float32)


def toss(logits: Tensor, seed: int, noise: float, masked: bool) -> Tensor:
    with np.errstate(over="ignore"):
        odds = np.exp(-np.abs(logits / float32(noise)))
    chances = np.where(logits > 0, float32(1), odds) / (1 + odds)
    return chances > _uniform(logits.shape, seed, _MASKED_BERNOULLI if masked else _BERNOULLI)


def choose(logits: Tensor, seed: int, noise: float) -> Tensor:
    gaps = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    running = np.exp(gaps / noise).cumsum(axis=-1)
    targets = _uniform((*logits.shape[:-1], 1), seed, _CATEGORICAL) * running[..., -1:]
    return (running <= targets).sum(axis=-1)


def _count(shape: tuple[int, ...]) -> Tensor:
    return np.arange(np.prod(shape), dtype=uint32).reshape(shape)


def _states(elements: Words, seed: int, stream: tuple[int, int]) -> Words:
    return _hash(elements ^ stream[1]) ^ (seed ^ stream[0])


def _hash(words: Words) -> Words:
    words = words ^ 0xB74EAECF
    for _ in range(2):
        words = (words ^ (words >> 16)) * 0x045D9F3B & 0xFFFFFFFF
    return words ^ (words >> 16)


def _unit(states: Tensor) -> Tensor:
    return (_hash(states ^ 0x1C89A74A) >> 9) / 2**23


def _uniform(shape: tuple[int, ...], seed: int, stream: tuple[int, int]) -> Tensor:
    return _unit(_states(_count(shape), seed, stream) ^ 0x72404541)

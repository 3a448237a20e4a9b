"""Counter-based random numbers: element i of a stream depends on its seed and on i alone.

The hash and its constants are those of Unreal Engine's Learning Agents, so that a game can draw
the same numbers. Numba widens uint32 arithmetic to 64 bits, hence the cast after each operation.
"""

import hashlib
import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32, int32, uint32
from numpy.typing import NDArray

from asktell_kernels._arguments import integer, real
from asktell_kernels._compile import exact_kernel
from asktell_kernels._scalar import muladd, scalar
from asktell_kernels._threads import run_spans

_GRAIN = 1 << 17
_BLOCK = 1024
_STATES = 1 << 32

# sin(2πx) = x · Σ cₖ x²ᵏ and ln m = s · Σ cₖ s²ᵏ with s = (m − 1) / (m + 1); highest power first.
_SINE = tuple(
    float32((-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1))
    for k in reversed(range(6))
)
_LOGARITHM = tuple(float32(2 / (2 * k + 1)) for k in reversed(range(5)))
_ROOT_HALF_BITS = int(float32(math.sqrt(0.5)).view(int32))


def random_bits(n: int, seed: int) -> NDArray[np.uint32]:
    """Return `n` random 32-bit words."""
    return _draw(_fill_bits, uint32, n, seed)


def random_floats(n: int, seed: int) -> NDArray[np.float32]:
    """Return `n` floats in [0, 1), multiples of 2⁻²³."""
    return _draw(_fill_floats, float32, n, seed)


def random_uniform(n: int, seed: int, low: float = 0.0, high: float = 1.0) -> NDArray[np.float32]:
    """Return `n` floats spread evenly from `low` to `high`."""
    low, high = real(low, "low"), real(high, "high")
    if not low <= high:
        raise ValueError(f"low must not exceed high, got {low} and {high}")
    span = _finite("high - low", high - low)
    return _draw(_fill_uniform, float32, n, seed, _finite("low", low), span)


def random_normal(n: int, seed: int, mean: float = 0.0, std: float = 1.0) -> NDArray[np.float32]:
    """Return `n` Gaussian floats."""
    mean, std = real(mean, "mean"), real(std, "std")
    if std < 0:
        raise ValueError(f"std must not be negative, got {std}")
    return _draw(fill_normal, float32, n, seed, _finite("mean", mean), _finite("std", std))


def derive_state(seed: int, *counters: int) -> int:
    """Hash a seed and counters, each a signed 64-bit integer, into the seed of a stream."""
    message = struct.pack(f"<{1 + len(counters)}q", seed, *counters)
    return int.from_bytes(hashlib.blake2s(message, digest_size=4).digest(), "little")


def checked_seed(seed: int) -> int:
    seed = integer(seed, "seed")
    if not 0 <= seed < _STATES:
        raise ValueError(f"seed must be from 0 to {_STATES - 1}, got {seed}")
    return seed


def _finite(name: str, value: float) -> np.float32:
    if not abs(value) <= float(np.finfo(float32).max):
        raise ValueError(f"{name} must be finite in float32, got {value}")
    return float32(value)


def _draw(fill: Callable[..., None], dtype: type, n: int, seed: int, *shape: float32) -> Any:
    n, seed = integer(n, "n"), checked_seed(seed)
    if not 0 <= n <= _STATES:
        raise ValueError(f"n must be from 0 to {_STATES}, got {n}")
    out: NDArray[Any] = np.empty(n, dtype)
    run_spans(lambda start, stop: fill(out[start:stop], start, seed, *shape), n, _GRAIN)
    return out


@scalar
def hash32(state: Any) -> Any:
    """H: scramble the low 32 bits of `state`. No two states give the same word."""
    x = uint32(state ^ 0xB74EAECF)
    x = uint32(uint32(x ^ (x >> 16)) * 0x045D9F3B)
    x = uint32(uint32(x ^ (x >> 16)) * 0x045D9F3B)
    return uint32(x ^ (x >> 16))


@scalar
def child_state(state: Any, counter: Any) -> Any:
    """The seed of sub-stream `counter` (an int64, such as a trial id) of a derived state."""
    return hash32(hash32(hash32(state) ^ uint32(counter >> 32)) ^ hash32(uint32(counter)))


@scalar
def element_state(seed: Any, i: Any, a: Any, b: Any) -> Any:
    """The state that element `i` draws from, in the stream named by the constants `a` and `b`."""
    return uint32(seed ^ a ^ hash32(uint32(i ^ b)))


@scalar
def unit_float(state: Any) -> Any:
    """F: a float32 in [0, 1)."""
    return float32(int32(hash32(uint32(state ^ 0x1C89A74A)) >> 9)) * float32(2.0**-23)


@scalar
def uniform(state: Any) -> Any:
    """U: a float32 in [0, 1), independent of F."""
    return unit_float(uint32(state ^ 0x72404541))


@scalar
def integer_between(state: Any, low: Any, high: Any) -> Any:
    """An integer in [low, high]. It takes at most 2²³ different values."""
    steps = np.int64(unit_float(uint32(state ^ 0x7D3B208A)) * float32(high - low + 1))
    return min(low + steps, high)


@scalar
def uniform_at(seed: Any, i: Any) -> Any:
    """Element `i` of `random_uniform(n, seed)`."""
    return uniform(element_state(seed, i, 0x5F15554C, 0x242735E0))


@exact_kernel
def fill_gaussians(out: Any, first: int, seed: int, a: int, b: int) -> None:
    """Fill a float32 vector with G of elements `first`, `first` + 1, ... of stream (`a`, `b`).

    G is a standard normal number, by Box and Muller's transform. Four short loops over a cached
    block beat one long loop, whose chain of dependent instructions is too long to overlap.
    """
    states, turns = np.empty(_BLOCK, uint32), np.empty(_BLOCK, float32)
    for start in range(0, out.size, _BLOCK):
        block = out[start : start + _BLOCK]
        for i in range(block.size):
            states[i] = element_state(seed, uint32(first + start) + uint32(i), a, b)
        for i in range(block.size):
            block[i] = unit_float(uint32(states[i] ^ 0x4855E88F))
            turns[i] = unit_float(uint32(states[i] ^ 0x0EEDB850))
        for i in range(block.size):
            block[i] = _log(max(block[i], float32(1e-8)))
        for i in range(block.size):
            block[i] = np.sqrt(float32(-2) * block[i]) * _cos_of_turns(turns[i])


@exact_kernel
def fill_normal(out: Any, first: int, seed: Any, mean: Any, std: Any) -> None:
    """Fill a float32 vector with `random_normal(n, seed, mean, std)[first:]`."""
    fill_gaussians(out, first, seed, 0x7B5D5F62, 0x546AB965)
    if mean != 0 or std != 1:
        for i in range(out.size):
            out[i] = mean + std * out[i]


@scalar
def _log(x: Any) -> Any:
    """ln x for a positive, normal float32. A call to libm would stop the loop from vectorising."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - _ROOT_HALF_BITS) >> 23)
    m = int32(bits - (exponent << 23)).view(float32)  # in [√½, √2)
    s = (m - float32(1)) / (m + float32(1))
    square, series = s * s, _LOGARITHM[0]
    for coefficient in _LOGARITHM[1:]:
        series = muladd(series, square, coefficient)
    return muladd(float32(exponent), math.log(2), s * series)


@scalar
def _cos_of_turns(turns: Any) -> Any:
    """cos(2π turns) for turns in [0, 1], as the sine of at most a quarter turn."""
    x = abs(turns - float32(0.5)) - float32(0.25)
    square, series = x * x, _SINE[0]
    for coefficient in _SINE[1:]:
        series = muladd(series, square, coefficient)
    return x * series


@exact_kernel
def _fill_bits(out: Any, first: int, seed: int) -> None:
    for i in range(out.size):
        out[i] = hash32(element_state(seed, first + i, 0xBED25B30, 0xB521A8D9))


@exact_kernel
def _fill_floats(out: Any, first: int, seed: int) -> None:
    for i in range(out.size):
        out[i] = unit_float(element_state(seed, first + i, 0xF955FAC7, 0xCD989D6F))


@exact_kernel
def _fill_uniform(out: Any, first: int, seed: int, low: float, span: float) -> None:
    for i in range(out.size):
        out[i] = low + span * uniform_at(seed, first + i)

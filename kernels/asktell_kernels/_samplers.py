"""Draw an agent's actions from a network's outputs. Elements are counted in C order."""

import math
from typing import Any

import numpy as np
from numpy import float32
from numpy.typing import ArrayLike, DTypeLike, NDArray

from asktell_kernels._arguments import real
from asktell_kernels._arrays import Array, as_input, check_broadcast, numbers
from asktell_kernels._compile import exact_kernel
from asktell_kernels._exp import exp
from asktell_kernels._random import checked_seed, element_state, fill_gaussians, uniform
from asktell_kernels._threads import run_spans

# Each sampler's stream: the constants A and B of `element_state`.
_NORMAL, _MASKED_NORMAL = (0x7DB0E4E9, 0xF4976A00), (0x0A006C6B, 0x6FE1D121)
_BERNOULLI, _MASKED_BERNOULLI = (0xF4021A46, 0x7A8CC64E), (0x8C992B7F, 0x1953D0FC)
_CATEGORICAL = (0x3C6EF372, 0x9B05688C)

_LEAST_SCALE = 1e-8
_LARGEST_LOG_STD = float32(10)
_GRAIN = 1 << 16
_BLOCK = 1024


def sample_normal(
    mean: ArrayLike,
    log_std: ArrayLike,
    seed: int,
    scale: float = 1.0,
    mask: ArrayLike | None = None,
    masked_values: ArrayLike | None = None,
) -> NDArray[np.float32]:
    """Return mean + scale · exp(min(log_std, 10)) · noise, or `masked_values` where `mask` is true.

    The other arrays broadcast to the shape of `mean`. A scale under 1e-8 means no noise.
    """
    if (mask is None) != (masked_values is None):
        raise ValueError("mask and masked_values must be given together")
    seed, noisy, shape = checked_seed(seed), _is_noisy(scale), np.shape(mean)
    means, spreads = _flat(mean, shape, "mean"), _flat(log_std, shape, "log_std")
    out = np.empty_like(means) if noisy else means.copy()

    def work(start: int, stop: int) -> None:
        fill_gaussians(out[start:stop], start, seed, *(_NORMAL if mask is None else _MASKED_NORMAL))
        _spread(out[start:stop], means[start:stop], spreads[start:stop], float32(scale))

    if noisy:
        run_spans(work, out.size, _GRAIN)
    if mask is not None and masked_values is not None:
        hidden = _flat(mask, shape, "mask", bool)
        np.copyto(out, _flat(masked_values, shape, "masked_values"), where=hidden)
    return out.reshape(shape)


def sample_bernoulli(
    logits: ArrayLike, seed: int, scale: float = 1.0, mask: ArrayLike | None = None
) -> NDArray[np.float32]:
    """Return 1 with probability sigmoid(logit / scale), else 0; always 0 where `mask` is true.

    A scale under 1e-8 means no noise: 1 where the logit is positive.
    """
    seed, shape = checked_seed(seed), np.shape(logits)
    values = _flat(logits, shape, "logits")
    out = np.empty_like(values)
    stream = _BERNOULLI if mask is None else _MASKED_BERNOULLI

    def work(start: int, stop: int) -> None:
        _toss(values[start:stop], out[start:stop], float32(scale), start, seed, *stream)

    if _is_noisy(scale):
        run_spans(work, out.size, _GRAIN)
    else:
        np.greater(values, 0, out=out)
    if mask is not None:
        out *= ~_flat(mask, shape, "mask", bool)
    return out.reshape(shape)


def sample_categorical(
    logits: ArrayLike, seed: int, scale: float = 1.0, mask: ArrayLike | None = None
) -> NDArray[np.int64]:
    """Draw an index along the last axis, with probabilities softmax(logits / scale).

    A choice is never drawn where `mask` is true. A scale under 1e-8 means no noise: the first of
    the largest logits.
    """
    seed, shape = checked_seed(seed), np.shape(logits)
    if not shape or shape[-1] == 0:
        raise ValueError(f"logits needs a last axis with a choice on it, got shape {shape}")
    values = _flat(logits, shape, "logits")
    if mask is not None:
        values = np.where(_flat(mask, shape, "mask", bool), float32(-np.inf), values)
    rows = as_input(values, float32).reshape(-1, shape[-1])
    out = rows.argmax(axis=1).astype(np.int64, copy=False)  # NaN counts as the largest
    tops = rows[np.arange(len(rows)), out]
    if not np.isfinite(tops).all():
        row = np.isfinite(tops).argmin()
        cause = "every choice is masked or -inf" if tops[row] < 0 else f"a logit is {tops[row]}"
        raise ValueError(f"logits, row {row}: {cause}")

    def work(start: int, stop: int) -> None:
        _choose(rows[start:stop], tops[start:stop], out[start:stop], float(scale), start, seed)

    if _is_noisy(scale):
        run_spans(work, len(rows), -(-_GRAIN // shape[-1]))
    return out.reshape(shape[:-1])


def _is_noisy(scale: float) -> bool:
    if not abs(real(scale, "scale")) <= float(np.finfo(float32).max):
        raise ValueError(f"scale must be finite in float32, got {scale}")
    return float(scale) >= _LEAST_SCALE


def _flat(
    values: ArrayLike, shape: tuple[int, ...], name: str, dtype: DTypeLike = float32
) -> Array:
    array = numbers(np.asarray(values), name)
    if array.shape != shape:
        check_broadcast(array, shape, name)
        array = np.broadcast_to(array, shape)
    return as_input(array, dtype).reshape(math.prod(shape))


@exact_kernel
def _spread(noise: Any, mean: Any, log_std: Any, scale: Any) -> None:
    for i in range(noise.size):
        capped = _LARGEST_LOG_STD if log_std[i] > _LARGEST_LOG_STD else log_std[i]
        noise[i] = mean[i] + scale * exp(capped) * noise[i]


@exact_kernel
def _toss(logits: Any, out: Any, scale: Any, first: int, seed: int, a: int, b: int) -> None:
    for i in range(out.size):
        odds = exp(-abs(logits[i] / scale))  # of the less likely side, so it cannot overflow
        chance = (float32(1) if logits[i] > 0 else odds) / (float32(1) + odds)
        out[i] = chance > uniform(element_state(seed, first + i, a, b))


@exact_kernel
def _choose(logits: Any, tops: Any, out: Any, scale: float, first: int, seed: int) -> None:
    """Pick the first choice whose running weight exceeds U times the row's total.

    In float64, so that another library's exp picks the same one. Rows go in blocks, so that the
    exponentials vectorise however few the choices.
    """
    width = logits.shape[1]
    weights = np.empty((max(1, _BLOCK // width), width))
    flat = weights.reshape(-1)
    for start in range(0, len(logits), len(weights)):
        count = min(len(weights), len(logits) - start)
        for row in range(count):
            for i in range(width):
                weights[row, i] = np.float64(logits[start + row, i]) - tops[start + row]
        for i in range(count * width):
            flat[i] = exp(flat[i] / scale)
        for row in range(count):
            total, passed = 0.0, 0
            for i in range(width):
                total += weights[row, i]
                weights[row, i] = total
            state = element_state(seed, first + start + row, _CATEGORICAL[0], _CATEGORICAL[1])
            target = uniform(state) * total
            for i in range(width):
                passed += weights[row, i] <= target
            out[start + row] = passed

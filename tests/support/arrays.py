"""Awkward layouts and thread counts, for the kernels' tests."""

import numpy as np

from asktell_kernels._threads import use_threads


def noise(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def layouts(x):
    """Writable copies of `x`: plain, column-major, gapped and reversed, big-endian, unaligned."""
    gapped = np.zeros([2 * length for length in x.shape], x.dtype)[
        (slice(None, None, -2),) * x.ndim
    ]
    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    gapped[...] = unaligned[...] = x
    return [x.copy(), x.copy("F"), gapped, x.astype(x.dtype.newbyteorder(">")), unaligned]


def on_any_threads(compute):
    """The result of `compute`, which must have the same bits on 1, 2 and 5 threads."""
    results = []
    for count in (1, 2, 5):
        with use_threads(count):
            results.append(compute())
    assert len({result.tobytes() for result in results}) == 1
    return results[0]

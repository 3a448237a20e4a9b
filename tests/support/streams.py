"""The random streams as docs/kernels.md defines them, in plain NumPy."""

import numpy as np


def hashed(state):
    x = np.asarray(state, np.uint32) ^ 0xB74EAECF
    for _ in range(2):
        x = (x ^ x >> 16) * 0x045D9F3B
    return x ^ x >> 16


def states(n, seed, a, b):
    return seed ^ a ^ hashed(np.arange(n) ^ b)


def unit_float(state):
    return (hashed(state ^ 0x1C89A74A) >> 9) * 2.0**-23


def uniform(state):
    return unit_float(state ^ 0x72404541)


def gaussian(state):
    radius = np.sqrt(-2 * np.log(np.maximum(unit_float(state ^ 0x4855E88F), 1e-8)))
    return radius * np.cos(2 * np.pi * unit_float(state ^ 0x0EEDB850))

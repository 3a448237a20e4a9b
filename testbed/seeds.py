"""Seeds for searches and their problems. `SEED_SET=3 pytest` gives every one another value.

One seed's path differs between processors, so a test of a search's quality must hold for any set.
"""

import functools
import os

import numpy as np

_STRIDE, _ATTEMPTS = 10_007, 5
_attempt = 0


def shifted(seed):
    return seed + _STRIDE * (_ATTEMPTS * int(os.environ.get("SEED_SET", 0)) + _attempt)


def generator(seed=0):
    return np.random.default_rng(shifted(seed))


def on_most_seeds(test):
    """Judge a test on several values of every seed: the first two must pass, or three of five."""

    @functools.wraps(test)
    def judged(*arguments, **keywords):
        global _attempt
        failures = 0
        try:
            for _attempt in range(_ATTEMPTS):
                try:
                    test(*arguments, **keywords)
                except AssertionError:
                    failures += 1
                    if 2 * failures > _ATTEMPTS:
                        raise
                if _attempt + 1 - failures == (3 if failures else 2):
                    return
        finally:
            _attempt = 0

    return judged

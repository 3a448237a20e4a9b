"""The peers as BBOB solvers. The CMA variants start from the box's centre with a spread of 2."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator

import cma
import numpy as np

from benchmarks.bbob.runs import BOUND, Objective

_SPREAD = 2.0
_RESTARTS = 20


def _quiet(seed: int) -> dict[str, int]:
    return {"seed": seed, "verbose": -9, "verb_log": 0, "verb_disp": 0}


def lq_cma(objective: Objective, dimension: int, seed: int) -> None:
    with _scratch_folder():
        cma.fmin_lq_surr2(objective, np.zeros(dimension), _SPREAD, _quiet(seed), restarts=_RESTARTS)


def ipop_cma(objective: Objective, dimension: int, seed: int) -> None:
    with _scratch_folder():
        cma.fmin2(objective, np.zeros(dimension), _SPREAD, _quiet(seed), restarts=_RESTARTS)


def pyswarms(objective: Objective, dimension: int, seed: int) -> None:
    """The global-best swarm with Clerc's constriction coefficients."""
    with _scratch_folder():
        from pyswarms.single import GlobalBestPSO  # importing it opens a log file

        logging.getLogger().setLevel(logging.WARNING)
        np.random.seed(seed)
        box = (np.full(dimension, -BOUND), np.full(dimension, BOUND))
        swarm = GlobalBestPSO(30, dimension, {"w": 0.7298, "c1": 1.4962, "c2": 1.4962}, box)
        swarm.optimize(lambda xs: np.array([objective(x) for x in xs]), 10**6, verbose=False)


@contextlib.contextmanager
def _scratch_folder() -> Iterator[None]:
    """Both libraries write logs into the working directory."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield

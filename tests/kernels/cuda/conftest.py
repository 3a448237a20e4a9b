"""These tests need a GPU or the simulator. Without either, `../test_device.py` runs them."""

import sys

import numba
import pytest

from asktell_kernels._device import gpu_problem

collect_ignore_glob = ["test_*.py"] if gpu_problem() else []


@pytest.fixture(autouse=True)
def _quick_simulated_barriers():
    """The simulator's scheduler spins, and holds the GIL for this long at every turn."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5 if numba.config.ENABLE_CUDASIM else usual)
    yield
    sys.setswitchinterval(usual)

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from asktell_kernels import softmax


def python(*arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )


@pytest.mark.slow
def test_cuda_kernels_match_the_cpu_under_the_simulator():
    # Numba chooses the simulator at import, so it gets a process of its own.
    suite = Path(__file__).with_name("cuda")
    options = ["-q", "-p", "no:cacheprovider", f"--confcutdir={suite}"]
    done = python("-m", "pytest", *options, str(suite), NUMBA_ENABLE_CUDASIM="1", PYTEST_ADDOPTS="")
    assert done.returncode == 0, done.stdout + done.stderr


def test_without_a_gpu_cuda_says_why_and_auto_chooses_the_cpu():
    script = (
        "from asktell_kernels import _gpu_choice, softmax\n"
        "print(_gpu_choice.gpu_pays(10**8, 32, 64), softmax([0.0, 0.0]))\n"
        "softmax([0.0], device='cuda')"
    )
    done = python("-c", script, CUDA_VISIBLE_DEVICES="", NUMBA_ENABLE_CUDASIM="0")
    assert done.stdout == "False [0.5 0.5]\n"
    message = done.stderr.splitlines()[-1]
    assert message.startswith("RuntimeError: device 'cuda' cannot be used")
    assert "is not installed" in message or "no working NVIDIA GPU" in message


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="device must be 'cpu' or 'cuda', not 'gpu'"):
        softmax(np.zeros(2), device="gpu")

"""What lets one suite run on a GPU at full size, and on Numba's simulator at a tiny one."""

import numba
import numpy as np

from asktell_kernels._device import is_on_gpu
from asktell_kernels.cuda._backend import download, upload

SIMULATED = bool(numba.config.ENABLE_CUDASIM)


def sized(tiny, full):
    return tiny if SIMULATED else full


def to_gpu(array):
    return upload(np.asarray(array))


def to_host(array):
    assert is_on_gpu(array), "the result left the GPU"
    return download(array)

"""Whether K-means on a table in host memory ends sooner on the GPU.

The rates were measured on a Xeon with an H200. They need only be right within a factor of two or
so: near the point where the choice turns, either device will do.
"""

import sys

from asktell_kernels._device import gpu, gpu_problem
from asktell_kernels._threads import thread_count

_ITERATIONS = 50  # of a typical run
_START_SECONDS = 2.2  # to load CUDA and cached kernels, once in a process
_LEAST_GAIN_SECONDS = 0.2  # less would take too many jobs to repay compiling for a new shape
_PASS_SECONDS = 3e-4  # launches and waits
_GPU_SPEED = 100  # in CPU threads
_UPLOAD_BYTES_A_SECOND = 1e10


def gpu_pays(rows: int, columns: int, k: int, runs: int = 1, itemsize: int = 4) -> bool:
    """Estimate `runs` runs on each device. CUDA is not even loaded for work too small to gain."""
    seeding_passes = 2 * k
    passes = runs * (k + _ITERATIONS)  # the GPU seeds with one pass a centre
    row_ns = seeding_passes * (4 + columns) + _ITERATIONS * (10 + columns + columns * k / 200)
    one_thread = 1e-9 * row_ns * rows * runs
    on_cpu = one_thread / thread_count() ** 0.75  # threads share the memory's bandwidth
    upload = rows * columns * itemsize / _UPLOAD_BYTES_A_SECOND
    on_gpu = upload + passes * _PASS_SECONDS + one_thread / _GPU_SPEED
    on_gpu += _LEAST_GAIN_SECONDS if _started() else _START_SECONDS
    if on_gpu >= on_cpu or gpu_problem():
        return False
    return on_gpu + passes * upload * gpu("kmeans").passing_share(rows, columns, itemsize) < on_cpu


def _started() -> bool:
    return "asktell_kernels.cuda._kmeans" in sys.modules

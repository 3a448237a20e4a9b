"""K-means as the service's jobs drive it. It changes with them, and is not for other programs."""

from asktell_kernels._device import gpu_problem
from asktell_kernels._gpu_choice import gpu_pays
from asktell_kernels._kmeans.api import nearest, open_rows
from asktell_kernels._kmeans.checks import checked_rows
from asktell_kernels._kmeans.columns import column_moments, scale_into_rows, squared_distances
from asktell_kernels._kmeans.cpu import CpuRows, greatest, locate
from asktell_kernels._kmeans.fit import Clustering, Options, fit
from asktell_kernels._kmeans.rows import Method, Rows, Tally
from asktell_kernels._random import derive_state
from asktell_kernels._threads import thread_count, use_threads

__all__ = [
    "Clustering",
    "CpuRows",
    "Method",
    "Options",
    "Rows",
    "Tally",
    "checked_rows",
    "column_moments",
    "derive_state",
    "fit",
    "gpu_pays",
    "gpu_problem",
    "greatest",
    "locate",
    "nearest",
    "open_rows",
    "scale_into_rows",
    "squared_distances",
    "thread_count",
    "use_threads",
]

"""Fast numerical kernels: NumPy arrays in, NumPy arrays out.

Each compiles on its first call and is cached on disk. They accept any strides, release the GIL,
and give the same result on any number of threads.
"""

from asktell_kernels._clustered_index import ClusteredIndex, clustered_index
from asktell_kernels._fill import fill_uniform
from asktell_kernels._filters import gaussian_filter, majority_filter, mode_filter
from asktell_kernels._kmeans.api import kmeans
from asktell_kernels._kmeans.fit import Clustering
from asktell_kernels._random import random_bits, random_floats, random_normal, random_uniform
from asktell_kernels._resample.api import resample, resample_backward
from asktell_kernels._resample.steps import Accumulate, Add, Clip, Multiply, Relu, ScaleShift
from asktell_kernels._rows import add_to_rows, select_from, select_rows
from asktell_kernels._samplers import sample_bernoulli, sample_categorical, sample_normal
from asktell_kernels._softmax import softmax
from asktell_kernels._softmax_fixed import softmax_fixed

__all__ = [
    "Accumulate",
    "Add",
    "Clip",
    "ClusteredIndex",
    "Clustering",
    "Multiply",
    "Relu",
    "ScaleShift",
    "add_to_rows",
    "clustered_index",
    "fill_uniform",
    "gaussian_filter",
    "kmeans",
    "majority_filter",
    "mode_filter",
    "random_bits",
    "random_floats",
    "random_normal",
    "random_uniform",
    "resample",
    "resample_backward",
    "sample_bernoulli",
    "sample_categorical",
    "sample_normal",
    "select_from",
    "select_rows",
    "softmax",
    "softmax_fixed",
]

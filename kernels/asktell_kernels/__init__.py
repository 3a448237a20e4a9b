"""Fast numerical kernels: NumPy arrays in, NumPy arrays out.

Each compiles on its first call and is cached on disk. They accept any strides, release the GIL,
and give the same result on any number of threads.
"""

import importlib
from typing import TYPE_CHECKING, Any

from asktell_kernels._clustered_index import ClusteredIndex, clustered_index
from asktell_kernels._fill import fill_uniform
from asktell_kernels._filters import gaussian_filter, majority_filter, mode_filter
from asktell_kernels._random import random_bits, random_floats, random_normal, random_uniform
from asktell_kernels._resample.api import resample, resample_backward
from asktell_kernels._resample.steps import Accumulate, Add, Clip, Multiply, Relu, ScaleShift
from asktell_kernels._rows import add_to_rows, select_from, select_rows
from asktell_kernels._samplers import sample_bernoulli, sample_categorical, sample_normal
from asktell_kernels._softmax import softmax
from asktell_kernels._softmax_fixed import softmax_fixed

if TYPE_CHECKING:
    from asktell_kernels._kmeans.api import kmeans
    from asktell_kernels._kmeans.fit import Clustering

# K-means extends Numba's types as it is imported, which a program that only reads can do without.
_ON_FIRST_USE = {"kmeans": "api", "Clustering": "fit"}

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


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}._kmeans.{_ON_FIRST_USE[name]}"), name)

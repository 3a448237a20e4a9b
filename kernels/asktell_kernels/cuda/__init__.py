"""The CUDA twins of the heavy kernels. `asktell_kernels._device` leads here, arguments checked.

Kernels are numba-cuda, and take flat pointers and sizes. CuPy holds the arrays. Under Numba's
simulator NumPy stands in for CuPy, and blocks are a few threads wide.
"""

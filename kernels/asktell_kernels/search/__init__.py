"""The kernels of the service's searches. They change with it, and are not for other programs."""

from asktell_kernels._filters import gaussian_filter_backward
from asktell_kernels._random import derive_state

__all__ = ["derive_state", "gaussian_filter_backward"]

"""K-means on the GPU: the rows that `asktell_kernels._kmeans.fit` drives."""

from asktell_kernels.cuda._kmeans.chunks import passing_share
from asktell_kernels.cuda._kmeans.rows import open_rows

__all__ = ["open_rows", "passing_share"]

"""K-means: one driver (`fit`), over rows that may live on the CPU, a GPU or a cluster."""

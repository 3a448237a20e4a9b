"""Datasets, the features made of them, and K-means jobs. PyArrow loads with the first use."""

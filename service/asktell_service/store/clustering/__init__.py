"""Datasets, clustering jobs, and the chunks that hold their rows and labels."""

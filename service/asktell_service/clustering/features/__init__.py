"""From a dataset's columns to the numbers that are clustered."""

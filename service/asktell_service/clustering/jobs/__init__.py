"""The queue of clustering jobs, and running one from its dataset to its stored result."""

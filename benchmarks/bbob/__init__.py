"""Targets reached on the 24 BBOB functions, per budget of evaluations."""

"""Bayesian optimization: each trial goes where a Gaussian process expects the most improvement."""

from asktell_service.optimizers.gp.optimizer import Gp
from asktell_service.optimizers.gp.options import Options, resolve

__all__ = ["Gp", "Options", "resolve"]

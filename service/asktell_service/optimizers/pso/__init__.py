"""Particle swarm optimization in which each particle moves as soon as its own result is in."""

from asktell_service.optimizers.pso.optimizer import Pso
from asktell_service.optimizers.pso.options import Options, resolve

__all__ = ["Options", "Pso", "resolve"]

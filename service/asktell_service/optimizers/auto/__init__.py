"""The default algorithm: it chooses a method for the space and the problem."""

from asktell_service.optimizers.auto.methods import Options, build, resolve

__all__ = ["Options", "build", "resolve"]

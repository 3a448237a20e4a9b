"""Adam, on a gradient that workers tell or that is estimated from their losses."""

from asktell_service.optimizers.adam.optimizer import Adam
from asktell_service.optimizers.adam.options import Options, resolve

__all__ = ["Adam", "Options", "resolve"]

"""Several objectives: a model of each while results are few, and then a population."""

from asktell_service.optimizers.front.optimizer import FrontSearch
from asktell_service.optimizers.front.options import resolve

__all__ = ["FrontSearch", "resolve"]

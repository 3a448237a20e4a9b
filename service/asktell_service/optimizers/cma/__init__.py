"""CMA-ES for workers that never wait. Start reading at `optimizer`."""

from asktell_service.optimizers.cma.optimizer import Cma
from asktell_service.optimizers.cma.options import Options, resolve

__all__ = ["Cma", "Options", "resolve"]

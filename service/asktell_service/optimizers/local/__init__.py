"""Local models of each goal's metric and each constraint, put around another optimizer."""

from asktell_service.optimizers.local.optimizer import with_local_search
from asktell_service.optimizers.local.smoothing import Smoothed

__all__ = ["Smoothed", "with_local_search"]

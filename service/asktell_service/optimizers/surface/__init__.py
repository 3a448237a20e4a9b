"""A response surface for heavy noise and for matches."""

from asktell_service.optimizers.surface.optimizer import MOST_TERMS, ResponseSurface, fits
from asktell_service.optimizers.surface.switch import Switch

__all__ = ["MOST_TERMS", "ResponseSurface", "Switch", "fits"]

"""Parameters to an optimizer's coordinates and back: bounds, logs, steps and names."""

from asktell_service.space.space import Space
from asktell_service.space.spec import SpaceSpec

__all__ = ["Space", "SpaceSpec"]

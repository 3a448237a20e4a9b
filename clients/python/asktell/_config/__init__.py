"""A game's own config file: finding its values by name, and changing nothing but those."""

from asktell._config.config import Config
from asktell._config.tuning import Tuning

__all__ = ["Config", "Tuning"]

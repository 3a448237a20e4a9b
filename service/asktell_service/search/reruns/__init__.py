"""Fresh runs of a noisy search's recommendation and of its start, and what they show."""

from asktell_service.search.reruns.source import Reruns
from asktell_service.search.reruns.verdict import NO_GAIN, Measured, Recommendation, Verdict

__all__ = ["NO_GAIN", "Measured", "Recommendation", "Reruns", "Verdict"]

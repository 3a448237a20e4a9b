"""Where a session's trials come from: its queue, its optimizer and the re-runs."""

from asktell_service.search.reruns import Recommendation
from asktell_service.search.search import Search
from asktell_service.search.source import Trials

__all__ = ["Recommendation", "Search", "Trials"]

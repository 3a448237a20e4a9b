"""What is the same for every algorithm: starts, queued points, re-runs, imports and forks."""

from asktell_service.sessions.search.records import Asked, Budget, Recommendation
from asktell_service.sessions.search.search import Search

__all__ = ["Asked", "Budget", "Recommendation", "Search"]

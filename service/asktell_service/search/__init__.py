"""What is the same for every algorithm: starts, queued points, re-runs, imports and forks."""

from asktell_service.search.records import Asked, Budget, Recommendation
from asktell_service.search.search import Search

__all__ = ["Asked", "Budget", "Recommendation", "Search"]

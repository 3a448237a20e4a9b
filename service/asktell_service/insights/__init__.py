"""What a session's trials say, for people. Each view reads a bounded part of the history."""

from asktell_service.insights.progress import Progress, progress
from asktell_service.insights.report import Insights, insights
from asktell_service.insights.workers import Workers, workers

__all__ = ["Insights", "Progress", "Workers", "insights", "progress", "workers"]

"""Routes that sum a session up. Their cost does not grow with its history."""

from fastapi import Request

from asktell_service import insights
from asktell_service.api.context import context
from asktell_service.api.route import new_router

router = new_router("insights", "/v1/sessions/{name}")


@router.get("/progress")
def read_progress(request: Request, name: str) -> insights.Progress:
    """The best, median and smoothed value and the search's spread, over time."""
    return context(request).sessions.view(name, insights.progress)


@router.get("/insights")
def read_insights(request: Request, name: str) -> insights.Insights:
    """Advice, which parameters matter, the workers, and a sample of the results."""
    return context(request).sessions.view(name, insights.insights)


@router.get("/workers")
def read_workers(request: Request, name: str) -> insights.Workers:
    """The workers that took the latest trials, and whether they are still heard from."""
    return context(request).sessions.view(name, insights.workers)

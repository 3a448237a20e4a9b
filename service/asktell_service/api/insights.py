"""Routes that sum a session up. Their cost does not grow with its history."""

from fastapi import Request

from asktell_service import insights
from asktell_service.api.context import context
from asktell_service.api.route import new_router

router = new_router("insights", "/v1/sessions/{name}")


@router.get("/progress")
def read_progress(request: Request, name: str) -> insights.Progress:
    """The best, median and smoothed value and the search's spread, over time."""
    with context(request).sessions.read(name) as session:
        return insights.progress(session)


@router.get("/insights")
def read_insights(request: Request, name: str) -> insights.Insights:
    """Advice, which parameters matter, the workers, and a sample of the results."""
    with context(request).sessions.read(name) as session:
        return insights.insights(session)


@router.get("/workers")
def read_workers(request: Request, name: str) -> insights.Workers:
    """The workers that took the latest trials, and whether they are still heard from."""
    with context(request).sessions.read(name) as session:
        return insights.workers(session)

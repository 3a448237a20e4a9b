"""Stored times as replies show them."""

from datetime import UTC, datetime


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

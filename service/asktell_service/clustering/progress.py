"""How far a job has come. Every report is also a chance to stop it."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

Batch = TypeVar("Batch", bound=Sized)

# The part of the whole that each stage spans.
_STAGES = {
    "measuring": (0.0, 0.08),
    "preparing": (0.08, 0.16),
    "smoothing": (0.16, 0.2),
    "choosing k": (0.2, 0.3),
    "clustering": (0.3, 0.88),
    "describing": (0.88, 0.99),
}


class Stopped(Exception):
    """The job is no longer this runner's: cancelled, taken over, or the server is stopping."""


class Progress:
    """Written by the job's thread, and read by the one that renews its lease."""

    def __init__(self, listener: Callable[[str, float], None] | None = None) -> None:
        self._listener = listener
        self.rows = 1  # of the dataset
        self.latest = ("measuring", 0.0)
        self.stopped = False

    def stage(self, name: str) -> Callable[[float], None]:
        start, end = _STAGES[name]

        def report(done: float) -> None:
            if self.stopped:
                raise Stopped
            self.latest = (name, max(self.latest[1], start + (end - start) * done))
            if self._listener:
                self._listener(*self.latest)

        report(0)
        return report

    def over(self, name: str, batches: Iterable[Batch]) -> Iterator[Batch]:
        """A stage that is one pass over the dataset."""
        report, rows = self.stage(name), 0
        for batch in batches:
            yield batch
            rows += len(batch)
            report(rows / self.rows)

"""How far a session has come: a bar on a terminal, and a line now and then in a log."""

import time
from typing import Any, Self

from asktell._errors import AskTellError
from asktell._terminal import plain, progress_bar
from asktell._transport import Transport

_BAR_SECONDS, _LOG_SECONDS = 0.5, 10.0
_FAILURES_SHOWN = 3


def budget_used(session: dict[str, Any]) -> int:
    counts = session["counts"]
    return counts["complete"] + counts["failed"] + counts["stopped"] - session["imported"]


def describe_budget(session: dict[str, Any]) -> str:
    limit = session["max_trials"]
    return f"{budget_used(session)}/{limit}" if limit else str(budget_used(session))


class Display:
    """Shows the server's counts, so the work of other machines and earlier runs is included."""

    def __init__(self, transport: Transport, session_path: str, enabled: bool = True) -> None:
        self.waiting = False
        self._transport = transport
        self._path = session_path
        self._bar = progress_bar() if enabled else None
        self._due = 0.0
        self._last_line = ""
        self._failures_shown = 0

    def __enter__(self) -> Self:
        if self._bar is not None and not self._bar.disable:
            self._bar.add_task("", total=None)
            self._bar.start()
        self.refresh()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.waiting, self._due = False, 0.0
        try:
            if kind is None:
                self.refresh()
        finally:
            if self._bar is not None and not self._bar.disable:
                self._bar.stop()

    def refresh(self) -> None:
        bar = self._bar
        if bar is None or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (_LOG_SECONDS if bar.disable else _BAR_SECONDS)
        try:
            session = self._transport.call("GET", self._path, retry_seconds=0)
        except AskTellError:
            return  # the loop's own requests will report it
        line, done = self._describe(session), budget_used(session)
        if not bar.disable:
            bar.update(
                bar.task_ids[0], description=line, completed=done, total=session["max_trials"]
            )
        elif line != self._last_line:
            bar.console.print(line, soft_wrap=True)
        self._last_line = line

    def report_failure(self, trial_id: int, error: str) -> None:
        if self._bar is not None and self._failures_shown < _FAILURES_SHOWN:
            self._failures_shown += 1
            self._bar.console.print(
                plain(f"trial {trial_id} failed: {error}")[:400], soft_wrap=True
            )

    def _describe(self, session: dict[str, Any]) -> str:
        parts = [f"{session['name']}: {describe_budget(session)} trials"]
        counts = session["counts"]
        parts += [
            f"{counts[status]} {status}" for status in ("stopped", "failed") if counts[status]
        ]
        has_one_value = not session.get("matches") and len(session.get("objectives") or ()) < 2
        if session["best_value"] is not None and has_one_value:
            # Under noise it overstates what the recommendation will reach.
            label = "luckiest trial" if session["noisy"] else "best"
            parts.append(f"{label} {session['best_value']:.6g}")
        if session["status"] == "paused":
            parts.append("paused")
        elif self.waiting:
            parts.append(f"waiting for {session['counts']['pending']} out on lease")
        return plain(", ".join(parts))

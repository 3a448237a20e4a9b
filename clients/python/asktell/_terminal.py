"""Writing to a terminal, where users' text must stay text."""

import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

# Control characters, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """One line, with whatever could steer a terminal spelled as an escape."""
    line = re.sub(r"\s*[\r\n]\s*", " | ", str(text).strip()).replace("\t", " ")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], line)


def console(*, stderr: bool = False) -> "Console":
    """Prints strings as they are: no markup, no emoji codes."""
    from rich.console import Console  # here, since a worker that shows nothing need not load it

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def progress_bar(enabled: bool = True) -> "Progress":
    """On stderr, and only if that is a terminal or a notebook. Descriptions are plain text."""
    from rich import progress

    screen = console(stderr=True)
    return progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=screen,
        disable=not (enabled and (screen.is_terminal or screen.is_jupyter)),
        refresh_per_second=4,
        redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
    )

"""Does a long session open in the dashboard as fast as a short one?

Needs Chromium on the PATH, and the `test` extra.
"""

import tempfile
from functools import partial
from typing import Any

from playwright.sync_api import Page

from benchmarks.harness import machine, print_table, race
from testbed.browser import PROGRAMS, chromium
from testbed.histories import History
from testbed.programs import find
from testbed.servers import Server

SIZES = (1_000, 100_000)
SPACE = {f"x{i}": {"type": "float", "low": -5, "high": 5} for i in range(6)}
ROUTES = ("/progress", "/insights", "/best", "/trials?order=best&limit=12")


def bowl(params: dict[str, Any]) -> float:
    return sum(weight * (x - 1) ** 2 for weight, x in enumerate(params.values(), start=1))


def open_page(page: Page, session: History) -> None:
    """From a blank tab until the table and the last chart are drawn."""
    page.goto("about:blank")
    page.goto(f"{session.server.url}/#/sessions/{session.name}")
    page.wait_for_selector("[aria-label=Trials] td")
    page.wait_for_selector("[aria-label='x3 against the value'] .point", state="attached")


def row(label: str, seconds: dict[str, float]) -> list[str]:
    short, long = seconds.values()
    return [label, f"{1000 * short:,.0f} ms", f"{1000 * long:,.0f} ms", f"{long / short:.2f}"]


def main() -> None:
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/bench.db") as server:
        server.wait_for("/readyz")
        sessions = [History(server, SPACE).play(bowl, size, 5_000, "worker") for size in SIZES]
        rows = [
            row(f"`GET {route}`", race({s.name: partial(s.get, route) for s in sessions}))
            for route in ROUTES
        ]
        with chromium(find(*PROGRAMS)) as browser:
            page = browser.new_page()
            opening = race({s.name: partial(open_page, page, s) for s in sessions}, rounds=3)
        rows.append(row("Open the page and draw every chart", opening))
    print_table(["", *(f"{size:,} trials" for size in SIZES), "Ratio"], rows)


if __name__ == "__main__":
    main()

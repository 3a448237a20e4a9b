"""What a recommendation measured, and the front that it was picked from."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from asktell._cli.output import cell, show, table
from asktell._terminal import plain
from asktell._trial import Best

FRONT_ROWS = 12
_AIMS = {"minimize": "lower is better", "maximize": "higher is better"}


def show_measures(found: Best) -> None:
    """Its metrics that have no goal, objectives first, and its distance from each constraint."""
    aims, goals = found.objectives or {}, found.goals or {}
    names = [name for name in {**aims, **found.metrics} if name in aims or name not in goals]
    if found.metrics and names:
        start = (found.start and found.start["metrics"]) or {}
        listing = table("Metric", *(["Start"] if start else []), "Now", "")
        for name in names:
            before = [cell(start[name]) if name in start else "-"] if start else []
            aim = _AIMS[aims[name]] if name in aims else ""
            listing.add_row(plain(name), *before, cell(found.metrics[name]), aim)
        show()
        show(listing)
    if found.constraints:
        listing = table("Constraint", "Now", "")
        for number, gap in enumerate(found.constraints, 1):
            standing = (
                f"met, with {cell(abs(gap))} to spare" if gap <= 0 else f"missed by {cell(gap)}"
            )
            listing.add_row(str(number), cell(gap), standing)
        show()
        show(listing)


def show_front(found: Best, front: Sequence[Mapping[str, Any]]) -> None:
    assert found.objectives
    assert found.trial
    chosen = {"id": found.trial["id"], "metrics": found.metrics}
    trials = {trial["id"]: trial for trial in [*front, chosen]}.values()
    if len(trials) < 2:
        return
    names = list(found.objectives)
    listing = table("Trial", *map(plain, names), "")
    for trial in sorted(trials, key=lambda trial: trial["metrics"][names[0]]):
        numbers = (cell(trial["metrics"][name]) for name in names)
        listing.add_row(str(trial["id"]), *numbers, "this one" if trial is chosen else "")
    show()
    part = "The front" if len(front) < FRONT_ROWS else "Part of the front"
    sign = "<=" if found.objectives[names[-1]] == "minimize" else ">="
    outward = Context(prec=3, rounding=ROUND_CEILING if sign == "<=" else ROUND_FLOOR)
    limit = float(outward.create_decimal(repr(found.metrics[names[-1]])))
    example = f"{names[-1]}{sign}{limit:g}"
    show(plain(f'{part}. Pick another trial with asktell best --where "{example}".'))
    show(listing)

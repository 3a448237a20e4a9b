"""What a session's results say about its recommendation, for `asktell best`."""

from collections import defaultdict
from typing import Any

from asktell._cli.output import cell, show, table
from asktell._terminal import plain

_ADVICE = ("conflict", "too_noisy", "no_effect", "noise")  # which bear on the recommendation


def show_findings(insights: dict[str, Any]) -> None:
    findings = insights.get("findings") or {}
    if effects := findings.get("effects"):
        _show_effects(effects)
    if leeway := findings.get("leeway"):
        _show_leeway(leeway)
    for advice in insights["advice"]:
        if advice["kind"] in _ADVICE:
            show()
            show(plain(advice["text"]))


def _show_effects(effects: list[dict[str, Any]]) -> None:
    by_metric = defaultdict(list)
    for effect in effects:
        slope = "(a choice)" if effect["slope"] is None else _signed(effect["slope"])
        by_metric[effect["metric"]].append(f"{effect['parameter']} {slope}")
    listing = table("Metric", "Its change for 1 more of")
    for metric, causes in by_metric.items():
        listing.add_row(plain(metric), plain(", ".join(causes)))
    show()
    show(listing)


def _signed(slope: float) -> str:
    """With two digits, and no exponent for an everyday size."""
    return f"{float(f'{slope:.2g}'):+g}"


def _show_leeway(leeway: list[dict[str, Any]]) -> None:
    listing = table("Changed alone", "Every goal stays met at")
    for each in leeway:
        values = f"{cell(each['low'])} to {cell(each['high'])}"
        if each["choices"] is not None:
            values = ", ".join(map(cell, each["choices"]))
        listing.add_row(plain(each["parameter"]), values)
    show()
    show(listing)

"""How the recommendation compares with the start, in one sentence."""

from asktell._cli.output import cell
from asktell._trial import Best


def describe_verdict(found: Best) -> str | None:
    if found.verdict is None:
        return None
    baseline = found.baseline or {}
    if found.verdict == "start_kept":
        return "The start is kept: nothing has been shown to be better."
    if baseline.get("feasible") is False:
        return "Better than the start, which fails or breaks a constraint."
    if len(found.objectives or ()) > 1:
        if found.verdict == "better":
            return "Better than the start, and in no objective worse."
        return "A trade-off against the start: it is not clearly better in every objective."
    value = None if found._in_elo else baseline.get("value")
    start = "the start" if value is None else f"the start ({cell(value)})"
    if found.gain is None:
        is_better = found.verdict == "better"
        return f"Better than {start}." if is_better else "Not yet compared with the start."
    gain = _amount(found, found.gain) + " Elo" * found._in_elo
    if found.gain_interval:
        low, high = (_amount(found, end) for end in found.gain_interval)
        gain += f" (95% interval {low} to {high})"
    elif value:
        gain += f" ({abs(found.gain / value):.1%})"
    if found.verdict == "better":
        return f"Better than {start} by {gain}."
    return f"Unclear whether it beats {start}: the gain is {gain}."


def _amount(found: Best, gain: float) -> str:
    return f"{gain:.1f}" if found._in_elo else cell(gain)

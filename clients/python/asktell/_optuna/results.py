"""What a study wants and what its trials came to, as a session's fields and results."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from asktell._optuna.space import ScriptSpace

# Optuna takes an infinite constraint, and a session only finite ones.
_LARGEST_CONSTRAINT = 1e100


def wanted(study: Study) -> dict[str, Any]:
    """The fields of the session that say what is better."""
    directions = [each.name.lower() for each in study.directions]
    if len(directions) == 1:
        return {"direction": directions[0]}
    names = list(map(ScriptSpace().key, study.metric_names or ()))  # as in its data frame
    if len(set(names)) != len(directions):
        names = [f"values_{i}" for i in range(len(directions))]
    return {"objectives": dict(zip(names, directions, strict=True))}


def result(
    objectives: Iterable[str], trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
) -> dict[str, Any]:
    """The fields of a tell. A pruned trial's value is only an intermediate one, and is not told."""
    if state == TrialState.PRUNED:
        step = "" if trial.last_step is None else f" at step {trial.last_step}"
        return {"error": f"pruned by Optuna{step}"}
    if state != TrialState.COMPLETE or values is None:
        return {"error": "failed in Optuna"}
    if not all(map(math.isfinite, values)):
        return {"error": "the objective's value is infinite"}
    told = (
        {"metrics": dict(zip(objectives, values, strict=True))}
        if objectives
        else {"value": values[0]}
    )
    return {**told, "constraints": _constraints(trial) or None}


def _constraints(trial: FrozenTrial) -> list[float]:
    """Those of a `constraints_func`, then those of `Trial.set_constraint` by name."""
    attributes = trial.system_attrs
    named = [attributes[key] for key in sorted(attributes) if key.startswith("constraints:")]
    return [
        max(-_LARGEST_CONSTRAINT, min(float(each), _LARGEST_CONSTRAINT))
        for each in (*(attributes.get("constraints") or ()), *named)
    ]

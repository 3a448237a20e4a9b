"""Sessions and trials as their owners see them."""

from typing import Any

import numpy as np
import orjson

from asktell_service.space import Space
from asktell_service.store.sessions import SessionRow
from asktell_service.store.trials import Stored
from asktell_service.times import moment


def session_view(row: SessionRow, definition: dict[str, Any]) -> dict[str, Any]:
    progress = orjson.loads(row.progress)
    return {
        "name": row.name,
        "uid": row.uid,
        "status": row.status,
        "finish_reason": row.finish_reason,
        **definition,
        "max_trials": row.max_trials,
        "target": row.target,
        "lease_seconds": row.lease_seconds,
        **{name: progress[name] for name in ("generation", "population", "spread")},
        **{name: progress[name] for name in ("restarts", "restart_reason")},
        "counts": {
            name: getattr(row, name) for name in ("pending", "complete", "failed", "expired")
        },
        "imported": row.imported,
        "best_value": row.best_value,
        "metrics": row.metric_names.split(),
        "created_at": moment(row.created_at),
        "updated_at": moment(row.updated_at),
    }


def trial_view(stored: Stored, space: Space) -> dict[str, Any]:
    trial, vectors = stored
    return {
        "id": trial.id,
        "status": trial.status,
        "params": vectors and space.params(np.frombuffer(vectors.user_values).copy()),
        "value": trial.value,
        "metrics": orjson.loads(trial.metrics or "{}"),
        "constraints": orjson.loads(trial.constraints or "[]"),
        "feasible": None if trial.violation is None else trial.violation == 0,
        "error": trial.error,
        "worker": trial.worker,
        "seed": trial.seed,
        "generation": trial.generation,
        "created_at": moment(trial.created_at),
        "expires_at": moment(trial.expires_at if trial.status == "pending" else None),
        "finished_at": moment(trial.finished_at),
    }

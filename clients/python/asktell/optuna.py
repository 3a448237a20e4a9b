"""An Optuna sampler whose trials come from an asktell session. Needs the `optuna` extra."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.trial import FrozenTrial, TrialState

from asktell import _server
from asktell._client import Client, local
from asktell._optuna import results
from asktell._optuna.link import Link
from asktell._session import Session

__all__ = ["Sampler"]

_FROM_THE_STUDY = ("name", "space", "rules", "direction", "objectives", "goals", "matches")


class Sampler(BaseSampler):
    """Searches in the session that has the study's name, and creates it after the first trial.

    `client` defaults to the server at ASKTELL_URL, or else to the database of `asktell serve`.
    `constraints_func` is as for Optuna's own samplers. `session_fields` are as for
    `Client.session`, such as seed, noisy and algorithm.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        **session_fields: Any,
    ) -> None:
        for name in session_fields.keys() & _FROM_THE_STUDY:
            raise TypeError(f"Sampler takes no {name}: the study decides what is searched for")
        self._given_client = self._client = client
        self._constraints_func = constraints_func
        self._fields = session_fields
        self._random = RandomSampler(session_fields.get("seed"))
        self._links: dict[str, Link] = {}
        self._lock = threading.Lock()

    def session(self, study: Study) -> Session | None:
        """The study's present session; None until a trial has shown its parameters."""
        return self._link(study).session

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        # A trial's values are asked for together all the same. Handing them over one at a time
        # shows the range that the script wants now; Optuna would silently redraw a misfit.
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._link(study)  # refuses an unfit study, also where the space is empty
        return {
            name: self.sample_independent(study, trial, name, distribution)
            for name, distribution in search_space.items()
        }

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        link = self._link(study)
        with suppress(KeyError):
            return link.sample(trial, param_name, param_distribution)
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        link = self._link(study)
        try:
            if self._constraints_func:
                _process_constraints_after_trial(self._constraints_func, study, trial, state)
                trial = study._storage.get_trial(trial._trial_id)
        except Exception:
            state = TrialState.FAIL  # whether it is feasible is not known
            raise
        finally:
            link.finish(trial, results.result(link.objectives, trial, state, values))
        if link.is_over():
            with suppress(RuntimeError):  # outside `Study.optimize` there is no loop to stop
                study.stop()

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def _link(self, study: Study) -> Link:
        study = getattr(study, "_study", study)  # HyperbandPruner shows one bracket only
        with self._lock:
            if self._client is None:
                is_remote = os.environ.get("ASKTELL_URL") or not _server.is_installed()
                self._client = Client() if is_remote else local()
            if study.study_name not in self._links:
                self._links[study.study_name] = Link(self._client, study, self._fields)
            return self._links[study.study_name]

    def __getstate__(self) -> dict[str, Any]:
        """A pickled study finds its session again by name."""
        return vars(self) | {"_client": self._given_client, "_links": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

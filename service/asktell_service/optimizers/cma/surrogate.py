"""Saves evaluations with a model of the recent results (lq-CMA-ES, Hansen 2019).

Each generation draws its candidates up front and hands them out best first. Once the model ranks
the latest results well enough, it ranks the candidates too, and the rest are never evaluated.
"""

import math
from typing import NamedTuple

import numpy as np

from asktell_kernels._quadratic import kendall_tau
from asktell_service.optimizers.cma import quadratic
from asktell_service.optimizers.cma.distribution import Distribution
from asktell_service.optimizers.cma.gaussian import Gaussian, Roots
from asktell_service.optimizers.cma.quadratic import Basis
from asktell_service.optimizers.protocol import Floats
from asktell_service.optimizers.state import State, part

K = dict(
    tau=0.85, window=15, keep=0.75, size=2.0, radius=1.0, min=1.1, top=20, warp=0, more=1, loo=0
)


@part("cma.archive")
class Archive(NamedTuple):
    points: Floats  # as evaluated, oldest first
    losses: Floats  # infinite for failed and infeasible trials


@part("cma.candidates")
class Candidates(NamedTuple):
    points: Floats  # those not yet handed out come last, best first
    handed: int
    due: int  # the model is tested once this many results are in


class Model(NamedTuple):
    basis: Basis
    coefficients: Floats
    trusted: bool

    def predict(self, points: Floats) -> Floats:
        return self.basis.rows(self.basis.distribution.domain.snap(points)).dot(self.coefficients)


class Surrogate:
    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution
        terms = quadratic.flat_terms(distribution) + quadratic.curved_terms(distribution, math.inf)
        self.capacity = max(20, int(K["size"] * terms))

    def forget(self, state: State) -> None:
        state.put(Archive(np.empty((0, self._distribution.domain.size)), np.empty(0)))

    def record(self, state: State, points: Floats, losses: Floats, violations: Floats) -> None:
        old, kept = state.get(Archive), slice(-self.capacity, None)
        points = np.concatenate([old.points, self._distribution.domain.snap(points[kept])])
        losses = np.concatenate([old.losses, np.where(violations > 0, np.inf, losses)])
        state.put(Archive(points[kept], losses[kept]))

    def hand_out(self, state: State, count: int) -> Floats:
        """Up to `count` candidates."""
        points, handed, due = state.get(Candidates)
        taken = points[handed : handed + count]
        if len(taken):
            state.put(Candidates(points, handed + len(taken), due))
        return taken.copy()

    def fit(self, state: State) -> Model | None:
        points, losses = state.get(Archive)
        used = min(int(K["keep"] * (losses.size + 1)), np.count_nonzero(losses < np.inf))
        if used < 3:
            return None
        best = losses.argsort(kind="stable")[:used]
        curved = quadratic.curved_terms(self._distribution, used / K["min"])
        basis = Basis(self._distribution, state.get(Gaussian), state.get(Roots), curved)
        rows = basis.rows(points)
        targets = losses[best] / 2 - losses[best[0]] / 2
        if not targets[-1]:
            return None
        targets = targets / targets[-1]
        weights = np.arange(used, 0, -1) * ((K["top"] - 1) / used) + 1
        if K["warp"]:
            mid = targets[used // 2] + 1e-12
            t = np.array(
                [
                    targets,
                    np.sqrt(targets + 0.1 * mid),
                    np.log(targets + mid),
                    (targets + 0.3 * mid) ** 2,
                    np.log(targets + 0.1 * mid),
                ]
            ).T
            t = t - t[0]
            own = rows[best]
            cs = quadratic.solve(own * weights[:, None], t * weights[:, None])
            pr = cs.T.dot(own.T)
            taus = [kendall_tau(targets, p) for p in pr]
            taus[0] += K["warp"] * (1 - taus[0])
            coefficients = cs[:, int(np.argmax(taus))].copy()
        else:
            coefficients = quadratic.solve(rows[best] * weights[:, None], targets * weights)
        if not np.isfinite(coefficients).all():
            return None
        latest = slice(-K["window"], None)
        tau = kendall_tau(losses[latest], rows[latest].dot(coefficients))
        return Model(basis, coefficients, tau >= K["tau"])

    def propose(self, state: State, model: Model | None, samples: Floats) -> None:
        """Begin a generation with these candidates, one replaced by the model's minimum."""
        if model:
            size = self._distribution.ordered.size
            lowest = model.basis.minimum(model.coefficients, K["radius"] * (math.sqrt(size) + 2))
            samples[0] = self._distribution.centre(state)
            samples[0, self._distribution.ordered] = lowest
            samples = samples[model.predict(samples).argsort(kind="stable")]
        due = max(1 + len(samples) // 50, 3 - state.get(Archive).losses.size)
        state.put(Candidates(samples, 0, due))

    def postpone(self, state: State, model: Model | None, results: int) -> None:
        """The model failed its test: sort what is left by it, and wait for half as many more."""
        points, handed, _ = state.get(Candidates)
        if model and handed < len(points):
            left = points[handed:]
            left = left[model.predict(left).argsort(kind="stable")]
            points = np.concatenate([points[:handed], left])
        state.put(Candidates(points, handed, results + (results + 1) // 2))

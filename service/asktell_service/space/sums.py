"""Rules that share numbers, taken together: the region that they allow, and a point in it."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from asktell_kernels import random_normal
from asktell_kernels.search import rules as kernels
from asktell_service.errors import Invalid, quote
from asktell_service.space.axes import Floats
from asktell_service.space.number import Number
from asktell_service.space.parameter import Parameter
from asktell_service.space.rule import FARTHEST, Sum, narrowed
from asktell_service.space.tie import Mask, Tie

_MOST_NUMBERS, _MOST_RULES = 200, 100  # that are tied together
_MOST_STEPS = 1e9  # from its start, for a stepped number with no bound
_TOLERANCE = 1e-13  # of the size of a sum's terms: a spreadsheet keeps 15 digits
_LEAST_SPREAD = 1e-6  # of the largest: a projection cannot tell a smaller one from a constant
_WORK, _MOST_NODES, _FIRST_POINT_PATIENCE = 2_000_000, 20_000, 4
_PROBES = 16
_LISTED = 3


class BrokenStart(Invalid):
    """The starts of the parameters in `names` leave no point that meets the rules."""

    def __init__(self, message: str, names: list[str]) -> None:
        super().__init__(message)
        self.names = names


def tie_together(sums: Sequence[Sum], parameters: Mapping[str, Parameter]) -> list["Sums"]:
    """The sums in groups, no two of which share a number."""
    found: list[tuple[set[str], list[int]]] = []
    for i, each in enumerate(sums):
        names, members, apart = set(each.weights), [i], []
        for group in found:
            if group[0].isdisjoint(each.weights):
                apart.append(group)
            else:
                names, members = names | group[0], members + group[1]
        found = [*apart, (names, sorted(members))]
    numbers = cast(Mapping[str, Number], parameters)
    return [Sums([sums[i] for i in members], numbers) for _, members in found]


class Sums(Tie):
    """Building one narrows its numbers' ranges, and centres their search on an allowed point."""

    def __init__(self, sums: Sequence[Sum], parameters: Mapping[str, Number]) -> None:
        self.sums = sums
        self.numbers = {
            name: parameters[name] for name in sorted({n for s in sums for n in s.weights})
        }
        if len(self.numbers) > _MOST_NUMBERS or len(sums) > _MOST_RULES:
            raise Invalid(
                f"{sums[0].label} is one of {len(sums)} rules that tie {len(self.numbers)} numbers"
                f" together, and the limits are {_MOST_RULES} and {_MOST_NUMBERS}"
            )
        self._weights = np.array([[s.weights.get(n, 0) for n in self.numbers] for s in sums], float)
        self._grains = np.array([each.grain for each in sums], float)
        size = len(self.numbers)
        self._nodes = min(_MOST_NODES, max(8 * size, _WORK // (size * (size + len(sums)))))
        self._read_axes()
        self._refuse_contradiction()
        bounds, given = narrowed(sums, self.numbers), self._given()
        if bounds is None:
            raise self._no_point()
        for (name, number), start in zip(self.numbers.items(), given, strict=True):
            if start < bounds[name][0] or start > bounds[name][1]:
                self._first_point(given)
            number.narrow(*bounds[name], None)
        self._read_axes()
        self.first = self._first_point(given)
        for (name, number), centre in zip(self.numbers.items(), self.first.tolist(), strict=True):
            number.narrow(*bounds[name], centre)
        self._read_axes()

    def allowed(self, rows: Floats, fold: bool) -> Floats:
        moved, outcomes = self._confine(rows, fold=fold, nodes=self._nodes)
        moved[(outcomes != kernels.FOUND) | ~self.holds(moved)] = self.first
        return moved

    def projected(self, rows: Floats) -> Floats:
        moved, outcomes = self._confine(rows)
        moved[outcomes != kernels.FOUND] = self.first
        return moved

    def holds(self, rows: Floats) -> Mask:
        return np.all(self.may_hold(rows, rows), axis=1)

    def may_hold(self, low: Floats, high: Floats) -> Mask:
        """(n, rules) whether a rule is met anywhere between these (n, numbers) corners."""
        plus, minus = self._weights.clip(min=0).T, self._weights.clip(max=0).T
        low, high = (corner.clip(-2 * FARTHEST, 2 * FARTHEST) for corner in (low, high))
        least, most = low @ plus + high @ minus, high @ plus + low @ minus
        sizes = np.maximum(np.abs(low), np.abs(high)) + kernels.LEAST_SIZE * self.spreads(high)
        slack = np.minimum(_TOLERANCE * sizes @ (plus - minus), self._widest_slack)
        return (most >= self._ends[:, 0] - slack) & (least <= self._ends[:, 1] + slack)

    def room(self, rows: Floats, unset: Mask, name: str) -> tuple[Floats, Floats]:
        """For each row, a range outside which one of the `unset` stepped numbers breaks a rule."""
        j = list(self.numbers).index(name)
        own = self._weights[:, j] != 0
        weights, others = self._weights[own], unset & (np.arange(unset.size) != j)
        terms = np.sort(weights[:, others] * self._box[:, None, others], axis=0).sum(axis=2)
        gaps = self._ends[own].T - terms[::-1]
        ends = (gaps[:, None] - rows[:, ~unset] @ weights[:, ~unset].T) / weights[:, j]
        slack = self._steps[1, j] / self._steps[2, j] / 1000
        return ends.min(axis=0).max(axis=1) - slack, ends.max(axis=0).min(axis=1) + slack

    def spreads(self, rows: Floats) -> Floats:
        spreads = (self._scales * np.where(self._logs, np.abs(rows), 1)).clip(
            1 / FARTHEST, FARTHEST
        )
        least = _LEAST_SPREAD * (spreads * self._influence).max(axis=1, keepdims=True)
        return np.maximum(spreads, least / self._influence)

    def check(self, row: Floats) -> None:
        for i in np.flatnonzero(~self.may_hold(row[None], row[None])[0]).tolist():
            raise Invalid(f"breaks {self.sums[i].label}: the sum is {self._weights[i] @ row:.15g}")

    def refuse_if_tangled(self) -> None:
        """Where allowed points cannot be found, trials would keep falling back on the first."""
        normals = random_normal(_PROBES * self.first.size, 0).reshape(_PROBES, -1)
        probes = (self.first + normals * self.spreads(self.first[None])).clip(*self._box)
        failures = 0
        for probe in probes:
            moved, outcome = self._confine(probe[None], fold=True, nodes=self._nodes)
            failures += outcome[0] != kernels.FOUND or not self.holds(moved)[0]
            if failures > _PROBES / 4:
                raise self._too_hard()

    def _read_axes(self) -> None:
        axes = np.concatenate([number.axes for number in self.numbers.values()])
        self._logs, sizes = axes["log"] > 0, axes["stride"] / axes["divisor"]
        self._box = np.array([axes["smallest"], axes["largest"]]).clip(-FARTHEST, FARTHEST)
        varies = self._box[0] < self._box[1]
        self._scales = np.where(varies, axes["scale"], 0)
        with np.errstate(over="ignore"):
            middle = np.where(self._logs, np.exp(axes["origin"]), axes["origin"])
        self._middle = np.where(varies, middle, self._box[0]).clip(*self._box)
        for side, sign in enumerate((-1, 1)):
            endless = (sizes > 0) & (self._box[side] == sign * FARTHEST)
            self._box[side, endless] = (self._middle + sign * _MOST_STEPS * sizes)[endless]
        weights = np.abs(self._weights)
        self._influence = (weights / weights.max(axis=1, keepdims=True)).max(axis=0)
        # Coarse steps are rounded first, so that fine ones can make up the difference.
        ranks = np.unique(np.float32(self._influence * sizes), return_inverse=True)[1]
        self._steps = np.array([axes["base"], axes["stride"], axes["divisor"], ranks])
        self._ends = np.array([(each.low, each.high) for each in self.sums], float)
        # With room for twice the rounding error between two sums, the nearest one is exact.
        errors = 2.0**-52 * ((weights > 0).sum(axis=1) + 2) * (weights @ np.abs(self._box).max(0))
        is_exact, is_range = self._grains > 4 * errors, self._ends[:, 0] < self._ends[:, 1]
        self._widest_slack = np.where(is_exact, self._grains / 2, np.inf)
        self._limits = np.c_[self._ends, is_range & ~is_exact]
        self._inexact = np.flatnonzero((self._grains > 0) & ~is_exact & ~is_range)

    def _confine(
        self,
        rows: Floats,
        *,
        fold: bool = False,
        nodes: int = 0,
        box: Floats | None = None,
        rules: list[int] | slice = slice(None),
    ) -> tuple[Floats, np.ndarray]:
        box = self._box if box is None else box
        rows, outcomes = np.ascontiguousarray(rows.clip(*box)), np.empty(len(rows), np.int64)
        region = self._weights[rules], np.ascontiguousarray(self._limits[rules]), box, self._steps
        kernels.confine(rows, self.spreads(rows), *region, fold, nodes, outcomes)
        return rows, outcomes

    def _given(self) -> Floats:
        starts = (number.start for number in self.numbers.values())
        return np.array([np.nan if start is None else start.item() for start in starts])

    def _refuse_contradiction(self) -> None:
        """Name as few rules as still leave no point."""
        rules = list(range(len(self.sums)))
        if self._confine(self._middle[None])[1] == kernels.FOUND:
            return
        for rule in rules.copy():
            fewer = [each for each in rules if each != rule]
            if self._confine(self._middle[None], rules=fewer)[1] != kernels.FOUND:
                rules = fewer
        raise Invalid(f"no point within the parameters' bounds meets {self._listed(rules)}")

    def _first_point(self, given: Floats) -> Floats:
        """The allowed point nearest to the middle that has the `given` starts, NaN for none."""
        for i in self._inexact.tolist():
            raise Invalid(
                f"{self.sums[i].label} has too many digits for its sum to be exact;"
                " round its weights, narrow its parameters' bounds, or give it a range"
            )
        free, nodes = np.isnan(given), _FIRST_POINT_PATIENCE * self._nodes
        if not free.any() and self.holds(given[None])[0]:
            return given
        pinned = np.where(free, self._box, given)
        point, outcome = self._confine(self._middle[None], nodes=nodes, box=pinned)
        if outcome == kernels.FOUND and self.holds(point)[0]:
            return self._shortened(point[0], free)
        if outcome != kernels.IMPOSSIBLE:
            raise self._too_hard()
        if free.all() or self._confine(self._middle[None], nodes=nodes)[1] == kernels.IMPOSSIBLE:
            raise self._no_point()
        broken = np.flatnonzero(~self.may_hold(pinned[:1], pinned[1:])[0])[:1].tolist()
        involved = ~free & (self._weights[broken or slice(None)] != 0).any(axis=0)
        names = [name for name, kept in zip(self.numbers, involved, strict=True) if kept]
        raise BrokenStart(
            f"space: the start of {', '.join(map(quote, names[:10]))} breaks {self._listed(broken)}"
            + ", whatever the other parameters are" * bool(free.any()),
            names,
        )

    def _shortened(self, point: Floats, free: Mask) -> Floats:
        """Without the last digits that moving it has left, if the rules then hold exactly."""
        short = np.array([float(f"{value:.12g}") for value in point]).clip(*self._box)
        short = np.where(free & (self._steps[1] == 0), short, point)
        by_name = dict(zip(self.numbers, short.tolist(), strict=True))
        return short if all(each.holds(by_name) for each in self.sums) else point

    def _no_point(self) -> Invalid:
        where = "on the parameters' steps" if self._steps[1].any() else "within the bounds"
        return Invalid(f"no point {where} meets {self._listed()}")

    def _too_hard(self) -> Invalid:
        return Invalid(
            f"points that meet {self._listed()} are too hard to find, if there are any;"
            " give a rule a range, use rounder weights, or work one parameter out from the others"
        )

    def _listed(self, rules: Sequence[int] = ()) -> str:
        labels = [self.sums[i].label for i in rules or range(len(self.sums))]
        more = len(labels) - _LISTED
        return " and ".join(labels[:_LISTED]) + f" and {more} more" * (more > 0)

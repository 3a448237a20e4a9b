"""Problems whose parameters depend on choices. Each is made from a seed; lower is better."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Params = dict[str, Any]


class Conditional(NamedTuple):
    space: dict[str, Params]  # parents come first
    loss: Callable[[Params], float]


def _float(low: float, high: float, log: bool = False, **when: list[Any]) -> Params:
    return {"type": "float", "low": low, "high": high, "log": log, "when": when or None}


def _int(low: int, high: int, log: bool = False, **when: list[Any]) -> Params:
    return _float(low, high, log, **when) | {"type": "int"}


def _choice(*values: Any, **when: list[Any]) -> Params:
    return {"type": "choice", "values": list(values), "when": when or None}


def _branches(seed: int, count: int, shape: Callable[[np.ndarray], float]) -> Conditional:
    """Each value of a choice has a floor, two to four numbers and a steepness of its own."""
    rng = np.random.default_rng(seed)
    space = {"kind": _choice(*range(count)), "s0": _float(0, 1), "s1": _float(0, 1)}
    names = [[f"x{k}_{i}" for i in range(rng.integers(2, 5))] for k in range(count)]
    space |= {name: _float(0, 1, kind=[k]) for k, own in enumerate(names) for name in own}
    best = [rng.uniform(0.05, 0.95, len(own) + 2) for own in names]
    floors, slopes = rng.permutation(count) / count, np.exp(rng.uniform(0, 2.3, count))

    def loss(params: Params) -> float:
        k = params["kind"]
        gaps = np.array([params[name] for name in [*names[k], "s0", "s1"]]) - best[k]
        return float(floors[k] + slopes[k] * shape(gaps))

    return Conditional(space, loss)


def bowls(seed: int) -> Conditional:
    return _branches(seed, 4, lambda gaps: gaps @ gaps)


def ripples(seed: int) -> Conditional:
    return _branches(seed, 6, lambda x: np.sum(np.abs(x) / 3 + 0.03 * (1 - np.cos(25 * x))))


def switches(seed: int) -> Conditional:
    """Five features, each of which helps only once its own two numbers are tuned, if at all."""
    rng = np.random.default_rng(seed)
    best, gains = rng.uniform(0.1, 0.9, (5, 2)), rng.uniform(-0.15, 0.5, 5)
    space = {f"on{k}": _choice(False, True) for k in range(5)}
    space |= {f"x{k}_{i}": _float(0, 1, **{f"on{k}": [True]}) for k in range(5) for i in (0, 1)}

    def loss(params: Params) -> float:
        on = [k for k in range(5) if params[f"on{k}"]]
        gaps = np.array([params[f"x{k}_{i}"] - best[k, i] for k in on for i in (0, 1)])
        return float(gains.clip(min=0).sum() - gains[on].sum() + 2 * gaps @ gaps)

    return Conditional(space, loss)


def tree(seed: int) -> Conditional:
    """After Jenatton et al. 2017: three levels of choices, with numbers shared along the way."""
    rng = np.random.default_rng(seed)
    floors, best = rng.permutation(8) / 10, rng.uniform(-0.8, 0.8, 8)
    space = {"c": _choice(0, 1)}
    for path in ("0", "1", "00", "01", "10", "11"):
        space[f"c{path}"] = _choice(0, 1, **{f"c{path[:-1]}": [int(path[-1])]})
    space |= {f"r{k}": _float(0, 1, c=[k]) for k in (0, 1)}
    paths = [f"{k:03b}" for k in range(8)]
    space |= {f"x{path}": _float(-1, 1, **{f"c{path[:2]}": [int(path[2])]}) for path in paths}

    def loss(params: Params) -> float:
        k = next(k for k, path in enumerate(paths) if f"x{path}" in params)
        return float(floors[k] + (params[f"x{paths[k]}"] - best[k]) ** 2 + params[f"r{k // 4}"])

    return Conditional(space, loss)


def loadout(seed: int) -> Conditional:
    """The seconds that a weapon takes to kill an armoured, dodging monster."""
    armour, dodge, health = np.random.default_rng(seed).uniform([2, 0.1, 200], [14, 0.9, 600])
    space = {
        "weapon": _choice("axe", "dagger", "bow", "staff"),
        "weight": _float(0.5, 12, True, weapon=["axe", "dagger"]),
        "poison": _choice(False, True, weapon=["dagger", "bow"]),
        "dose": _float(0, 1, poison=[True]),
        "draw": _float(0.1, 4, weapon=["bow"]),
        "arrows": _int(1, 6, weapon=["bow"]),
        "spell": _choice("bolt", "storm", weapon=["staff"]),
        "mana": _float(1, 100, True, weapon=["staff"]),
        "radius": _float(0.5, 8, spell=["storm"]),
        "aim": _float(0, 2),
    }

    def loss(p: Params) -> float:
        if p["weapon"] == "bow":
            hit, hits = 45 * math.tanh(p["draw"]) / p["arrows"] ** 0.6, p["arrows"]
            delay = 0.5 + p["draw"] + 0.12 * hits
        elif p["weapon"] == "staff":
            radius = p.get("radius", 1.0)
            hit, hits = 9 * p["mana"] ** 0.6 / radius**0.8, 1 + dodge * math.log(radius) * 2.5
            delay = 0.8 + p["mana"] / 18
        else:
            edge, swing = (21, 0.7) if p["weapon"] == "axe" else (11, 0.2)
            hit, hits, delay = edge * p["weight"] ** 0.6, 1, swing + 0.22 * p["weight"]
        dose = p.get("dose", 0)
        damage = hit * (1 - dose**2 / 2) * hit / (hit + 3 * armour) + 9 * dose * p.get("poison", 0)
        chance = 1 - dodge * math.exp(-3 * p["aim"])
        return float(health * (delay + p["aim"]) / (max(hits, 0.05) * damage * chance))

    return Conditional(space, loss)


def training(seed: int) -> Conditional:
    """The log of the loss after 40 steps of a chosen method on an ill-conditioned regression."""
    rng = np.random.default_rng(seed)
    x = (
        rng.normal(size=(40, 8))
        * np.logspace(0, -1.5, 8)
        @ np.linalg.qr(rng.normal(size=(8, 8)))[0]
    )
    y = x @ rng.normal(size=8) * 3
    space = {
        "method": _choice("plain", "momentum", "adam", "rmsprop"),
        "rate": _float(1e-3, 10, True),
        "friction": _float(0.005, 1, True, method=["momentum", "adam"]),
        "nesterov": _choice(False, True, method=["momentum"]),
        "forgetting": _float(1e-4, 0.9, True, method=["adam", "rmsprop"]),
        "schedule": _choice("constant", "decay", "drop"),
        "decay": _float(1e-3, 0.5, True, schedule=["decay"]),
        "drop_at": _int(1, 39, schedule=["drop"]),
        "drop_to": _float(0.01, 1, True, schedule=["drop"]),
    }

    def loss(p: Params) -> float:
        w, m, v = np.zeros((3, 8))
        keep, forget = 1 - p.get("friction", 1), p.get("forgetting")
        for t in range(1, 41):
            g = (x.T @ (x @ w - y) / 40).clip(-1e3, 1e3)
            m = keep * m + g
            step = g + keep * m if p.get("nesterov") else m
            if forget:
                v += forget * (g * g - v)
                step = (1 - keep) * m / (1 - keep**t) / np.sqrt(v / (1 - (1 - forget) ** t) + 1e-16)
            factor = (1 - p.get("decay", 0)) ** t * (
                p["drop_to"] if t > p.get("drop_at", 40) else 1
            )
            w = w - p["rate"] * factor * step
        return math.log10(np.mean((x @ w - y) ** 2))

    return Conditional(space, loss)


def _models(seed: int, classify: bool) -> Conditional:
    from sklearn import datasets, linear_model, neighbors, svm
    from sklearn import tree as trees

    x, y = (datasets.load_digits if classify else datasets.load_diabetes)(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = order[:200], order[200:700]
    x, y = (x - x.mean()) / x.std(), y if classify else (y - y.mean()) / y.std()
    space = {
        "model": _choice("linear", "svm", "neighbours", "tree"),
        "alpha": _float(1e-4, 1e5, True, model=["linear"]),
        "c": _float(1e-3, 1e3, True, model=["svm"]),
        "kernel": _choice("rbf", "poly", "sigmoid", model=["svm"]),
        "gamma": _float(1e-5, 1, True, model=["svm"]),
        "degree": _int(2, 5, kernel=["poly"]),
        "offset": _float(-1, 1, kernel=["poly", "sigmoid"]),
        "k": _int(1, 100, True, model=["neighbours"]),
        "weights": _choice("uniform", "distance", model=["neighbours"]),
        "depth": _int(1, 20, model=["tree"]),
        "leaf": _int(1, 50, True, model=["tree"]),
    }

    def build(p: Params) -> Any:
        if p["model"] == "linear":
            return (linear_model.RidgeClassifier if classify else linear_model.Ridge)(p["alpha"])
        if p["model"] == "svm":
            shape = {"degree": p.get("degree", 3), "coef0": p.get("offset", 0), "max_iter": 2000}
            kind = svm.SVC if classify else svm.SVR
            return kind(C=p["c"], kernel=p["kernel"], gamma=p["gamma"], **shape)
        if p["model"] == "neighbours":
            kind = neighbors.KNeighborsClassifier if classify else neighbors.KNeighborsRegressor
            return kind(p["k"], weights=p["weights"])
        kind = trees.DecisionTreeClassifier if classify else trees.DecisionTreeRegressor
        return kind(max_depth=p["depth"], min_samples_leaf=p["leaf"], random_state=0)

    def loss(params: Params) -> float:
        with warnings.catch_warnings(action="ignore"):  # a solver that stops at `max_iter`
            return 1 - float(build(params).fit(x[train], y[train]).score(x[test], y[test]))

    return Conditional(space, loss)


def digits(seed: int) -> Conditional:
    """The share of handwritten digits that a choice of scikit-learn classifier gets wrong."""
    return _models(seed, classify=True)


def diabetes(seed: int) -> Conditional:
    """The share of the variance that a choice of scikit-learn regressor leaves unexplained."""
    return _models(seed, classify=False)


TUNED_ON = (bowls, ripples, switches)
HELD_OUT = (tree, loadout, training, digits, diabetes)

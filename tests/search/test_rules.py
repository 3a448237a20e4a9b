"""Searches under rules, orders and conditions: no trial breaks one, and optima are found."""

import numpy as np
import pytest

from asktell_service.optimizers import ALGORITHMS
from testbed.ruled import every_trial, faults, random_session
from testbed.searches import Driver, Outcome, floats
from testbed.seeds import generator, on_most_seeds

every = pytest.mark.parametrize("algorithm", sorted(ALGORITHMS))
KINDS = {
    "exact": {},
    "noisy": {"noisy": True},
    "goals": {"goals": {"size": {"low": 1, "high": 2}}},
}


def outcome(kind, params, rng):
    size = sum(np.sum(np.sin(each)) for each in params.values() if not isinstance(each, str))
    size = float(size + (kind == "noisy") * rng.normal())
    return Outcome(metrics={"size": size}) if kind == "goals" else size


@every
@pytest.mark.parametrize(
    ("kind", "seeds"),
    [("exact", [0]), *(pytest.param(k, [1, 2], marks=pytest.mark.slow) for k in KINDS)],
)
def test_no_trial_or_recommendation_breaks_a_rule_or_a_condition(algorithm, kind, seeds):
    for seed in seeds:
        rng = generator([*ALGORITHMS].index(algorithm) + 10 * seed + 100 * [*KINDS].index(kind))
        session = random_session(rng)
        driver = Driver(algorithm=algorithm, seed=seed, limit=48, **session, **KINDS[kind])
        driver.run(lambda params, rng=rng: outcome(kind, params, rng), 48, count=6)
        found = [*(trial.params for trial in driver.trials), driver.recommend()[0]]
        assert [fault for params in found for fault in faults(session, params)] == []
        assert driver.progress.restart_reason != "numerical breakdown"


SMALL = {
    "space": {
        "weapon": {"type": "choice", "values": ["axe", "bow"]},
        "near": {"type": "int", "low": 0, "high": 2, "when": {"weapon": ["bow"]}},
        "far": {"type": "int", "low": 0, "high": 2, "when": {"weapon": ["bow"]}},
        **{name: {"type": "int", "low": 0, "high": 3} for name in "abc"},
    },
    "rules": [
        {"sum": {"a": 1, "b": 1, "c": 2}, "low": 3, "high": 3},
        {"sum": {"near": 1, "far": -1}, "high": 0},
    ],
}


@pytest.mark.parametrize("algorithm", sorted(ALGORITHMS.keys() - {"gp"}))
def test_a_small_space_is_exhausted_by_its_allowed_trials_each_asked_once(algorithm):
    driver = Driver(algorithm=algorithm, **SMALL).run(
        lambda p: sum(p[n] for n in "ab"), 99, count=7
    )
    asked, allowed = (trial.params for trial in driver.trials), every_trial(SMALL)
    assert sorted(sorted(p.items()) for p in asked) == sorted(sorted(p.items()) for p in allowed)
    assert driver.search.finish_reason(driver.state) == "exhausted"


def test_a_space_is_small_by_the_trials_that_it_allows():
    space = {name: {"type": "int", "low": 0, "high": 99} for name in "abcd"}
    equal = [{"sum": {"a": 1, other: -1}, "low": 0, "high": 0} for other in "bcd"]
    assert len(Driver(space, "random", rules=equal).ask(500)) == 100


@on_most_seeds
def test_five_integers_that_sum_to_30_reach_the_exact_optimum():
    rng, names = generator(), "abcde"
    best, root = rng.multinomial(30, rng.dirichlet(np.ones(5))), rng.normal(size=(7, 5))
    space = {name: {"type": "int", "low": 0, "high": 30} for name in names}
    driver = Driver(space, "auto", rules=[{"sum": dict.fromkeys(names, 1), "low": 30, "high": 30}])
    driver.run(lambda p: np.square(root @ ([p[n] for n in names] - best)).sum(), 150, target=0)
    assert driver.best == 0


SHARES = {name: floats(0, 1) for name in "abcd"}
SHARE_RULES = [
    {"sum": dict.fromkeys("abcd", 1), "low": 1, "high": 1},
    {"sum": {"a": 1, "b": -1}, "high": 0},
]
WISH = {"a": 0.5, "b": 0.3, "c": 0.6, "d": -0.2}  # nearest: 4/15, 4/15, 7/15 and 0
LEAST = (7**2 + 1**2 + 4**2 + 6**2) / 30**2


def miss(params):
    return sum((params[name] - wish) ** 2 for name, wish in WISH.items())


@pytest.mark.parametrize(
    ("algorithm", "trials", "gap"),
    [("auto", 60, 1e-4), ("cma", 200, 1e-6), ("pso", 800, 1e-3), ("adam", 1200, 1e-3)],
)
@on_most_seeds
def test_an_optimum_where_rules_and_a_bound_meet_is_found(algorithm, trials, gap):
    driver = Driver(SHARES, algorithm, rules=SHARE_RULES).run(miss, trials, target=LEAST + gap)
    assert LEAST - 1e-12 <= driver.best <= LEAST + gap


@on_most_seeds
def test_a_told_gradient_leads_along_the_rules():
    def told(params):
        return Outcome(miss(params), gradient={n: 2 * (params[n] - WISH[n]) for n in WISH})

    driver = Driver(SHARES, "adam", rules=SHARE_RULES).run(told, 800, target=LEAST + 1e-5)
    assert driver.best <= LEAST + 1e-5


@on_most_seeds
def test_a_monotone_array_finds_the_nearest_rising_one():
    wish, nearest = np.array([1, 4, 2, 6, 9, 7]), np.array([1, 3, 3, 6, 8, 8])
    space = {"x": {"type": "array", "shape": [6], "low": 0, "high": 10, "monotone": "increasing"}}
    driver = Driver(space, "cma").run(lambda params: np.square(params["x"] - wish).sum(), 250)
    assert driver.best == pytest.approx(np.square(nearest - wish).sum(), abs=1e-4)


@pytest.mark.slow
@on_most_seeds
def test_a_fork_moves_inside_a_new_rule_and_out_of_a_lifted_one():
    free = Driver(SHARES, "cma").run(miss, 150)
    ruled = Driver(SHARES, "cma", rules=SHARE_RULES).inherit(free).run(miss, 150)
    session = {"space": SHARES, "rules": SHARE_RULES}
    assert not any(faults(session, trial.params) for trial in ruled.trials)
    assert ruled.best == pytest.approx(LEAST, abs=1e-5)
    assert Driver(SHARES, "cma").inherit(ruled).run(miss, 150).best == pytest.approx(0.04, abs=1e-4)


@on_most_seeds
def test_the_default_finds_a_branch_that_is_best_only_once_it_is_tuned():
    space = {"kind": {"type": "choice", "values": ["easy", "hard"], "start": "easy"}}
    space |= {name: floats(0, 1, when={"kind": ["easy"]}) for name in "ab"}
    space |= {name: floats(0, 1, when={"kind": ["hard"]}) for name in "xy"}

    def loss(p):
        if p["kind"] == "easy":
            return 1 + (p["a"] - 0.4) ** 2 + (p["b"] - 0.6) ** 2
        return 400 * ((p["x"] - 0.9) ** 2 + (p["y"] - 0.15) ** 2)

    assert Driver(space, "auto", restore=True).run(loss, 70, count=2, target=0.01).best <= 0.01


def test_a_branch_fixes_a_choice_and_those_that_it_needs():
    space = {
        "a": {"type": "choice", "values": [0, 1, 2]},
        "b": {"type": "bool", "when": {"a": [1, 2]}},
        "c": floats(0, 1, when={"b": [True]}),
        "d": floats(0, 1),
    }
    found = np.nan_to_num(Driver(space, "random").space.branches, nan=-1).round(9).tolist()
    assert found == [[0, 0, 0, -1], [1, 0, 0, -1], [1, 1, -1, -1], [2, 0, 0, -1], [2, 1, -1, -1]]


def test_added_results_say_nothing_about_a_parameter_that_they_lack():
    space = {"on": {"type": "bool"}, "x": floats(0, 1), "y": floats(0, 1, when={"on": [True]})}
    driver = Driver(space, "cma")
    driver.learn([{"on": False, "x": i / 200} for i in range(100)], np.arange(100.0))
    _, x, y = driver.search.optimizer.belief(driver.state).spread
    assert x < 0.3
    assert y == pytest.approx(1)

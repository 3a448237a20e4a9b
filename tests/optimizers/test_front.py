"""The search for several objectives."""

import math

import numpy as np
import pytest

from testbed.searches import Driver, Outcome, box, floats
from testbed.seeds import generator, on_most_seeds

AIMS = {"near": "minimize", "far": "minimize"}
POPULATION = {"surrogate": False}


def two_bowls(params, units=(1, 1)):
    """The front is the line from all 1 to all 3."""
    x = np.array(params["x"])
    near, far = (unit * np.square(x - at).mean() for at, unit in zip((1, 3), units, strict=True))
    return Outcome(metrics={"near": float(near), "far": float(far)})


def volume(outcomes):
    """The share of the true front's hypervolume, below (4, 4)."""
    rows = sorted((o.metrics["near"], o.metrics["far"]) for o in outcomes if o.metrics)
    near, far = np.minimum(rows, 4).T
    return np.diff([*near, 4]) @ (4 - np.minimum.accumulate(far)) / (40 / 3)


def found(driver):
    return volume(outcome for _, outcome in driver.history if not outcome.violation)


@on_most_seeds
def test_models_find_the_front_in_few_trials():
    assert found(Driver(box(4), "auto", objectives=AIMS).run(two_bowls, 30)) > 0.9


@on_most_seeds
def test_a_population_finds_it_with_results_out_of_order():
    driver, rng, out = Driver(box(6), "auto", POPULATION, objectives=AIMS), generator(), []
    for _ in range(60):
        out += driver.ask(64 - len(out))
        rng.shuffle(out)
        told, lost, out = out[:24], out[24:26], out[26:]
        driver.tell(told, [two_bowls(trial.params) for trial in told])
        driver.release(lost)
    assert found(driver) > 0.95


@pytest.mark.parametrize("options", [{}, POPULATION])
def test_units_and_restarts_change_no_trial(options):
    count = 60 if options else 12
    plain = Driver(box(3), "auto", options, objectives=AIMS).run(two_bowls, count, count=3)
    aims = AIMS | {"far": "maximize"}
    other = Driver(box(3), "auto", options, objectives=aims, restore=True)
    other.run(lambda params: two_bowls(params, (2.0**40, -(2.0**-30))), count, count=3)
    points = [np.array([trial.point for trial in each.trials]) for each in (plain, other)]
    assert points[0] == pytest.approx(points[1], abs=1e-6)


@on_most_seeds
def test_it_keeps_to_a_constraint_and_away_from_crashes():
    def play(params):
        x = params["x"]
        return Outcome() if x[0] > 2.5 else two_bowls(params)._replace(constraints=[1.5 - x[1]])

    later = Driver(box(2), "auto", objectives=AIMS).run(play, 35).history[15:]
    sound = [o for _, o in later if math.isfinite(o.loss) and not o.violation]
    assert len(sound) >= 11
    assert volume(sound) > 0.75


@on_most_seeds
def test_an_unbounded_search_leaves_its_first_box():
    driver = Driver({"x": {"type": "array", "shape": [2], "scale": 0.1}}, "auto", objectives=AIMS)
    assert found(driver.run(two_bowls, 40)) > 0.8


@on_most_seeds
def test_a_noisy_front_is_good_and_its_means_are_true():
    rng = generator()

    def play(params):
        metrics = two_bowls(params).metrics.items()
        return Outcome(metrics={name: mean + 0.5 * rng.normal() for name, mean in metrics})

    driver = Driver(box(2), "auto", objectives=AIMS, noisy=True, limit=80).run(play, 80, count=8)
    means = driver.search.means.front(driver.state).means
    true = [two_bowls(driver.space.params(values)) for values in means.places]
    errors = means.losses - [list(each.metrics.values()) for each in true]
    assert volume(true) > 0.85
    assert np.sqrt(np.square(errors).mean()) < 0.3


ODD = {
    "constant": lambda rng: (1.0, 1.0),
    "one constant": lambda rng: (rng.random(), 0.0),
    "huge": lambda rng: rng.choice([-1.7e308, 1.7e308, 0, 1e-300], 2),
    "tiny": lambda rng: 1e-310 * rng.random(2),
    "failing": lambda rng: None if rng.random() < 0.9 else rng.random(2),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("kind", ODD)
def test_odd_results_break_nothing(kind, noisy):
    rng = np.random.default_rng(0)

    def play(params):
        if (told := ODD[kind](rng)) is None:
            return Outcome()
        constraints = rng.choice([-1, -1, -1e308, 1e308], rng.integers(3)).tolist()
        metrics = dict(zip(AIMS, map(float, told), strict=True))
        return Outcome(metrics=metrics, constraints=constraints)

    space = {"x": floats(0, 1), "mode": {"type": "choice", "values": ["a", "b", "c"]}}
    driver = Driver(space, "auto", objectives=AIMS, noisy=noisy).run(play, 22, count=20)
    driver.learn([trial.params for trial in driver.trials] * 12, [play({}) for _ in range(264)])
    driver.run(play, 1)
    assert driver.progress.restarts == 0
    assert np.isfinite([trial.values for trial in driver.trials]).all()


@pytest.mark.parametrize("noisy", [False, True])
def test_a_space_too_large_for_models_gets_a_population(noisy):
    driver = Driver(box(100), "auto", objectives=AIMS, noisy=noisy).run(two_bowls, 400, count=20)
    near = [outcome.metrics["near"] for _, outcome in driver.history]
    assert driver.options["surrogate"] is False
    assert np.median(near[-50:]) < np.median(near[:20]) / 2


def test_eight_objectives_with_rules_and_conditions():
    space = {name: {"type": "int", "low": 0, "high": 20} for name in "abc"}
    space |= {"bow": {"type": "bool"}, "draw": floats(0, 1, when={"bow": [True]})}
    aims, rules = (
        {f"m{i}": "maximize" for i in range(8)},
        [{"sum": dict.fromkeys("abc", 1), "low": 30, "high": 30}],
    )
    weights = np.random.default_rng(0).normal(size=(8, 4))

    def play(params):
        assert sum(params[name] for name in "abc") == 30
        assert ("draw" in params) == params["bow"]
        told = weights @ [params.get(name, 0) for name in ("a", "b", "c", "draw")]
        return Outcome(metrics=dict(zip(aims, told.tolist(), strict=True)))

    driver = Driver(space, "auto", objectives=aims, rules=rules).run(play, 12, count=10)
    assert len({str(trial.params) for trial in driver.trials[9:]}) == 3
    Driver(space, "auto", POPULATION, objectives=aims, rules=rules).run(play, 100, count=50)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktell_service.objectives.objective import Objective
from asktell_service.optimizers.protocol import Problem
from asktell_service.records import Trial
from asktell_service.stopping.curve import Curve
from asktell_service.stopping.referee import referee_for
from testbed.races import Race
from testbed.searches import box, make_space
from testbed.seeds import generator, on_most_seeds

STEPS = np.arange(1.0, 31)


def curve(values, steps=STEPS):
    return Curve(steps[: len(values)], np.array(values, float)[:, None])


def first_stop(kind, finished, running, sign=1, seed=0, **problem):
    """The number of reports at which `running` is stopped, and that stop."""
    known = []
    for each in finished:
        value = sign * float(each.numbers.mean() if kind == "rounds" else each.numbers[-1, 0])
        trial = Trial(0, "complete", 0.0, "", seed=0, value=value, loss=sign * value, violation=0)
        known.append((trial, each._replace(numbers=sign * each.numbers)))
    trial, problem = Trial(0, "pending", 0.0, "", seed=seed), Problem(0, **problem)
    problem, objective = problem._replace(early_stopping=kind), Objective(maximize=sign < 0)
    referee = referee_for(trial, known, problem, objective, make_space(**box(1)))
    for count in range(1, len(running.steps) + 1) if referee else ():
        if stop := referee.verdict(Curve(running.steps[:count], sign * running.numbers[:count])):
            return count, stop
    return None


@pytest.mark.parametrize("sign", [1, -1])
def test_rounds_are_paired_in_any_order_so_that_hard_maps_hide_nothing(sign):
    maps = 100 * generator().normal(size=30)
    some = np.arange(29, 0, -3)[::-1]
    count, stop = first_stop("rounds", [curve(maps)], curve(maps[some] + 1, STEPS[some]), sign)
    assert count == 3
    assert sign * stop.forecast[0] == pytest.approx(maps.mean() + 1, abs=0.1)
    assert first_stop("rounds", [curve(maps)], curve(maps - 1), sign) is None
    assert first_stop("rounds", [curve(maps)], curve(maps), sign) is None


def test_few_better_trials_are_stopped_by_bad_luck_and_most_worse_ones_are():
    rng = generator()

    def share_stopped(shift):
        tries = [([curve(rng.normal(size=30))], curve(shift + rng.normal(size=30))) for _ in STEPS]
        return np.mean([bool(first_stop("rounds", *each)) for each in tries])

    assert share_stopped(-0.7) <= 0.15
    assert share_stopped(1.5) >= 0.9


@pytest.mark.parametrize("steps", [STEPS, STEPS - 1, 700 * STEPS**1.3])
def test_curves_are_compared_at_equal_work_whenever_they_report(steps):
    def falling(floor, at):
        return curve(floor + np.exp(-5 * at / steps[-1]), at)

    finished, between = [falling(floor, steps) for floor in (3, 1, 2)], (steps[1:] + steps[:-1]) / 2
    count, stop = first_stop("curve", finished, falling(5, between))
    assert count <= 10
    assert stop.forecast[0] == pytest.approx(5, abs=1.5)
    assert first_stop("curve", finished, falling(0.9, between)) is None


def test_a_slow_starter_is_spared_where_such_have_overtaken_before():
    def slow(size, floor=0.0):
        return curve(floor + 1 / size + 2 * np.exp(-STEPS / size))

    finished = [slow(size) for size in (1, 3, 1.5, 2, 4)]
    assert (slow(5).numbers > slow(4).numbers)[:12].all()
    assert first_stop("curve", finished, slow(5)) is None
    assert first_stop("curve", finished, slow(2, floor=3))


def test_with_shared_seeds_only_trials_of_one_seed_are_compared():
    race = ["rounds", [curve([0] * 30)], curve([1] * 30)]
    assert first_stop(*race, shared_seeds=True)
    assert first_stop(*race, seed=1, shared_seeds=True) is None


NUMBERS = st.sampled_from([0, 1, -1, 5e-324, 1e-200, 1e200, 1e306, -1e306]) | st.floats(-9, 9)
CURVES = st.lists(NUMBERS, min_size=1, max_size=12).map(curve)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["rounds", "curve"]), st.lists(CURVES, min_size=1, max_size=5), CURVES)
def test_whatever_the_numbers_a_forecast_is_finite_and_behind_the_best(kind, finished, running):
    if found := first_stop(kind, finished, running):
        ends = [c.numbers.mean() if kind == "rounds" else c.numbers[-1, 0] for c in finished]
        assert min(ends) < found[1].forecast[0] < np.inf
        assert 0 <= found[1].doubt <= 1


@pytest.mark.slow
@on_most_seeds
def test_stopping_finds_more_for_the_same_work():
    rng = generator()
    centre, hardness = rng.uniform(-3, 3, 6), rng.uniform(0.5, 2, 30)

    def loss(params):
        return np.abs(params["x"] - centre).sum()

    def play(params):
        return hardness * loss(params) + rng.normal(size=30)

    plain, racing = (Race("rounds", s, 0, space=box(6)).run(play, 20 * 30) for s in (False, True))
    assert loss(racing.best) < loss(plain.best) / 1.5

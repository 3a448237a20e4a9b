"""What the user already knows: a start, queued points and finished results."""

import numpy as np
import pytest

from testbed.searches import Driver, floats
from testbed.seeds import generator, on_most_seeds

every = pytest.mark.parametrize("algorithm", ["auto", "cma", "adam", "pso", "random"])
learning = pytest.mark.parametrize("algorithm", ["cma", "adam", "pso"])

PLANE = {"x": floats(-5, 5), "y": floats(-5, 5)}


def bowl(params):
    return (params["x"] - 3) ** 2 + (params["y"] + 2) ** 2


def distances(trials):
    return np.sqrt([bowl(trial.params) for trial in trials])


def scattered(count):
    return [{"x": x, "y": y} for x, y in generator().uniform(-5, 5, (count, 2))]


@every
def test_a_start_is_exactly_the_first_trial(algorithm):
    space = {
        "damage": floats(1, 100, log=True, start=20),
        "stance": {"type": "choice", "values": ["rush", None], "start": None},
        "free": floats(2, 4),
    }
    first, second = Driver(space, algorithm).ask(2)
    assert first.params == {"damage": 20, "stance": None, "free": 3}
    assert second.params != first.params


@learning
@on_most_seeds
def test_a_start_is_the_centre_of_the_search(algorithm):
    trials = Driver({"x": floats(0, 100, start=70, scale=2)}, algorithm).ask(60)
    assert np.mean([trial.params["x"] for trial in trials]) == pytest.approx(70, abs=1)


@every
def test_queued_points_are_asked_next_and_in_order(algorithm):
    driver, points = Driver(PLANE, algorithm, restore=True).run(bowl, 10), scattered(3)
    driver.queue(points)
    asked = driver.ask(2) + driver.ask(2)
    assert [trial.params for trial in asked[:3]] == points
    assert asked[3].params not in points


def test_a_queued_point_that_expires_is_asked_again_but_not_for_ever():
    driver, (point,) = Driver(PLANE, "cma"), scattered(1)
    driver.queue([point])
    asked = []
    for _ in range(4):
        asked += driver.ask()
        driver.release(asked[-1:])
    assert [trial.params == point for trial in asked] == [True, True, True, False]


@learning
@pytest.mark.parametrize("at_once", [150, 10])
@on_most_seeds
def test_150_imported_results_put_the_next_20_trials_around_the_bottom(algorithm, at_once):
    driver, points = Driver(PLANE, algorithm), scattered(150)
    for first in range(0, 150, at_once):
        chunk = points[first : first + at_once]
        driver.learn(chunk, map(bowl, chunk))
    gaps = distances(driver.ask(20))
    assert np.median(gaps) < 1.2
    assert gaps.max() < 3


@learning
@on_most_seeds
def test_imports_steer_a_running_search_only_if_they_beat_it(algorithm):
    points = scattered(150)
    plain, told = (Driver(PLANE, algorithm).run(bowl, 60) for _ in range(2))
    told.learn(points, [100 + point["x"] for point in points])
    assert told.recommend()[0] == plain.recommend()[0]
    told.learn(points, [-100 + point["x"] for point in points])
    assert np.median([trial.params["x"] for trial in told.ask(20)]) < -3


@learning
def test_imported_failures_say_nothing(algorithm):
    driver = Driver(PLANE, algorithm)
    driver.learn(scattered(30), [np.nan] * 30)
    assert driver.recommend()[0] == {"x": 0, "y": 0}


def test_one_import_does_not_overrule_a_start():
    driver = Driver({"x": floats(-5, 5, start=1)}, "cma")
    driver.learn([{"x": -4}], [7.0])
    assert driver.recommend()[0] == {"x": 1}

"""A noisy search measures its start too, and claims a gain only where fresh runs show one."""

import numpy as np
import pytest

from asktell_service.objectives.estimates import Estimate
from asktell_service.search.reruns import Measured
from asktell_service.search.reruns.verdict import judge
from testbed.searches import Driver, Outcome, floats

SPACE = {"x": floats(0, 1, start=0.1)}


def searched(objective, seed=0, limit=60, trials=None, algorithm="random", **fields):
    rng = np.random.default_rng(seed)
    driver = Driver(SPACE, algorithm, seed=seed, noisy=True, limit=limit, **fields)
    return driver.run(lambda params: objective(params["x"], rng), trials or limit, count=4)


def coin(x, rng):
    return float(rng.random() < 0.5)


def reruns(driver):
    return [(t.params["x"], o.loss) for t, o in driver.history if t.source == "rerun"]


def test_a_fair_coin_is_seldom_called_a_gain():
    verdicts = [searched(coin, seed).recommend()[1].verdict for seed in range(30)]
    assert verdicts.count("better") <= 1
    assert verdicts.count("start_kept") >= 10


def test_the_gain_is_between_the_reruns_of_both_and_its_interval_covers_the_truth():
    covered = 0
    for seed in range(30):
        driver = searched(lambda x, rng: rng.normal(-x, 0.2), seed)
        params, chosen = driver.recommend()
        own, start = ([v for x, v in reruns(driver) if x == at] for at in (params["x"], 0.1))
        assert chosen.gain.mean == pytest.approx(np.mean(start) - np.mean(own))
        covered += chosen.gain.low <= params["x"] - 0.1 <= chosen.gain.high
    assert covered >= 27
    assert len(reruns(driver)) == 8


def test_a_clear_gain_is_better_and_survives_a_restart():
    chosen = searched(lambda x, rng: rng.normal(-x, 0.01), restore=True).recommend()[1]
    assert chosen.verdict == "better"
    assert chosen.start.loss.mean == pytest.approx(-0.1, abs=0.03)


def test_the_start_is_kept_where_the_search_has_lost_ground():
    params, chosen = searched(lambda x, rng: rng.normal(100 * (x != 0.1))).recommend()
    assert (params, chosen.verdict, chosen.gain) == ({"x": 0.1}, "start_kept", (0, 0, 0))
    assert chosen.loss == pytest.approx(0, abs=3)


def test_before_any_rerun_nothing_is_claimed():
    chosen = searched(lambda x, rng: rng.normal(-x, 0.01), limit=999, trials=40).recommend()[1]
    assert (chosen.verdict, chosen.gain, chosen.loss) == ("unclear", None, None)


@pytest.mark.parametrize(
    ("gain", "evidence", "expected"),
    [
        ((1, -3, 5), 0, "unclear"),
        ((-1, -5, 3), 0, "start_kept"),
        ((-1, -5, 3), 2, "unclear"),
        ((1, -3, 5), -1, "start_kept"),
        ((-5, -9, -1), 9, "start_kept"),
        ((5, 1, 9), -9, "better"),
    ],
)
def test_the_searchs_own_evidence_counts_where_the_reruns_prove_nothing(gain, evidence, expected):
    sound = Measured(None, (), 0)
    rough = Estimate(gain[0], gain[0] - 2, gain[0] + 2)
    assert judge(sound, sound, Estimate(*gain), rough, evidence) == expected


@pytest.mark.parametrize("at_start", [Outcome(-9.0, violation=1.0), Outcome(np.nan)])
def test_a_start_that_breaks_a_constraint_or_fails_is_never_the_better(at_start):
    params, chosen = searched(lambda x, rng: at_start if x == 0.1 else rng.normal()).recommend()
    assert params["x"] != 0.1
    assert (chosen.verdict, chosen.gain, chosen.start.is_sound) == ("better", None, False)


def test_looking_after_every_round_finds_no_gain_that_is_not_there():
    claims = 0
    for seed in range(10):
        rng, verdicts = np.random.default_rng(seed), set()
        driver = Driver(SPACE, "random", seed=seed, noisy=True)
        for _ in range(30):
            verdicts.add(
                driver.run(lambda _, r=rng: r.normal(), 20, count=4).recommend()[1].verdict
            )
        claims += "better" in verdicts
    assert len(driver.search.reruns.gains(driver.state)) >= 6
    assert claims <= 1


@pytest.mark.parametrize(("second", "reached"), [(-1, True), (9, False)])
def test_a_target_that_is_met_by_a_hair_must_last_through_a_longer_round(second, reached):
    driver, rng = (
        Driver({"x": floats(0, 1)}, "random", noisy=True, target=0),
        np.random.default_rng(0),
    )
    while len(reruns(driver)) < 20:
        assert not driver.search.reruns.has_reached(driver.state, 0)
        done = len(reruns(driver))
        trials = driver.ask()
        earlier = sum(x == trials[0].params["x"] for x, _ in reruns(driver))
        level = (-1 if done < 10 else second) + rng.normal(0, 0.01)
        driver.tell(trials, [level + 20 * (-1) ** earlier])
    assert len(driver.history) == 80
    assert driver.search.reruns.has_reached(driver.state, 0) == reached


def test_goals_are_about_the_mean_metrics_of_the_reruns():
    flips = iter([1, 1, 0] * 999)
    goals = {"wins": {"low": 0.4, "high": 0.9}}
    driver = searched(lambda x, rng: Outcome(metrics={"wins": next(flips)}), goals=goals, limit=600)
    chosen = driver.recommend()[1]
    assert min(loss for _, loss in reruns(driver)) > 0
    assert (chosen.loss, chosen.gain.mean, chosen.verdict) == (0, 0, "start_kept")
    assert driver.search.reruns.has_reached(driver.state, 0)


def test_a_search_that_noise_swamps_seldom_moves_a_start_that_is_as_good():
    runs = [searched(lambda x, rng: rng.normal(), seed, limit=200) for seed in range(20)]
    assert sum(run.recommend()[1].verdict == "start_kept" for run in runs) >= 15


def test_a_round_that_goes_out_at_once_is_not_won_by_a_rivals_two_lucky_runs():
    driver = Driver(SPACE, "cma", noisy=True, limit=200)
    driver.run(lambda params: abs(params["x"] - 0.5), 184, count=8)
    trials = driver.ask(16)
    xs = [trial.params["x"] for trial in trials]
    lucky = [xs.count(x) == 2 for x in xs]
    driver.tell(trials, [-1.0 if is_lucky else i % 3 / 1.5 for i, is_lucky in enumerate(lucky)])
    assert sum(lucky) == 2
    assert driver.recommend()[1].samples > 2


def test_a_start_that_misses_a_goal_by_less_than_its_error_is_kept():
    at_start = iter([0.9, 0.3, 0.5, 0.37] * 9)

    def rate(x, rng):
        return Outcome(metrics={"rate": next(at_start) if x == 0.1 else 0.5})

    chosen = searched(rate, goals={"rate": {"low": 0.4, "high": 0.6}}).recommend()[1]
    assert (chosen.verdict, chosen.loss > 0) == ("start_kept", True)

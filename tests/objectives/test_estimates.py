"""Intervals hold for few runs, for few-valued results, and however often they are looked at."""

import functools
import itertools

import numpy as np
import pytest
from scipy import stats

from asktell_service.objectives.estimates import Tally, at_any_time, estimate, t_quantile
from asktell_service.objectives.goals import Goal, Goals

CONTINUOUS, WINS_AND_LOSSES = np.arange(20.0), np.array([0.0, 1.0] * 10)


def tally(samples):
    return functools.reduce(Tally.merged, map(Tally.of, samples))


def of_wins(count):
    return [
        estimate(tally([1] * k + [0] * (count - k)), WINS_AND_LOSSES, 0.05)
        for k in range(count + 1)
    ]


@pytest.mark.parametrize("count", [2, 3, 5, 40])
def test_the_interval_of_continuous_results_is_students(count):
    samples = np.random.default_rng(0).normal(size=count)
    expected = stats.t.interval(0.95, count - 1, samples.mean(), stats.sem(samples))
    assert estimate(tally(samples), CONTINUOUS, 0.05)[1:] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("freedom", [1, 2, 4, 9])
def test_far_quantiles_are_students(freedom):
    assert t_quantile(0.001, freedom) == pytest.approx(stats.t.isf(0.0005, freedom), rel=0.02)


def test_the_interval_of_huge_losses_is_finite():
    found = estimate(tally([1.7e308, -1.7e308, 1.7e308]), CONTINUOUS, 0.05)
    assert np.isfinite([*found, *found.minus(-found)]).all()


def test_weights_count_as_that_many_observations():
    assert Tally.of(1.0, 30).merged(Tally.of(0.0, 10)).mean == 0.75


@pytest.mark.parametrize("count", [3, 5, 10, 40])
def test_the_interval_of_a_win_rate_holds_at_every_rate(count):
    intervals = of_wins(count)
    assert all(0 <= each.low < each.high <= 1 for each in intervals)
    for rate in np.linspace(0.01, 0.99, 50):
        covers = [each.low <= rate <= each.high for each in intervals]
        assert stats.binom.pmf(range(count + 1), count, rate) @ covers >= 0.94


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.5, 0.9])
def test_two_equal_coins_are_seldom_told_apart(rate):
    first, second = (
        list(zip(of_wins(count), stats.binom.pmf(range(count + 1), count, rate), strict=True))
        for count in (10, 6)
    )
    pairs = itertools.product(first, second)
    assert sum(p * q for (a, p), (b, q) in pairs if a.minus(b).low > 0) <= 0.025


def test_a_look_after_every_sample_errs_as_seldom_as_one_look():
    counts = np.arange(1, 2001)
    scores = np.abs(np.random.default_rng(0).normal(size=(400, 2000)).cumsum(axis=1)) / counts**0.5
    bounds = stats.norm.isf(np.array([at_any_time(0.05, n, 200) for n in counts]) / 2)
    assert (scores > bounds).any(axis=1).mean() <= 0.05
    assert (scores > 1.96).any(axis=1).mean() > 0.4
    assert bounds[199] < 3.1


def test_a_goal_is_judged_by_its_metrics_mean_although_every_run_misses_it():
    goals, wins = Goals({"wins": Goal(low=0.6, high=0.7)}), [1.0] * 13 + [0.0] * 7
    misses = [goals.value(None, {"wins": each}) for each in wins]
    loss, rate = goals.estimates([tally(misses), tally(wins)], np.array([misses, wins]).T, 0.05)
    assert min(misses) > 0
    assert (loss.mean, loss.low, rate.mean) == (0, 0, pytest.approx(0.65))
    assert loss.high == goals.value(None, {"wins": rate.low})


def test_two_samples_among_many_outcomes_prove_no_more_than_two_samples_do():
    tally, scores = Tally.of(0.6).merged(Tally.of(0.65)), np.tile(np.arange(21) / 20, 3)
    assert estimate(tally, scores, 0.05) == pytest.approx((0.625, 0.3073, 0.9427), abs=1e-3)

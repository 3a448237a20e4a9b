import numpy as np
import pytest

from asktell_service.policies.moments import Moments, Votes, update


def unit_after(episodes):
    """The unit of one input, after a report of each episode's values."""
    first, *others = (Moments(*np.array([[len(e)], [np.mean(e)], [np.var(e)]])) for e in episodes)
    moments, votes = first, Votes.first(first)
    for report in others:
        moments, votes = update(moments, votes, report)
    return moments.origin_and_unit()[1][0]


def episodes(count, spread=1.0):
    return list(np.random.default_rng(count).normal(0, spread, (count, 100)))


@pytest.mark.parametrize("wild", [[0] * 99 + [1e9], [1e9] * 100, [1e90, -1e90]])
@pytest.mark.parametrize("places", [[0], [1], [0, 1, 2, 3], range(20, 40), range(0, 60, 5)])
def test_episodes_that_blow_up_are_forgotten(wild, places):
    told = [wild if i in places else each for i, each in enumerate(episodes(60))]
    assert unit_after(told) == pytest.approx(1, rel=0.15)


def test_an_input_that_has_grown_for_good_is_followed():
    assert unit_after(episodes(40) + episodes(30, 1e3)) == pytest.approx(1e3, rel=0.15)


def test_an_input_that_a_policy_learns_to_hold_steady_is_not_magnified():
    assert unit_after(episodes(20) + episodes(300, 1e-3)) == pytest.approx(0.25, rel=0.15)


def test_an_input_may_differ_only_between_episodes():
    levels = np.random.default_rng(0).normal(0, 500, 100)
    assert unit_after([[level] * 10 for level in levels]) == pytest.approx(500, rel=0.2)


def test_a_rare_event_keeps_its_size():
    told = [[0] * 99 + [1000 * (i % 10 == 5)] for i in range(100)]
    assert unit_after(told) == pytest.approx(np.std(told), rel=0.1)

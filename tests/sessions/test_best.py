from testbed.histories import History


def test_the_interval_of_a_distance_from_goals_starts_at_zero_or_above(server):
    session = History(server, goals={"rate": {"high": 1}}, noisy=True, max_trials=100)
    # Only the last re-run misses, so the mean is small beside its uncertainty.
    rates = iter([0] * 99 + [1.001])
    session.play(lambda _: {"metrics": {"rate": next(rates)}}, 100, batch=1)
    low, high = session.get("/best")["recommended"]["interval"]
    assert low == 0 < high

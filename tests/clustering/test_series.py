import numpy as np
import pytest

from tests.support.tables import csv

RANDOM = np.random.default_rng(1)
PHASES = np.repeat([0, 1, 2, 0], [150, 120, 80, 50])
SIGNAL = np.array([[0, 0], [3, 0], [0, 3]])[PHASES] + RANDOM.normal(size=(400, 2))
SHUFFLED = RANDOM.permutation(400)
REPLAY = csv(t=SHUFFLED / 10, speed=SIGNAL[SHUFFLED, 0], fire=SIGNAL[SHUFFLED, 1])


# A box also spans the rows on the way to the next phase, which moves its midpoint.
@pytest.mark.parametrize(("method", "error"), [("centers", 0.3), ("boxes", 1)])
def test_smoothing_splits_a_noisy_replay_into_stable_phases(bench, method, error):
    result = bench.cluster(REPLAY, k=3, order_by="t", smooth=6, method=method)
    assert result["columns"] == ["speed", "fire"]
    assert [phase["cluster"] for phase in result["phases"]] == [0, 1, 2, 0]
    assert np.mean(result["labels"] == PHASES[SHUFFLED]) > 0.97
    assert result["sizes"] == np.bincount(result["labels"]).tolist()
    assert SHUFFLED[result["phases"][0]["first_row"]] == 0
    np.testing.assert_allclose(result["centers"], [[0, 0], [3, 0], [0, 3]], atol=error)


def test_without_smoothing_the_labels_flicker(bench):
    assert len(bench.cluster(REPLAY, k=3, order_by="t")["phases"]) > 30


def test_smoothing_stays_within_each_series(bench):
    table = csv(
        match=["a", "b"] * 20 + ["a"], t=[*np.repeat(range(20), 2), ""], x=[0, 8] * 20 + [0]
    )
    result = bench.cluster(table, k=2, order_by="t", series_by="match", smooth=5)
    assert result["labels"] == [0, 1] * 20 + [-1]
    np.testing.assert_allclose(result["centers"], [[0], [8]], atol=1e-9)
    spans = [(phase["series"], phase["start"], phase["end"]) for phase in result["phases"]]
    assert spans == [("a", 0, 19), ("b", 0, 19)]


@pytest.mark.parametrize(
    "times",
    [
        ["10:00", "9:59", "1:00:00"],
        ["2024-02-01", "2024-01-31 23:00:00", "2024-02-01T00:00:01"],
        ["2024-01-01T12:00:00Z", "2024-01-01T13:00:00+02:00", "2024-01-01T12:30:00Z"],
    ],
)
def test_times_may_be_text(bench, times):
    result = bench.cluster(csv(t=times, x=[0.5, 10, 20]), k=3, order_by="t")
    assert [phase["first_row"] for phase in result["phases"]] == [1, 0, 2]


def test_dates_that_read_two_ways_are_refused(bench):
    job = bench.run(csv(t=["01/02/2024", "02/01/2024"], x=[0.5, 1]), k=1, order_by="t")
    assert "column 't' has the value '01/02/2024'" in job["error"]

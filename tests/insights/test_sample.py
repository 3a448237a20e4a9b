import random

import pytest

from testbed.histories import SQUARE, History


def test_series_hold_what_workers_were_given(each_server):
    space = {
        "fixed": {"type": "int", "low": 3, "high": 3},
        "grid": {"type": "array", "shape": [2, 1]},
        "huge": {"type": "array", "shape": [500]},
        "stance": {"type": "choice", "values": ["rush", None]},
    }
    session = History(each_server, space).play_values([5, None, 7])
    given = [trial["params"] for trial in session.get("/trials")["items"]]

    sample = session.get("/insights")["sample"]

    assert (sample["trials"], sample["values"]) == ([1, 2, 3], [5, None, 7])
    stance, first, second = sample["series"]
    assert [stance["choices"][int(i)] for i in stance["values"]] == [p["stance"] for p in given]
    assert (first["name"], second["name"]) == ("grid[0][0]", "grid[1][0]")
    assert second["values"] == [params["grid"][1][0] for params in given]


def test_a_long_session_is_sampled_from_end_to_end(server):
    results = History(server).play_values([1.0] * 2000).get("/insights")["sample"]["results"]
    assert results[:200] == list(range(1, 201))
    assert results[400:] == list(range(1801, 2001))
    assert sum(900 < result <= 1100 for result in results) == pytest.approx(25, abs=2)


@pytest.mark.parametrize(("algorithm", "batch"), [("random", 300), ("cma", 10)])
def test_importance_ranks_by_effect_even_as_a_search_settles(server, algorithm, batch):
    space = SQUARE | {"unused": SQUARE["x"], "penalty": {"type": "bool"}}
    session = History(server, space, algorithm=algorithm)
    session.play(lambda p: 5 * (p["x"] - 1) ** 2 + p["y"] ** 2 + 5 * p["penalty"], 300, batch)

    importance = session.get("/insights")["importance"]

    shares = importance["shares"]
    assert (next(iter(shares)), list(shares)[-1]) == ("x", "unused")
    assert shares["unused"] < 0.01
    assert sum(shares.values()) == pytest.approx(1)
    assert importance["explained"] > 0.8


def test_importance_is_withheld_for_pure_noise_and_for_a_constant(server):
    dice = random.Random(1)
    for values in ([dice.random() for _ in range(100)], [2.0] * 100):
        assert History(server).play_values(values).get("/insights")["importance"] is None

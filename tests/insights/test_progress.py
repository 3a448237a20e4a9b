import contextlib
import sys

import pytest

from asktell_service import insights
from asktell_service.limits import Limits
from asktell_service.sessions.engine import Engine
from asktell_service.store.migrate import open_database
from asktell_service.store.prepared import driver
from testbed.histories import History


def column(progress, name):
    return [point[name] for point in progress["points"]]


def test_a_new_session_has_empty_views(each_server):
    session = History(each_server)
    assert session.get("/progress") == {"results": 0, "points": []}
    found = session.get("/insights")
    assert (found["advice"], found["importance"], found["workers"]) == ([], None, [])
    assert found["sample"]["trials"] == []


def test_points_follow_the_results_and_leave_failures_out(each_server):
    session = History(each_server, direction="maximize").play_values([None, 4, 2, None, 9])
    progress = session.get("/progress")
    assert column(progress, "result") == [1, 2, 3, 4, 5]
    assert column(progress, "best") == [None, 4, 4, 4, 9]
    assert column(progress, "median") == [None, 4, 3, 3, 4]
    assert column(progress, "smoothed") == pytest.approx([3, 3, 5, 5.5, 9])
    assert (progress["points"][-1]["low"], progress["points"][-1]["high"]) == (3, 6.5)


def test_reruns_of_a_poor_start_do_not_look_like_a_setback(server):
    space = {"x": {"type": "float", "low": 0, "high": 1, "start": 0.5}}
    session = History(server, space, noisy=True, max_trials=60)
    session.play(lambda params: 100.0 * (params["x"] == 0.5), 60, 1)
    assert session.get("/best")["baseline"]["samples"] > 1
    assert set(column(session.get("/progress"), "smoothed")[10:]) <= {0, None}


def test_points_are_in_the_order_told_not_asked(server):
    session = History(server)
    session.ask(2)
    session.tell([{"trial": 2, "value": 5}, {"trial": 1, "value": 1}])
    progress = session.get("/progress")
    assert (column(progress, "trial"), column(progress, "best")) == ([2, 1], [5, 1])


def test_a_best_value_between_two_points_is_not_missed(each_server):
    values = [100.0] * 2500
    values[1001] = -1
    progress = History(each_server).play_values(values).get("/progress")
    assert len(progress["points"]) == 200
    assert column(progress, "result")[::199] == [1, 2500]
    assert column(progress, "best") == [100 if n < 1002 else -1 for n in column(progress, "result")]


def test_the_largest_floats_overflow_nothing(server):
    largest = sys.float_info.max
    space = {"x": {"type": "float", "low": -1e300, "high": 1e300}, "open": {"type": "float"}}
    session = History(server, space).play_values([largest] * 60 + [-largest, largest] * 30)
    progress = session.get("/progress")
    assert column(progress, "smoothed")[:20] == [pytest.approx(largest)] * 20
    assert column(progress, "median")[-1] == 0
    assert session.get("/insights")["sample"]["series"][0]["low"] is None
    assert "RuntimeWarning" not in server.log()


def database_steps(server, name):
    """How many instructions SQLite runs for everything that the dashboard reads here."""
    steps = []

    with (
        contextlib.closing(open_database(server.database_url)) as database,
        Engine(database, Limits()).read(name) as session,
    ):
        driver(session.connection).set_progress_handler(lambda: steps.append(1), 100)
        insights.progress(session)
        insights.insights(session)
    return len(steps)


def test_a_longer_history_takes_no_more_database_work(server):
    session = History(server).play_values([1.0] * 2500)
    before = database_steps(server, session.name)
    session.play_values([1.0] * 7500)
    assert 0 < database_steps(server, session.name) < 1.05 * before

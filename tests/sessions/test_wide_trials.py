"""Sessions whose trials hold thousands of numbers keep them all, and work in bounded steps."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from sqlalchemy import func, select

from asktell_service.errors import Invalid
from asktell_service.limits import MIB, Limits
from asktell_service.sessions import lifecycle
from asktell_service.sessions.commands.ask import Ask
from asktell_service.sessions.commands.points import AddPoints, Point
from asktell_service.sessions.commands.tell import Result, Tell
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.engine import Engine
from asktell_service.store import tables
from asktell_service.store.migrate import open_database
from testbed.searches import box


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(open_database(str(tmp_path / "wide.db"))) as opened:
        yield opened


def started(database, size, algorithm="random", options=None, **limits):
    engine = Engine(database, Limits(**limits))
    given = {"name": "s", "space": box(size), "algorithm": algorithm, "options": options or {}}
    lifecycle.create(engine, Definition.model_validate(given))
    return engine


def run(engine, count):
    trials = engine.submit("s", Ask(count=count)).result()["trials"]
    results = [Result(trial=trial["id"], value=float(trial["id"])) for trial in trials]
    engine.submit("s", Tell(results=results)).result()


def kept(engine):
    with engine.read("s") as session:
        return [t["id"] for t in session.page(0, 100, None, "id") if t["params"] is not None]


def stored_bytes(connection):
    columns = tables.vectors.c.user_values, tables.vectors.c.point
    return sum(connection.scalar(select(func.sum(func.length(c)))) or 0 for c in columns)


def test_every_result_keeps_its_parameters_and_stores_them_once(database):
    assert Limits().kept_vector_bytes is None
    engine = started(database, 5_000)
    run(engine, 10)
    assert kept(engine) == list(range(1, 11))
    with database.read() as connection:
        assert stored_bytes(connection) == 10 * 5_000 * 8


def test_an_operators_cap_spares_the_latest_and_the_best(database):
    engine = started(database, 5_000, kept_vector_bytes=3 * 5_000 * 8)
    run(engine, 10)
    assert kept(engine) == [1, 8, 9, 10]


def test_many_leases_end_and_are_deleted_a_few_at_a_time(database, monkeypatch):
    monkeypatch.setattr("asktell_service.sessions.turn._NUMBERS", 50_000)
    monkeypatch.setattr(lifecycle, "_DELETED_BYTES", MIB)
    engine = started(database, 10_000)
    for _ in range(4):
        engine.submit("s", Ask(count=50)).result()
    engine, later = Engine(database, Limits()), database.now() + 1_000
    database.now = lambda: later
    tracemalloc.start()
    try:
        with engine.read("s") as session:
            assert (session.row.pending, session.row.expired) == (0, 200)
        assert tracemalloc.get_traced_memory()[1] < 200 * 10_000 * 8 / 2
    finally:
        tracemalloc.stop()

    write, left = database.write, []
    database.write = lambda work: write(lambda c: (work(c), left.append(stored_bytes(c)))[0])
    lifecycle.delete(engine, "s")
    assert left[-1] == 0 < -np.diff(left).min() <= 2 * MIB


def test_a_tell_holds_no_more_numbers_than_an_ask_may(database):
    engine = started(database, 1_000, reply_numbers=5_000)
    for _ in range(2):
        engine.submit("s", Ask(count=5)).result()
    with pytest.raises(Invalid, match=r"more than 5 items \(ASKTELL_MAX_REPLY_NUMBERS"):
        engine.submit("s", Tell(results=[Result(trial=i, value=0.0) for i in range(1, 7)])).result()


def test_neither_asking_nor_queueing_grows_a_search_past_its_limit(database):
    engine = started(database, 1_000, "pso", state_bytes=2 * MIB)
    engine.submit("s", Ask(count=60)).result()
    queued = AddPoints([("", Point(params={"x": [0.0] * 1_000}))] * 100)
    for command in (Ask(count=60), queued):
        with pytest.raises(Invalid, match="ASKTELL_MAX_STATE_BYTES"):
            engine.submit("s", command).result()


def test_a_full_covariance_starts_without_being_decomposed(database, monkeypatch):
    monkeypatch.delattr(np.linalg, "eigh")
    engine = started(database, 300, "cma", {"covariance": "full"})
    assert len(engine.submit("s", Ask()).result()["trials"]) == 1

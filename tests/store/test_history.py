"""No query walks a session's history: SQLite takes as many steps at 5,000 trials as at 200."""

import contextlib

import pytest

from asktell_service.records import SessionRow, Trial, Vectors
from asktell_service.store import changes, curves, sessions, trials
from asktell_service.store.migrate import open_database
from asktell_service.store.prepared import driver

STOP = '{"step": 3, "saved": 0.5}'
QUERIES = {
    "by id": lambda c, s, n: trials.by_id(c, s, [n - 1, n - 2]),
    "leases": lambda c, s, n: trials.leases(c, s),
    "some leases": lambda c, s, n: trials.leases(c, s, [n - 1, n - 2]),
    "newest": lambda c, s, n: trials.page(c, s, 10, order="-id"),
    "by status": lambda c, s, n: trials.page(c, s, 10, status="pending"),
    "best": lambda c, s, n: trials.page(c, s, 10, order="best"),
    "a later page": lambda c, s, n: trials.page(c, s, 10, order="worst", after=trial(n - 50, n)),
    "latest results": lambda c, s, n: trials.results_between(c, s, n - 20, n),
    "stops": lambda c, s, n: curves.stops_due(c, s),
    "finished curves": lambda c, s, n: curves.finished(c, s, n - 30, [1]),
    "latest curves": lambda c, s, n: curves.latest(c, s, n, 10),
    "dropping vectors": lambda c, s, n: changes.drop_vectors(c, s, n - 40, n - 30, [1]) or True,
}


def trial(number, total):
    row = Trial(number, "pending", 0.0, "optimizer", expires_at=1.0, vectors=Vectors(b"12345678"))
    if number < total - 5:
        row.status, row.loss, row.violation, row.sequence = "complete", -number, 0.0, number
    return row


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    def fill(connection, total):
        row = SessionRow(0, str(total), "uid", 0, 0.0, 0.0, None, None, 1.0)
        sessions.add(connection, row, "{}", "{}")
        changes.save_trials(
            connection, row.id, [trial(number, total) for number in range(1, total + 1)]
        )
        curves.put(connection, row.id, [curves.Stored(i + 1, b"", STOP) for i in range(total)])
        return row.id

    with contextlib.closing(
        open_database(str(tmp_path_factory.mktemp("long") / "a.db"))
    ) as database:
        yield database, database.write(lambda c: {total: fill(c, total) for total in (200, 5000)})


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_costs_the_same_after_a_long_history(filled, name):
    database, session_ids = filled

    def steps(connection, total):
        ticks = []
        driver(connection).set_progress_handler(lambda: ticks.append(None), 1)
        assert QUERIES[name](connection, session_ids[total], total)
        driver(connection).set_progress_handler(None, 1)
        return len(ticks)

    short, long = database.write(lambda c: [steps(c, total) for total in session_ids])
    assert long <= 1.2 * short

"""What waits for a slow step, and what servers that share a session make of it."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from asktell_service.errors import Invalid, NotFound
from asktell_service.limits import Limits
from asktell_service.optimizers import ALGORITHMS
from asktell_service.optimizers.random import Random
from asktell_service.records import Replay
from asktell_service.sessions import lifecycle
from asktell_service.sessions.commands.ask import Ask
from asktell_service.sessions.commands.status import Patch
from asktell_service.sessions.commands.tell import Result, Tell
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.engine import Engine
from asktell_service.sessions.heartbeats import Heartbeat
from asktell_service.sessions.reports import Report, Reports
from asktell_service.store import changes
from asktell_service.store.migrate import open_database
from testbed.sessions import PLANE

PATIENCE = 60


@pytest.fixture
def new_engine(database_url):
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(open_database(database_url)))
        yield lambda: stack.enter_context(contextlib.closing(Engine(database, Limits())))


class Steps:
    """Makes `random` an optimizer that shows what it is given, and whose asks can be held."""

    def __init__(self):
        self.begun, self.may_end = threading.Semaphore(0), threading.Event()
        self.may_end.set()
        self.asks, self.tells = [], []

    def build(self, *arguments):
        steps = self

        class Watched(Random):
            def ask(self, state, count, pending, budget):
                steps.asks.append((pending.count, pending.points))
                if not steps.may_end.is_set():
                    steps.begun.release()
                    assert steps.may_end.wait(PATIENCE)
                return super().ask(state, count, pending, budget)

            def tell(self, state, results, pending):
                steps.tells.append(results.scores)

        return Watched(*arguments)


@pytest.fixture
def steps(monkeypatch, new_engine):
    steps = Steps()
    monkeypatch.setitem(ALGORITHMS, "random", ALGORITHMS["random"]._replace(build=steps.build))
    yield steps
    steps.may_end.set()


def create(engine, name, algorithm="random", **fields):
    given = {"name": name, "space": PLANE, "algorithm": algorithm, **fields}
    lifecycle.create(engine, Definition.model_validate(given))


def ask(engine, name, count=1):
    return [
        trial["id"] for trial in engine.submit(name, Ask(count=count)).result(PATIENCE)["trials"]
    ]


def test_slow_steps_delay_no_other_session_no_heartbeat_and_no_read(new_engine, steps):
    engine, slow = new_engine(), [f"slow-{i}" for i in range(30)]
    create(engine, "quick", "pso")
    for name in slow:
        create(engine, name)
    [held] = ask(engine, slow[0])
    steps.may_end.clear()
    stepping = [engine.submit(name, Ask()) for name in slow]
    assert all(steps.begun.acquire(timeout=PATIENCE) for _ in slow)

    assert ask(engine, "quick") == [1]
    renewing = engine.renew(slow[0], Heartbeat(trials=[held]), None)
    assert asyncio.run(asyncio.wait_for(renewing, PATIENCE))["renewed"] == [held]
    with engine.read(slow[0]) as session:
        assert session.row.pending == 1
    assert not any(each.done() for each in stepping)
    steps.may_end.set()
    assert all(each.result(PATIENCE)["trials"] for each in stepping)


def test_a_stop_waits_for_no_step_and_the_search_is_told_a_forecast(new_engine, steps):
    def report(trial, values):
        reports = [Report(trial=trial, step=i, value=each) for i, each in enumerate(values, 1)]
        reporting = engine.report("s", Reports(reports=reports))
        return asyncio.run(asyncio.wait_for(reporting, PATIENCE))["stop"]

    engine, maps = new_engine(), [100.0] * 5 + [0.0] * 15
    create(engine, "s", early_stopping="rounds")
    good, bad = ask(engine, "s", 2)
    report(good, maps)
    engine.submit("s", Tell(results=[Result(trial=good, value=25)])).result(PATIENCE)
    steps.may_end.clear()
    stepping = engine.submit("s", Ask())
    assert steps.begun.acquire(timeout=PATIENCE)

    assert report(bad, [110.0] * 5) == [bad]
    assert not stepping.done()
    steps.may_end.set()
    with new_engine().read("s") as elsewhere:
        assert elsewhere.row.stopped == 1
    assert steps.tells[-1].loss == pytest.approx([35], abs=1)


def test_waiting_commands_share_a_commit_and_a_refused_one_spoils_none(
    new_engine, steps, monkeypatch
):
    engine = new_engine()
    create(engine, "s")
    steps.may_end.clear()
    first = engine.submit("s", Ask(count=2))
    assert steps.begun.acquire(timeout=PATIENCE)
    monkeypatch.setattr("asktell_service.sessions.turn._SECONDS", PATIENCE)
    commit, committed = changes.commit, []
    monkeypatch.setattr(changes, "commit", lambda *a: (commit(*a), committed.append(a[1])))
    good, bad = Result(trial=1, value=1.0), Result(trial=99, value=1.0)
    refused = engine.submit("s", Tell(results=[Result(trial=2, value=5.0), bad]))
    sent_twice = [engine.submit("s", Tell(results=[good], ask=1), Replay(b"k", b"f")) for _ in "ab"]
    misused = engine.submit("s", Ask(), Replay(b"k", b"another"))
    last = engine.submit("s", Ask())
    steps.may_end.set()

    assert [trial["id"] for trial in last.result(PATIENCE)["trials"]] == [4]
    assert len(first.result()["trials"]) == 2
    assert (type(refused.exception()), type(misused.exception())) == (NotFound, Invalid)
    assert sent_twice[0].result() == sent_twice[1].result()
    assert [(each.after.complete, each.after.pending) for each in committed] == [(0, 2), (1, 3)]


def test_waiting_workers_share_a_step_and_each_gets_its_own_answer(new_engine, steps, monkeypatch):
    engine = new_engine()
    create(engine, "s", max_trials=8)
    steps.may_end.clear()
    engine.submit("s", Ask(count=3))
    assert steps.begun.acquire(timeout=PATIENCE)
    monkeypatch.setattr("asktell_service.sessions.turn._SECONDS", PATIENCE)
    one, two = Result(trial=1, value=1.0), Result(trial=2, value=2.0)
    commands = [
        Tell(results=[one], ask=1, worker="a"),
        Ask(count=2, worker="b"),
        Tell(results=[one, two], ask=3, worker="c"),
        Ask(worker="d"),
    ]
    futures = [engine.submit("s", command) for command in commands]
    steps.may_end.set()

    answers = [future.result(PATIENCE) for future in futures]
    assert [[t["id"] for t in each["trials"]] for each in answers] == [[4], [5, 6], [7, 8], []]
    assert ["retry_after" in each for each in answers] == [False, False, True, True]
    assert [(answers[i]["accepted"], answers[i]["duplicates"]) for i in (0, 2)] == [(1, 0), (1, 1)]
    assert [scores.loss.tolist() for scores in steps.tells] == [[1.0, 2.0]]
    assert [count for count, _ in steps.asks] == [0, 1]
    with engine.read("s") as session:
        assert "".join(t.worker for t in session.trials(range(4, 9)).values()) == "abbcc"


@pytest.mark.parametrize("place", [0, 3, 8])
def test_a_refusal_within_a_shared_step_is_its_senders_alone(new_engine, steps, place):
    engine = new_engine()
    create(engine, "s")
    steps.may_end.clear()
    engine.submit("s", Ask(count=9))
    assert steps.begun.acquire(timeout=PATIENCE)
    commands = [Tell(results=[Result(trial=i + 1, value=1.0)], ask=1) for i in range(9)]
    commands[place] = Tell(results=commands[place].results, ask=10**9)
    futures = [engine.submit("s", command) for command in commands]
    steps.may_end.set()

    assert isinstance(futures.pop(place).exception(PATIENCE), Invalid)
    assert [each.result(PATIENCE)["trials"][0]["id"] for each in futures] == list(range(10, 18))
    with engine.read("s") as session:
        assert (session.row.complete, session.row.pending) == (8, 9)
        assert session.trials([place + 1])[place + 1].status == "pending"


def test_a_search_sees_metrics_constraints_and_pending_points_on_any_server(new_engine, steps):
    first, second = new_engine(), new_engine()
    create(first, "s", goals={"rate": {"low": 0.4}, "time": {"high": 9}})
    ask(first, "s", 4)
    results = [
        Result(trial=1, metrics={"time": 3.0, "rate": 0.5}, constraints=[-1.0, 2.0]),
        Result(trial=2, metrics={"time": 4.0, "rate": 0.6}, constraints=[-3.0]),
    ]
    second.submit("s", Tell(results=results, ask=1)).result(PATIENCE)
    [scores], (count, points) = steps.tells, steps.asks[-1]
    assert scores.metrics.tolist() == [[0.5, 3], [0.6, 4]]
    assert str(scores.constraints.tolist()) == "[[-1.0, 2.0], [-3.0, nan]]"
    with first.read("s") as session:
        stored = [trial.vectors.point for trial in session.trials([3, 4]).values()]
    assert (count, [point.tobytes() for point in points]) == (2, stored)


def test_a_step_that_keeps_losing_to_another_server_gets_its_turn(new_engine, steps):
    slow, quick, stop = new_engine(), new_engine(), threading.Event()
    create(slow, "s")
    steps.may_end.clear()
    asking = slow.submit("s", Ask())
    assert steps.begun.acquire(timeout=PATIENCE)
    quick.submit("s", Patch(lease_seconds=99.0)).result(PATIENCE)  # makes that step void

    def keep_changing():
        while not stop.is_set():
            quick.submit("s", Patch(lease_seconds=99.0)).result(PATIENCE)

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(keep_changing)
        steps.may_end.set()
        try:
            assert [trial["id"] for trial in asking.result(PATIENCE)["trials"]] == [1]
        finally:
            stop.set()
        changing.result()
    with slow.read("s") as session:
        assert (session.row.pending, session.row.lease_seconds) == (1, 99)


def test_a_cached_session_that_another_server_replaced_takes_no_write(new_engine):
    first, second = new_engine(), new_engine()
    create(first, "s")
    assert ask(first, "s") + ask(first, "s") + ask(first, "s") == [1, 2, 3]
    lifecycle.delete(second, "s")
    create(second, "s")
    assert first.submit("s", Patch(max_trials=7)).result(PATIENCE)["counts"]["pending"] == 0
    assert ask(first, "s") == [1]

"""Random asks, tells, expiries, patches and restarts, checked against a few dictionaries."""

import asyncio
import math
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from asktell_service.errors import Conflict
from asktell_service.limits import Limits
from asktell_service.sessions import lifecycle
from asktell_service.sessions.best import best
from asktell_service.sessions.commands.ask import Ask
from asktell_service.sessions.commands.status import Patch
from asktell_service.sessions.commands.tell import Result, Tell
from asktell_service.sessions.definition import Definition
from asktell_service.sessions.engine import Engine
from asktell_service.sessions.heartbeats import Heartbeat
from asktell_service.store.migrate import open_database
from testbed.sessions import ALGORITHMS, PLANE

LEASE = 10
VALUES = st.sampled_from([None, math.nan, -1e308, -1.0, 0.0, 0.5, 1e308])


class Machine(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.clock, self.budget, self.paused = 0.0, None, False
        self.status, self.values, self.deadlines = {}, {}, {}
        database.now = lambda: self.clock
        self.database = database
        self.engine, self.other = Engine(database, Limits()), Engine(database, Limits())

    def teardown(self):
        self.other.close()
        self.engine.close()

    def change(self, command):
        return self.engine.submit(self.name, command).result()

    def expected_status(self):
        is_spent = self.budget is not None and len(self.values) >= self.budget
        return "finished" if is_spent else "paused" if self.paused else "running"

    @initialize(algorithm=st.sampled_from(ALGORITHMS), noisy=st.booleans())
    def create(self, algorithm, noisy):
        fields = {"algorithm": algorithm, "noisy": noisy, "lease_seconds": LEASE, "seed": 1}
        given = Definition.model_validate({"space": PLANE, **fields})
        self.name = lifecycle.create(self.engine, given)["session"]["name"]

    @rule(count=st.integers(1, 9))
    def ask(self, count):
        out = list(self.status.values()).count("pending")
        left = count if self.budget is None else self.budget - len(self.values) - out
        expected = max(0, min(count, left)) if self.expected_status() == "running" else 0
        trials = self.change(Ask(count=count))["trials"]
        first = len(self.status) + 1
        assert [trial["id"] for trial in trials] == list(range(first, first + expected))
        for trial in trials:
            assert all(0 <= value <= 1 for value in trial["params"].values())
            self.status[trial["id"]], self.deadlines[trial["id"]] = "pending", self.clock + LEASE

    @precondition(lambda self: self.status)
    @rule(told=st.lists(st.tuples(st.integers(0, 99), VALUES), min_size=1, max_size=8))
    def tell(self, told):
        pairs = [(index % len(self.status) + 1, value) for index, value in told]
        results = [Result(trial=trial, value=value) for trial, value in pairs]
        after, conflicts = dict(self.values), False
        for trial, value in pairs:
            stored = None if value is None or math.isnan(value) else value
            conflicts |= after.setdefault(trial, stored) != stored
        if conflicts:
            with pytest.raises(Conflict):
                self.change(Tell(results=results))
            return
        reply = self.change(Tell(results=results))
        assert reply["accepted"] == len(after) - len(self.values)
        self.values = after
        self.status |= {t: "failed" if v is None else "complete" for t, v in after.items()}

    @precondition(lambda self: self.status)
    @rule(index=st.integers(0, 99), skip=st.booleans())
    def skip_or_renew(self, index, skip):
        trial = index % len(self.status) + 1
        is_out = self.status[trial] == "pending"
        if skip:
            reply = self.change(Tell(results=[Result(trial=trial, skip=True)]))
            assert reply["accepted"] == is_out
            self.status[trial] = "expired" if is_out else self.status[trial]
        else:
            reply = asyncio.run(self.engine.renew(self.name, Heartbeat(trials=[trial]), None))
            assert reply["renewed"] == [trial] * is_out
            self.deadlines[trial] = self.clock + LEASE

    @rule(seconds=st.sampled_from([4, 7, 11]))
    def let_time_pass(self, seconds):
        self.clock += seconds
        for trial, deadline in self.deadlines.items():
            if self.status[trial] == "pending" and deadline <= self.clock:
                self.status[trial] = "expired"

    @rule(budget=st.none() | st.integers(1, 40), paused=st.sampled_from([False, False, True]))
    def patch(self, budget, paused):
        self.budget, self.paused = budget, paused
        changes = Patch(max_trials=budget, status="paused" if paused else "running")
        self.change(changes)

    @rule()
    def restart(self):
        self.engine.close()
        self.engine = Engine(self.database, Limits())

    @rule()
    def go_to_another_server(self):
        self.engine, self.other = self.other, self.engine

    @invariant()
    def agrees(self):
        with self.engine.read(self.name) as session:
            row, listed = session.row, session.page(0, 1000, None, "id")
            seen = best(session)["trial"]
        assert {trial["id"]: trial["status"] for trial in listed} == self.status
        counts = Counter(self.status.values())
        assert all(
            getattr(row, s) == counts[s] for s in ("pending", "complete", "failed", "expired")
        )
        assert row.status == self.expected_status()
        lowest = min((value for value in self.values.values() if value is not None), default=None)
        assert (seen and seen["value"]) == lowest


def test_the_service_behaves_as_the_model(database_url):
    database = open_database(database_url)
    quick = settings(
        max_examples=15,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    try:
        run_state_machine_as_test(lambda: Machine(database), settings=quick)
    finally:
        database.close()

"""Two servers on one database, 16 clients, kill -9, a PostgreSQL crash and dropped replies.

CRASH_KILLS=20 runs the long form.
"""

import contextlib
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from testbed.postgres import Postgres
from testbed.servers import Server, eventually, unique
from testbed.sessions import ALGORITHMS, Remote, bowl

KILLS = int(os.environ.get("CRASH_KILLS", 3))
CLIENTS = 16


class Worker:
    """Repeats each request under one key, at either server, and remembers what it was told."""

    def __init__(self, number, servers, session):
        self.name, self.session = f"worker-{number}", session
        self.handed, self.acknowledged = {}, {}
        self.accepted = self.dropped = self.retried = 0
        self._servers, self._dice = servers, random.Random(number)

    def work(self, stop):
        held = {}
        while held or not stop.is_set():
            results = [{"trial": trial, "value": bowl(params)} for trial, params in held.items()]
            count = 0 if stop.is_set() else self._dice.randint(1, 3)
            reply = self._send({"results": results, "ask": count, "worker": self.name})
            self.accepted += reply["accepted"]
            self.acknowledged |= {result["trial"]: result["value"] for result in results}
            held = {trial["id"]: trial["params"] for trial in reply["trials"]}
            assert not held.keys() & self.handed.keys()
            self.handed |= held
            time.sleep(self._dice.uniform(0, 0.2))  # leaves a restarting server some processor

    def _send(self, body):
        key, unheard = {"Idempotency-Key": unique()}, None
        for _ in range(3000):
            with contextlib.suppress(urllib3.exceptions.HTTPError):
                server = self._dice.choice(self._servers)
                reply = server.call("POST", f"{self.session.path}/tell", body, key)
                assert reply.status in (200, 503), reply.body
                if reply.status == 200:
                    assert unheard in (None, reply.body)
                    if self._dice.random() > 0.1:
                        return reply.body
                    unheard, self.dropped = reply.body, self.dropped + 1
                    continue
            self.retried += 1
            time.sleep(0.1)
        raise AssertionError("no server came back")


def make_trouble(servers, postgres, workers, running):
    def wait_for_progress():
        goal = sum(worker.accepted for worker in workers) + 60
        eventually(
            lambda: (
                sum(worker.accepted for worker in workers) > goal
                or any(future.done() for future in running)
            )
        )

    for kill in range(KILLS):
        wait_for_progress()
        servers[kill % 2].kill()
        servers[kill % 2].start("/readyz")
        if postgres and kill == KILLS // 2:
            postgres.stop()
            postgres.start()
    wait_for_progress()


def every_trial(session):
    trials, cursor = [], ""
    while cursor is not None:
        page = session.get(f"/trials?limit=1000&cursor={cursor}")
        trials, cursor = trials + page["items"], page["next"]
    return trials


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_nothing_is_lost_counted_twice_or_given_to_two_workers(kind, tmp_path):
    with contextlib.ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if kind == "postgres" else None
        url = postgres.new_database() if postgres else f"sqlite:///{tmp_path / 'asktell.db'}"
        servers = [Server(url), Server(url)]
        for server in servers:  # at the same moment, on an empty database
            stack.push(server.start(wait=None))
        for server in servers:
            server.wait_for("/readyz")
        sessions = [Remote(servers[0], algorithm=name, lease_seconds=9000) for name in ALGORITHMS]
        workers = [Worker(i, servers, sessions[i % len(sessions)]) for i in range(CLIENTS)]
        stop = threading.Event()
        with ThreadPoolExecutor(CLIENTS) as pool:
            running = [pool.submit(worker.work, stop) for worker in workers]
            try:
                make_trouble(servers, postgres, workers, running)
            finally:
                stop.set()
        for future in running:
            future.result()

        for session in sessions:
            team = [worker for worker in workers if worker.session is session]
            expected = [
                (trial, worker.name, params, worker.acknowledged[trial])
                for worker in team
                for trial, params in worker.handed.items()
            ]
            stored = [(t["id"], t["worker"], t["params"], t["value"]) for t in every_trial(session)]
            assert stored == sorted(expected, key=lambda each: each[0])
            assert session.counts() == {"complete": sum(worker.accepted for worker in team)}
            assert session.counts() == {"complete": len(stored)}
        totals = {
            name: sum(getattr(worker, name) for worker in workers)
            for name in ("accepted", "dropped", "retried")
        }
        assert all(totals.values())
        print(f"{kind}, {KILLS} kills: {totals}")

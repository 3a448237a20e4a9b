"""Two servers on one database and 16 clients, under kill -9, freezes and dropped replies.

On PostgreSQL, connections also go silent and the database crashes. CRASH_KILLS sets the length.
"""

import collections
import contextlib
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from testbed.postgres import Postgres
from testbed.relay import Relay
from testbed.servers import eventually, unique
from testbed.sessions import Remote, bowl
from tests.support.forked import ForkedServer

KILLS = int(os.environ.get("CRASH_KILLS", 5))
CLIENTS = 16
ALGORITHMS = ["cma", "adam", "pso"]
# An outage outlasts the clients' patience and the deadlines of the servers' writes.
SETTINGS = {"ASKTELL_DATABASE_TIMEOUT": "0.5", "ASKTELL_LOG_LEVEL": "warning"}
PATIENCE_SECONDS = 1
OUTAGE_SECONDS = 2


class Worker:
    """Repeats each request under one key, at either server, and remembers what it was told."""

    def __init__(self, number, servers, session):
        self.name, self.session = f"worker-{number}", session
        self.handed, self.acknowledged = {}, {}
        self.accepted = self.dropped = self.retried = 0
        self._servers, self._dice = servers, random.Random(number)
        self._http = urllib3.PoolManager(retries=False, timeout=PATIENCE_SECONDS)

    def work(self, stop):
        held = []
        while held or not stop.is_set():
            results = [
                {"trial": t["id"], "ticket": t["ticket"], "value": bowl(t["params"])} for t in held
            ]
            count = 0 if stop.is_set() else self._dice.randint(1, 3)
            reply = self._send({"results": results, "ask": count, "worker": self.name})
            self.accepted += reply["accepted"]
            self.acknowledged |= {result["trial"]: result["value"] for result in results}
            held = reply["trials"]
            assert not any(trial["id"] in self.handed for trial in held)
            self.handed |= {trial["id"]: trial["params"] for trial in held}
            time.sleep(self._dice.uniform(0, 0.2))  # leaves a restarting server some processor

    def _send(self, body):
        key, unheard = {"Idempotency-Key": unique()}, None
        for _ in range(3000):
            with contextlib.suppress(urllib3.exceptions.HTTPError):
                url = f"{self._dice.choice(self._servers).url}{self.session.path}/tell"
                reply = self._http.request("POST", url, json=body, headers=key)
                assert reply.status in (200, 503), reply.data
                if reply.status == 200:
                    assert unheard in (None, reply.json())
                    if self._dice.random() > 0.1:
                        return reply.json()
                    unheard, self.dropped = reply.json(), self.dropped + 1
                    continue
            self.retried += 1
            time.sleep(0.1)
        raise AssertionError("no server came back")


def make_trouble(servers, postgres, relays, workers, running):
    """Returns how often each fault was made."""

    def wait_for_progress():
        goal = sum(worker.accepted for worker in workers) + 30
        eventually(
            lambda: (
                sum(worker.accepted for worker in workers) > goal
                or any(future.done() for future in running)
            )
        )

    faults = collections.Counter()
    for kill in range(KILLS):
        server = servers[kill % 2]
        wait_for_progress()
        if kill % 5 == 1:
            os.kill(server.process.pid, signal.SIGSTOP)
            time.sleep(OUTAGE_SECONDS)
            os.kill(server.process.pid, signal.SIGCONT)
            faults["freezes"] += 1
            wait_for_progress()
        if postgres and kill % 5 == 3:
            relays[kill % 2].go_silent()
            time.sleep(OUTAGE_SECONDS)
            relays[kill % 2].recover()
            faults["silences"] += 1
            wait_for_progress()
        if postgres and kill % 20 == 2:
            postgres.stop()
            postgres.start()
            faults["database crashes"] += 1
            wait_for_progress()
        server.kill()
        server.start()
        faults["kills"] += 1
    wait_for_progress()
    return faults


def every_trial(session):
    trials, cursor = [], ""
    while cursor is not None:
        page = session.get(f"/trials?limit=1000&cursor={cursor}")
        trials, cursor = trials + page["items"], page["next"]
    return trials


@pytest.mark.slow
@pytest.mark.timeout(600 + 30 * KILLS)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_nothing_is_lost_counted_twice_or_given_to_two_workers(kind, tmp_path):
    with contextlib.ExitStack() as stack:
        postgres = stack.enter_context(Postgres()) if kind == "postgres" else None
        url = postgres.new_database() if postgres else f"sqlite:///{tmp_path / 'asktell.db'}"
        relays = [stack.enter_context(Relay(url)) for _ in range(2)] if postgres else []
        servers = [ForkedServer(relays[i].url if relays else url, SETTINGS) for i in range(2)]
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
                faults = make_trouble(servers, postgres, relays, workers, running)
            finally:
                stop.set()
        for future in running:
            future.result()
        assert not any('"level": "error"' in server.log() for server in servers)
        servers[0].stop()  # the check reads with the usual deadlines
        del servers[0].env["ASKTELL_DATABASE_TIMEOUT"]
        servers[0].start()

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
        print(f"{kind}: {dict(faults)} {totals}")

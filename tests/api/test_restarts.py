import pytest

from testbed.servers import Server
from testbed.sessions import ALGORITHMS, PLANE, Remote, bowl

SPACE = PLANE | {"n": {"type": "int", "low": 0, "high": 9}, "b": {"type": "bool"}}


def without_times(trials):
    return [
        {name: trial[name] for name in ("id", "params", "seed", "generation")} for trial in trials
    ]


def begin(session):
    session.run(23, batch=3)
    return session.post("/ask", {"count": 2}, {"Idempotency-Key": "held"})["trials"]


def go_on(session, held):
    for trial in reversed(held):
        session.tell(trial, value=bowl(trial["params"]))
    trials = held + session.run(12, batch=3)
    return without_times(trials + session.run(72, batch=36))  # so wide that `auto` changes method


@pytest.mark.slow
def test_a_server_killed_in_mid_generation_goes_on_with_the_very_same_trials(database_url):
    definitions = [
        {"space": SPACE, "algorithm": algorithm, "noisy": noisy}
        for algorithm in ["auto", "gp", *ALGORITHMS, "random"]
        for noisy in (False, True)
    ]
    with Server(database_url) as server:
        undisturbed = [Remote(server, **fields) for fields in definitions]
        expected = [go_on(session, begin(session)) for session in undisturbed]
        interrupted = [Remote(server, **fields) for fields in definitions]
        held = [begin(session) for session in interrupted]
        server.kill()
        server.start()
        for session, trials, wanted in zip(interrupted, held, expected, strict=True):
            repeated = session.post("/ask", {"count": 2}, {"Idempotency-Key": "held"})
            assert repeated["trials"] == trials
            assert go_on(session, trials) == wanted
        assert interrupted[0].get()["phase"] == "searching with CMA-ES"

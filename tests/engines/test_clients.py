"""The C++ and the C# client pass the same tests, each against a real server."""

import json
import subprocess
import threading
from functools import partial
from pathlib import Path

import pytest

from testbed.servers import Server, eventually, unique
from tests.support.proxy import Proxy
from tests.support.sdk import environment, finished, refusing_url

LINE = {"x": {"type": "float", "low": -5, "high": 5}}
GOALS = {"rate": {"low": 0.4, "high": 0.6}}
TOKEN = "a-token-for-the-engine-tests"


def create(server, **fields):
    body = {"name": unique(), "space": LINE, "algorithm": "random", "seed": 1, **fields}
    return server.ok("POST", "/v1/sessions", body)["name"]


def trials(server, name, headers=None):
    return server.ok("GET", f"/v1/sessions/{name}/trials", headers=headers)["items"]


def statuses(server, name):
    return [trial["status"] for trial in trials(server, name)]


@pytest.fixture
def hold(start_probe):
    """Starts a probe that keeps one trial until it reads a line."""
    return partial(start_probe, "hold")


@pytest.mark.slow
def test_example_tunes_through_lost_replies_and_a_restart(example, language, tmp_path):
    database, name = f"sqlite:///{tmp_path / 'asktell.db'}", f"boss-{language}"
    with Server(database, {"ASKTELL_TOKEN": TOKEN}) as server, Proxy(server.url) as proxy:
        proxy.lose_reply("/sessions")
        proxy.lose_reply("/ask", times=2)
        proxy.cut_reply("/ask")
        proxy.answer("/tell", 503, {"Retry-After": "1"}, b"<html>upstream is down</html>")
        proxy.lose_reply("/tell", then=lambda: (server.kill(), server.start()))

        done = finished(example, tmp_path, ASKTELL_URL=proxy.url, ASKTELL_TOKEN=TOKEN)
        assert done.returncode == 0, done.stderr
        told = trials(server, name, {"Authorization": f"Bearer {TOKEN}"})
        refused = finished(example, tmp_path, ASKTELL_URL=server.url)

    assert [trial["status"] for trial in told] == ["complete"] * 60
    assert len(proxy.seen("/tell")) == 62
    best = min(told, key=lambda trial: trial["value"])
    assert json.loads(done.stdout) == best["params"]
    assert best["metrics"]["win_rate"] == pytest.approx(0.5, abs=0.05)
    assert refused.returncode == 1
    assert "HTTP 401" in refused.stderr


def test_values_survive_the_round_trip_in_a_german_locale(probe, server, tmp_path):
    space = {
        "x": {"type": "float", "low": 1e-200, "high": 1e200, "log": True},
        "count": {"type": "int", "low": -(2**52), "high": 2**52},
        "flag": {"type": "bool"},
        "grid": {"type": "array", "shape": [2, 2], "scale": 5000},
        "odd": {"type": "choice", "values": [' "a" \\ / \n\x01 é 🐉 ]', "", None, -1.5]},
    }
    name = create(server, space=space, max_trials=20)

    done = finished([*probe, "echo", name], tmp_path, ASKTELL_URL=server.url + "/")

    assert done.returncode == 0, done.stderr
    told = trials(server, name)
    assert [json.loads(line) for line in done.stdout.splitlines()] == [t["params"] for t in told]
    assert len({trial["params"]["odd"] for trial in told}) == 4
    for trial in told:
        params = trial["params"]
        assert (trial["value"], trial["worker"]) == (params["x"], "probe")
        assert trial["metrics"] == {
            "count": params["count"],
            "flag": params["flag"],
            "corner": params["grid"][1][0],
            "seed": trial["seed"],
        }


def test_every_kind_of_outcome_is_stored(probe, server, tmp_path):
    name = create(server)

    done = finished([*probe, "outcomes", name], tmp_path, ASKTELL_URL=server.url)

    assert done.returncode == 0, done.stderr
    assert statuses(server, name) == ["failed"] * 4 + ["expired", "complete"]
    escaped, garbled, *_, constrained = trials(server, name)
    assert escaped["error"] == '"quoted" \\ \n\t\x01 é 🐉'
    assert garbled["error"].startswith("garbled \ufffd")
    assert constrained["constraints"] == [0.5, -1]


def test_a_front_is_listed_and_picked_from(probe, server, tmp_path):
    name = create(server, objectives={"quality": "maximize", "ms": "minimize"}, max_trials=3)
    told = [{"params": {"x": x}, "metrics": {"quality": x, "ms": 2 * x}} for x in range(-5, 6)]
    server.ok("POST", f"/v1/sessions/{name}/trials", {"trials": told * 10})

    done = finished([*probe, "trade", name], tmp_path, ASKTELL_URL=server.url)

    count, picked = done.stdout.split(" ", 1)
    assert (count, json.loads(picked)) == ("113", {"x": 2}), done.stderr


@pytest.mark.parametrize("matches", ["self", "fixed"])
def test_games_are_played_against_the_opponent(probe, server, tmp_path, matches):
    name = create(server, algorithm="auto", matches=matches, max_trials=12)

    done = finished([*probe, "duel", name], tmp_path, ASKTELL_URL=server.url)

    assert done.returncode == 0, done.stderr
    told = trials(server, name)
    wins = [3 if t["params"]["x"] > t.get("opponent", {"x": 0})["x"] else 1 for t in told]
    assert [t["metrics"] for t in told] == [{"wins": n, "draws": 2, "losses": 4 - n} for n in wins]
    assert {*wins} == {1, 3}


def test_heartbeats_renew_the_trial_that_is_held(hold, server):
    name = create(server, goals=GOALS, lease_seconds=0.3)
    with Proxy(server.url) as proxy:
        proxy.lose_reply("/heartbeat")
        worker = hold(proxy.url, name)
        eventually(lambda: len(proxy.seen("/heartbeat")) >= 3)
        worker.communicate("tell\n")

    uid = server.ok("GET", f"/v1/sessions/{name}")["uid"]
    beat = json.loads(proxy.seen("/heartbeat")[-1].body)
    assert beat == {"uid": uid, "trials": [1]}
    assert server.ok("POST", f"/v1/sessions/{name}/heartbeat", beat)["lost"] == [1]
    assert (worker.returncode, trials(server, name)[0]["value"]) == (0, 0)


def test_ask_waits_out_a_pause_and_closing_hands_the_trial_back(hold, server):
    name = create(server)
    server.ok("PATCH", f"/v1/sessions/{name}", {"status": "paused"})
    with Proxy(server.url) as proxy:
        worker = hold(proxy.url, name)
        eventually(lambda: len(proxy.seen("/ask")) >= 2)
        server.ok("PATCH", f"/v1/sessions/{name}", {"status": "running"})
        assert worker.communicate("quit\n")[0] == "holding\n"
    assert statuses(server, name) == ["expired"]


def test_a_result_never_reaches_a_new_session_of_the_same_name(hold, server):
    name = create(server, goals=GOALS)
    worker = hold(server.url, name)
    assert worker.stdout.readline() == "holding\n"
    server.ok("DELETE", f"/v1/sessions/{name}")
    create(server, name=name, goals=GOALS)
    server.ok("POST", f"/v1/sessions/{name}/ask")

    _, errors = worker.communicate("tell\n")

    assert "HTTP 409" in errors
    assert statuses(server, name) == ["pending"]


def test_a_refusal_gives_the_servers_reason_without_a_retry(probe, server, tmp_path):
    with Proxy(server.url) as proxy:
        done = finished([*probe, "echo", "absent"], tmp_path, ASKTELL_URL=proxy.url)
    assert done.stderr == "HTTP 404: there is no session named 'absent'\n"
    assert len(proxy.requests) == 1


def test_retries_end_with_the_address_that_was_tried(probe, tmp_path):
    with refusing_url() as url:
        done = finished([*probe, "echo", "any"], tmp_path, ASKTELL_URL=url, RETRY_SECONDS="1")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"no reply from {url}: ")


@pytest.mark.slow
def test_cpp_client_builds_without_libcurl_on_a_transport_of_its_own(build_cpp, tmp_path):
    program = build_cpp(Path(__file__).parent / "own_transport.cpp")
    assert finished(program, tmp_path).stdout == (
        "HTTP 403: é🐉 POST https://tuning.example/v1/sessions {} Bearer secret"
    )


@pytest.mark.slow
def test_cpp_client_syncs_a_kept_result_and_then_its_folder(build_cpp, tmp_path):
    program = build_cpp(Path(__file__).parent / "syncs.cpp")
    assert finished(program, tmp_path).stdout.split() == ["file", "folder"]


@pytest.mark.slow
def test_cpp_client_under_fast_math_fails_a_nan_and_stops_a_request(build_cpp, server, tmp_path):
    flags = ["-lcurl", "-frtti", "-O2", "-ffast-math"]
    program, name = build_cpp(Path(__file__).parent / "probe.cpp", *flags), create(server)
    done = finished([*program, "outcomes", name], tmp_path, ASKTELL_URL=server.url)
    assert statuses(server, name) == ["failed"] * 4 + ["expired", "complete"], done.stderr

    with Proxy(server.url) as proxy:
        answered = threading.Event()
        proxy.hang_up("/ask", then=answered.wait)
        env = environment(ASKTELL_URL=proxy.url)
        with subprocess.Popen([*program, "stop", name], env=env, stdin=subprocess.PIPE) as worker:
            try:
                eventually(lambda: proxy.seen("/ask"))
                worker.communicate(b"\n", timeout=60)  # silence alone would end it after 120 s
            finally:
                answered.set()
                worker.kill()
    assert worker.returncode == 0

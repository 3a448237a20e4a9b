"""What a released version stored opens whole, and its sessions go on. See record.py."""

import gzip
import json
from pathlib import Path

import pytest

from testbed.servers import Server, eventually, unique
from testbed.sessions import bowl
from tests.compatibility.record import result

FORMATS = ["format-1", "format-2"]
# Leases end as time passes, which expires the pending trials and frees their particles.
BY_THE_CLOCK = {"status", "pending", "expired", "expires_at", "finished_at", "updated_at"}
BY_THE_CLOCK |= {"spread", "population"}


@pytest.fixture(params=FORMATS)
def folder(request):
    return Path(__file__).parent / request.param


@pytest.fixture
def expected(folder):
    return json.loads(gzip.decompress((folder / "expected.json.gz").read_bytes()))


@pytest.fixture
def database(folder, tmp_path):
    path = tmp_path / "asktell.db"
    path.write_bytes(gzip.decompress((folder / "database.sqlite.gz").read_bytes()))
    return path


def assert_holds(found, recorded, where):
    """A later version may add fields, and another processor may round a derived number apart."""
    if isinstance(recorded, dict):
        is_out = recorded.get("status") == "pending" or "counts" in recorded
        for key in recorded.keys() - (BY_THE_CLOCK if is_out or "expired" in recorded else set()):
            assert_holds(found[key], recorded[key], f"{where}.{key}")
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=1e-9), where
    else:
        assert found == recorded, where


def assert_goes_on(server, path, trials, headers=None):
    definition = server.ok("GET", path, None, headers)

    def tell(batch):
        results = [result(definition, trial) for trial in batch]
        reply = server.ok("POST", f"{path}/tell", {"results": results, "ask": 10}, headers)
        assert reply["accepted"] == len(batch)
        return reply["trials"]

    out = [trial for trial in trials if trial["status"] == "pending"]
    assert out
    batch = tell(out)
    assert batch[0]["id"] == len(trials) + 1
    for _ in range(10):
        batch = tell(batch)
    recommended = server.ok("GET", f"{path}/best", None, headers)["recommended"]
    assert bowl(recommended["params"]) < 0.02, path


def names(folder):
    found = sorted(file.name.removesuffix(".jsonl.gz") for file in folder.glob("*.jsonl.gz"))
    assert found
    return found


def test_a_released_database_opens_whole_and_goes_on(folder, expected, database):
    token, replies = {"Authorization": f"Bearer {expected['token']}"}, expected["replies"]
    with Server(f"sqlite:///{database}") as server:
        assert server.call("GET", "/v1/sessions").status == 401
        for path, recorded in replies.items():
            assert_holds(server.ok("GET", path, None, token), recorded, path)
        for path in (f"/v1/sessions/{name}" for name in names(folder)):
            assert_goes_on(server, path, replies[f"{path}/trials?limit=1000"]["items"], token)

        labels = replies["/v1/clusterings/kinds/labels"]["labels"]
        rows = {"rows": expected["rows"]}
        assert server.ok("POST", "/v1/clusterings/kinds/predict", rows, token)["labels"] == labels
        job = {"name": "again", "dataset": "rows", "k": 2, "columns": ["a", "b", "side"]}
        server.ok("POST", "/v1/clusterings", job, token)
        again = "/v1/clusterings/again/labels"
        eventually(lambda: server.call("GET", again, None, token).status == 200)
        assert server.ok("GET", again, None, token)["labels"] == labels


def test_the_list_shows_a_released_session_as_its_own_route_does(folder, expected, database):
    token = {"Authorization": f"Bearer {expected['token']}"}
    with Server(f"sqlite:///{database}") as server:
        each = {
            name: server.ok("GET", f"/v1/sessions/{name}", None, token) for name in names(folder)
        }
        listed = server.ok("GET", "/v1/sessions", None, token)["items"]
    assert {session["name"]: session for session in listed} == each


def test_a_released_export_opens_whole_and_goes_on(folder, expected, each_server):
    for name in names(folder):
        copy, export = unique(), (folder / f"{name}.jsonl.gz").read_bytes()
        each_server.ok("POST", f"/v1/imports?name={copy}", export)
        path, original = f"/v1/sessions/{copy}", f"/v1/sessions/{name}"
        for route in ("/best", "/trials?limit=1000"):
            recorded = expected["replies"][original + route]
            assert_holds(each_server.ok("GET", path + route), recorded, name + route)
        assert_goes_on(each_server, path, recorded["items"])

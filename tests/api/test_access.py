import contextlib
import re
import stat

import pytest

from asktell_service.store.migrate import open_database
from asktell_service.store.tokens import Keyring
from testbed.servers import Server
from testbed.sessions import PLANE, refused

PUBLIC = {"alive", "ready"}
WORK = {"create_session", "ask_trials", "tell_results", "renew_leases", "report_progress"}
WORKERS_READS = {"caller", "read_session", "read_best", "read_front", "act"}
READING_POSTS = {"act", "predict"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server on every interface, with its generated token and one of each other kind."""
    folder = tmp_path_factory.mktemp("guarded")
    url = f"sqlite:///{folder / 'asktell.db'}"
    with (
        Server(url, {"ASKTELL_HOST": "0.0.0.0"}) as server,
        contextlib.closing(open_database(url)) as database,
    ):
        server.keyring, server.token_file = Keyring(database), folder / "asktell.token"
        server.tokens = {
            "admin": server.token_file.read_text().strip(),
            "read": server.keyring.create("viewer", "read"),
            "worker": server.keyring.create("fleet", "worker", ["mine", "unmade"]),
        }
        yield server


def statuses(server, headers, name):
    """What each route answers. Its body is left out, so an admitted write is refused as invalid."""
    paths = server.ok("GET", "/openapi.json")["paths"]
    return {
        (method, operation["operationId"]): server.call(
            method.upper(), re.sub(r"\{\w+\}", "0", path.replace("{name}", name)), None, headers
        ).status
        for path, operations in paths.items()
        for method, operation in operations.items()
    }


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), {"Authorization": "Basic YTpi"}])
def test_without_a_token_every_route_but_the_health_checks_is_closed(guarded, headers):
    answered = statuses(guarded, headers, "unmade")
    assert len(answered) > 25
    assert {route for (_, route), status in answered.items() if status != 401} == PUBLIC


@pytest.mark.parametrize(
    ("role", "name", "is_allowed"),
    [
        ("admin", "unmade", lambda method, route: True),
        ("read", "unmade", lambda method, route: method == "get" or route in READING_POSTS),
        ("worker", "unmade", lambda method, route: route in PUBLIC | WORK | WORKERS_READS),
        ("worker", "theirs", lambda method, route: route in PUBLIC | {"caller", "create_session"}),
    ],
)
def test_each_kind_of_token_reaches_exactly_its_routes(guarded, role, name, is_allowed):
    answered = statuses(guarded, bearer(guarded.tokens[role]), name)
    assert not {401, 500} & set(answered.values())
    assert {route: status != 403 for route, status in answered.items()} == {
        route: is_allowed(*route) for route in answered
    }


def test_a_caller_can_learn_its_role(guarded, server):
    for role, token in guarded.tokens.items():
        assert guarded.ok("GET", "/v1/caller", None, bearer(token)) == {"role": role}
    assert server.ok("GET", "/v1/caller") == {"role": "admin"}


def test_a_worker_joins_its_session_and_creates_none(guarded):
    admin, worker = (bearer(guarded.tokens[role]) for role in ("admin", "worker"))
    for name in ("mine", "other"):
        guarded.ok("POST", "/v1/sessions", {"name": name, "space": PLANE}, admin)
    for name, status in (("mine", 200), ("other", 403), ("unmade", 403), (None, 403)):
        body = {"name": name, "space": PLANE}
        assert guarded.call("POST", "/v1/sessions", body, worker).status == status
    keyed = [each | {"Idempotency-Key": "same"} for each in (admin, worker)]
    asked = [guarded.ok("POST", "/v1/sessions/mine/ask", None, each) for each in keyed]
    assert [reply["trials"][0]["id"] for reply in asked] == [1, 2]


def test_a_revoked_token_is_refused_at_once(guarded):
    headers = bearer(guarded.keyring.create("brief", "read"))
    guarded.ok("GET", "/v1/sessions", None, headers)
    guarded.keyring.revoke("brief")
    refused(guarded.call("GET", "/v1/sessions", None, headers), 401, "revoked")


def test_the_generated_token_is_private_and_no_token_is_logged_or_stored(guarded):
    assert stat.S_IMODE(guarded.token_file.stat().st_mode) == 0o600
    assert str(guarded.token_file) in guarded.log()
    for token in guarded.tokens.values():
        guarded.call("GET", f"/v1/sessions?token={token}", None, bearer(token))
    # Only the WAL: closing the database's own file here would drop this process's locks on it.
    stored = guarded.token_file.with_name("asktell.db-wal").read_bytes()
    assert b"viewer" in stored
    for token in guarded.tokens.values():
        assert token not in guarded.log()
        assert token.encode() not in stored


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Host", "game.example"),
        ("Host", "127.0.0.1.game.example"),
        ("Origin", "http://game.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("X-Forwarded-For", "127.0.0.1"),
        ("Forwarded", "for=127.0.0.1"),
    ],
)
def test_an_open_server_takes_only_direct_local_requests(server, header, value):
    reply = server.call("POST", "/v1/sessions", {"space": PLANE}, {header: value})
    refused(reply, 403, "header", "token")


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_an_open_server_takes_its_own_pages_requests(server, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert server.call("GET", "/v1/sessions?limit=1", None, headers).status == 200

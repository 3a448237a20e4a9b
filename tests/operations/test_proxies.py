"""Stock nginx and HAProxy in front of a server, and when a server needs a token."""

import contextlib

import pytest
import urllib3

from asktell_service.store.backup import back_up
from asktell_service.store.migrate import open_database
from asktell_service.store.tokens import Keyring
from testbed.browser import PROGRAMS, chromium
from testbed.programs import require
from testbed.proxies import haproxy, nginx
from testbed.servers import Server
from testbed.sessions import Remote, refused


@pytest.mark.parametrize(
    ("proxy", "host", "words"),
    [
        (nginx, "tuning.example", "HTTP/1.0"),
        (nginx, "localhost", "HTTP/1.0"),
        (haproxy, "tuning.example", "Host"),
    ],
)
def test_a_proxy_does_not_open_a_server_that_has_no_token(server, proxy, host, words):
    session = Remote(server)
    with proxy(server.url) as url:
        reply = urllib3.request("DELETE", url + session.path, headers={"Host": host})
        assert urllib3.request("GET", f"{url}/healthz").status == 200
    assert reply.status == 403
    assert words in reply.json()["detail"]
    assert session.get()["name"] == session.name


@pytest.mark.slow
def test_a_database_that_has_had_a_token_always_needs_one(tmp_path):
    path, copy = str(tmp_path / "asktell.db"), tmp_path / "copy.db"
    with Server(path) as server, contextlib.closing(open_database(path)) as database:
        assert server.call("GET", "/v1/sessions").status == 200
        keyring = Keyring(database)
        for proxy in (nginx, haproxy):  # the name is free again the second time
            token = {"Authorization": f"Bearer {keyring.create('only', 'admin')}"}
            with proxy(server.url) as url:
                for headers, status in ((token, 200), ({"Host": "localhost"}, 401)):
                    reply = urllib3.request("GET", f"{url}/v1/sessions", headers=headers)
                    assert reply.status == status
            keyring.revoke("only")
            refused(server.call("GET", "/v1/sessions"), 401, "Authorization")
            refused(server.call("GET", "/v1/sessions", None, token), 401, "revoked")
        assert keyring.every() == []
    back_up(path, copy)
    with Server(str(copy)) as server:
        refused(server.call("GET", "/v1/sessions"), 401, "Authorization")


@pytest.mark.slow
def test_the_api_docs_work_under_a_prefix(server):
    with nginx(server.url, "/tuning") as url, chromium(require(*PROGRAMS)) as browser:
        page = browser.new_page()
        page.goto(f"{url}/docs#/operations/alive")
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{url}/healthz") as answered:
            page.get_by_role("button", name="Execute").click()
        assert answered.value.json() == {"status": "ok"}


@pytest.mark.parametrize("path", ["/", "/healthz", "/readyz"])
def test_monitors_may_use_head(server, path):
    server.wait_for("/readyz")
    reply = server.call("HEAD", path)
    assert (reply.status, reply.body) == (200, b"")

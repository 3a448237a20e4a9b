"""What a user can do to a session, who is offered it, and what happens when it goes wrong."""

import contextlib
import os
import signal

import pytest
from playwright.sync_api import expect

from asktell_service.store.migrate import open_database
from asktell_service.store.tokens import Keyring
from testbed.histories import History
from testbed.servers import Server
from tests.support.pages import card, come_back, downloaded, press, visit, without_charts


@pytest.fixture
def page(page):
    return without_charts(page)


def status(page):
    return page.locator("h1 + .badge")


@pytest.mark.slow
def test_a_paused_session_shows_the_workers_that_wait_for_it(page, server):
    session = History(server)
    visit(page, session)
    press(page, "Pause")
    expect(status(page)).to_have_text("paused")
    assert session.ask(worker="eu-1") == session.ask(worker="eu-2") == []
    page.reload()
    expect(card(page, "Figures")).to_contain_text("2 waiting")
    expect(card(page, "Workers").get_by_role("row").last).to_contain_text("eu-2waiting")
    press(page, "Resume")
    expect(status(page)).to_have_text("running")


def test_added_trials_come_on_top_of_another_users_and_only_once(page, server):
    session = History(server, max_trials=2).play_values([None, None])
    visit(page, session)
    expect(page.get_by_text("Every trial has failed")).to_be_visible()
    press(page, "Add trials")
    page.get_by_label("How many more").fill("5")
    server.ok("PATCH", session.path, {"max_trials": 100, "status": "paused"})

    def lose_the_reply(route):
        if route.request.method != "PATCH":
            return route.fallback()
        route.fetch()
        return route.abort()

    page.route(f"**{session.path}", lose_the_reply)
    press(page, "Add")
    expect(page.locator("dialog .problem")).to_have_text("The server cannot be reached.")
    page.unroute(f"**{session.path}")
    press(page, "Add")
    expect(page.locator("dialog")).to_have_count(0)
    assert (session.get()["max_trials"], session.get()["status"]) == (105, "running")


@pytest.mark.slow
def test_a_session_that_met_its_target_is_carried_on(page, server):
    session = History(server, target=1, max_trials=1).play_values([0.5])
    visit(page, session)
    press(page, "Carry on")
    page.get_by_label("New target").fill("0.7")
    press(page.locator("dialog"), "Carry on")
    expect(page.locator("dialog .problem")).to_contain_text("meets that target already")
    page.get_by_label("New target").fill("0.1")
    press(page.locator("dialog"), "Carry on")
    expect(status(page)).to_have_text("running")
    assert (session.get()["target"], session.get()["max_trials"]) == (0.1, 2)


def test_a_fork_changes_only_what_the_user_changed(page, server):
    space = {
        "health": {"type": "int", "low": 10, "high": 50, "step": 5, "start": 20},
        "speed": {"type": "choice", "values": [1.0, 2.0]},
        "waves": {"type": "curve", "shape": [9], "points": [2], "low": [0, 1], "high": 5},
    }
    session = History(server, space, target=1, max_trials=7).play_values([0])
    visit(page, session)
    press(page, "Fork")
    problem = page.locator("dialog .problem")
    expect(page.locator("dialog")).to_contain_text("met its target of 1")
    schema = server.ok("GET", "/openapi.json")["components"]["schemas"]["Definition"]
    expect(page.locator("dialog option")).to_have_text(schema["properties"]["algorithm"]["enum"])
    page.get_by_label("Name", exact=True).fill("my fork")
    press(page, "Make the fork")
    expect(problem).to_contain_text("“Name” is not a valid name: use up to 100")
    page.get_by_label("Name", exact=True).fill(f"{session.name}-2")

    page.get_by_text("Change ranges").click()
    page.get_by_label("health low").fill("60")
    expect(page.locator("dialog")).to_contain_text("Its start (20) lies outside")
    press(page, "Make the fork")
    expect(problem).to_have_text("“health”: low (60) is above high (50)")
    page.get_by_label("health low").fill("3")
    page.get_by_label("waves high").fill("8")
    press(page, "Make the fork")
    expect(page.locator("h1")).to_have_text(f"{session.name}-2")

    fork, expected = server.ok("GET", f"{session.path}-2"), session.get()["space"]
    expected["health"]["low"], expected["waves"]["high"] = 5, 8.0
    assert repr(fork["space"]) == repr(expected)  # == would take 1 for 1.0
    assert (fork["target"], fork["max_trials"]) == (None, 7)

    server.ok("DELETE", f"{session.path}-2")
    come_back(page)
    expect(page.get_by_text("there is no session named")).to_be_visible()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


@pytest.mark.slow
def test_each_role_is_offered_what_it_may_do_and_an_outage_is_shown(page, tmp_path):
    url = f"sqlite:///{tmp_path / 'asktell.db'}"
    with contextlib.closing(open_database(url)) as database:
        keyring = Keyring(database)
        admin, reader = keyring.create("boss", "admin"), keyring.create("viewer", "read")
        worker = keyring.create("fleet", "worker", ["late"])
    with Server(url) as server:
        page.goto(server.url)
        for token, refusal in [("wrong", "That token is unknown"), (worker, "is for a worker")]:
            sign_in(page, token)
            expect(page.locator(".problem").first).to_contain_text(refusal)
        sign_in(page, reader)
        expect(page.get_by_text("No sessions yet")).to_be_visible()

        banner = page.locator("#banner")
        os.killpg(server.process.pid, signal.SIGSTOP)
        try:
            expect(banner).to_contain_text("The server is not answering. This page is as it was")
        finally:
            server.kill()
        expect(banner).to_contain_text("cannot be reached")
        server.start()
        headers = {"Authorization": f"Bearer {admin}"}
        body = {"name": "late", "space": {"on": {"type": "bool"}}, "max_trials": 9}
        server.ok("POST", "/v1/sessions", body, headers)
        server.ok("POST", "/v1/sessions/late/ask", {"worker": "eu-1"}, headers)
        row = page.get_by_role("row").filter(has_text="late")
        expect(row).to_contain_text("1 working")
        expect(banner).to_be_hidden()
        expect(row.get_by_role("button")).to_have_text(["Download CSV"])
        expect(page.get_by_text("read only")).to_be_visible()
        assert downloaded(page, "Download CSV").count("eu-1") == 1

        press(page, "Sign out")
        expect(page.get_by_text("This server needs a token")).to_be_visible()
        sign_in(page, admin)
        expect(row.get_by_role("button")).to_have_text(["Pause", "Fork", "Download CSV"])

import json
import random
import re

import pytest
from playwright.sync_api import expect

from testbed.histories import History
from testbed.servers import Server, eventually

SCRIPT = "<script>alert(1)</script>"
LINK = '<a href="/x">%{x}</a>'
SPACE = {
    "damage": {"type": "float", "low": 1, "high": 100, "start": 90},
    "stance": {"type": "choice", "values": ["rush", "<b>%{x}"]},
    "waves": {"type": "curve", "shape": [9], "points": [2], "low": 0, "high": 5},
    "grid": {"type": "array", "shape": [2, 1]},
}
GOALS = {"win_rate": {"low": 0.4, "high": 0.6}, "minutes": {"high": 1}}


def fight(params):
    return {"metrics": {"win_rate": 1 - params["damage"] / 100, "minutes": 3}}


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def press(scope, label):
    scope.get_by_role("button", name=label, exact=True).click()


def downloaded(page, label):
    with page.expect_download() as started:
        press(page, label)
    return started.value.path().read_text(encoding="utf-8-sig")


def test_a_designer_follows_a_session_from_empty_to_its_result(page, server):
    session = History(server, SPACE, goals=GOALS)
    page.goto(f"{server.url}/#/sessions/{session.name}")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()

    session.play(fight, 60, worker=SCRIPT).play(lambda _: {"error": SCRIPT + LINK}, 20)

    goals = card(page, "Recommendation").get_by_role("row")
    expect(goals.filter(has_text="win_rate").locator(".badge")).to_have_text("met")
    expect(goals.filter(has_text="minutes").locator(".badge")).to_have_text("missed")
    expect(card(page, "Recommendation")).to_contain_text("meets 1 of 2 goals. Your start met 0.")
    expect(card(page, "Recommendation")).to_contain_text("better")
    expect(card(page, "Progress")).to_contain_text("Best seen")
    expect(card(page, "Which parameters matter").locator(".shares span").first).to_have_text(
        "damage"
    )
    expect(page.get_by_role("img", name="Recommended waves").locator(".js-line")).to_have_count(2)
    expect(page.get_by_role("img", name="damage over time").locator(".point")).to_have_count(80)

    # Users' text is shown as they wrote it, also where Plotly draws it.
    expect(card(page, "Workers")).to_contain_text(SCRIPT)
    expect(card(page, "Trials")).to_contain_text(SCRIPT + LINK)
    expect(page.locator(".note.warning").filter(has_text="20 of the last 80")).to_contain_text(
        SCRIPT
    )
    expect(page.get_by_role("img", name="Parallel coordinates")).to_contain_text("<b>%{x}")
    stances = page.get_by_role("img", name="stance over time")
    trials = session.get("/trials")["items"]
    failed = [trial["params"]["stance"] for trial in trials if trial["error"]]
    crosses = stances.locator(".trace").nth(1).locator(".point")
    crosses.nth(failed.index("<b>%{x}")).hover(force=True)
    expect(stances.locator(".hoverlayer")).to_contain_text("stance <b>%{x}")

    best = session.get("/best")
    first_id = card(page, "Trials").locator("tbody td").first
    press(card(page, "Trials"), "Next")
    expect(first_id).to_have_text("68")
    press(card(page, "Trials"), "Value")
    expect(first_id).to_have_text(str(best["trial"]["id"]))
    press(card(page, "Trials"), "damage")
    by_damage = sorted(trials, key=lambda trial: (trial["params"]["damage"], -trial["id"]))
    expect(first_id).to_have_text(str(by_damage[0]["id"]))
    press(card(page, "Trials"), "Next")
    expect(first_id).to_have_text(str(by_damage[12]["id"]))
    assert json.loads(downloaded(page, "Download JSON")) == best["recommended"]["params"]
    assert len(downloaded(page, "Download CSV").splitlines()) == 81

    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 28)")
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth === 360")


def test_a_session_is_paused_resumed_extended_and_forked(page, server):
    session = History(server, max_trials=2, noisy=True)
    page.goto(f"{server.url}/#/sessions/{session.name}")
    press(page, "Pause")
    expect(page.locator("h1 + .badge")).to_have_text("paused")
    assert session.get()["status"] == "paused"
    press(page, "Resume")
    expect(page.locator("h1 + .badge")).to_have_text("running")

    session.play_values([None, None])
    expect(page.get_by_text("Every trial has failed")).to_be_visible()
    press(page, "Add trials")
    page.get_by_label("How many more").fill("5")
    press(page, "Add")
    expect(page.get_by_text("2 of 7")).to_be_visible()

    press(page, "Fork")
    page.get_by_text("Change ranges").click()
    page.get_by_label("x high").fill("-9")
    press(page, "Make the fork")
    expect(page.locator("dialog .problem")).to_contain_text("space.x")
    page.get_by_label("x high").fill("9")
    press(page, "Make the fork")
    expect(page.locator("h1")).to_have_text(f"{session.name}-fork")
    fork = server.ok("GET", f"{session.path}-fork")
    assert (fork["space"]["x"]["high"], fork["max_trials"], fork["noisy"]) == (9, 7, True)

    server.ok("DELETE", f"{session.path}-fork")
    expect(page.get_by_text("there is no session named")).to_be_visible()


def test_a_noisy_policy_shows_its_interval_and_a_restart_its_reason(page, server):
    fire = {"fire": {"type": "binary", "size": 1}}
    brain = {"type": "policy", "observations": 4, "hidden": [8], "actions": fire}
    session = History(server, {"brain": brain}, algorithm="cma", noisy=True, max_trials=100)
    dice = random.Random(1)
    session.play(lambda _: 5000 + dice.random(), 100, batch=5)
    recommended = session.get("/best")["recommended"]
    page.goto(f"{server.url}/#/sessions/{session.name}")
    expect(card(page, "Recommendation")).to_contain_text("network 4 → 8 → 1")
    interval = rf"95% interval (\S+) to (\S+), from {recommended['samples']} runs"
    ends = re.search(interval, card(page, "Recommendation").inner_text()).groups()
    assert [float(end) for end in ends] == pytest.approx(recommended["interval"], abs=0.01)
    expect(card(page, "Which parameters matter")).to_be_hidden()

    flat = History(server, algorithm="cma", options={"surrogate": False})
    eventually(lambda: flat.play_values([1] * 6).get()["restarts"])
    page.goto(f"{server.url}/#/sessions/{flat.name}")
    expect(card(page, "Progress")).to_contain_text("once, because every trial gave the same value")


@pytest.mark.slow
def test_sign_in_and_riding_out_an_outage(page, tmp_path):
    token = "a-token-for-the-browser-tests"
    with Server(f"sqlite:///{tmp_path / 'asktell.db'}", {"ASKTELL_TOKEN": token}) as server:
        page.goto(server.url)
        page.get_by_label("Token").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_text("unknown or revoked")).to_be_visible()
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
        expect(page.get_by_text("No sessions yet")).to_be_visible()

        server.kill()
        expect(page.locator("#banner")).to_contain_text("cannot be reached")
        server.start()
        headers = {"Authorization": f"Bearer {token}"}
        body = {"name": "late", "space": {"on": {"type": "bool"}}, "max_trials": 9}
        server.ok("POST", "/v1/sessions", body, headers)
        server.ok("POST", "/v1/sessions/late/ask", {"worker": "eu-1"}, headers)
        row = page.get_by_role("row").filter(has_text="late")
        expect(row).to_contain_text(re.compile("running.*0 of 9.*1 working"))
        expect(page.locator("#banner")).to_be_hidden()
        assert downloaded(page, "Download CSV").count("eu-1") == 1

        press(page, "Sign out")
        expect(page.get_by_text("This server needs a token")).to_be_visible()

import json
import random
import re

import pytest
from playwright.sync_api import expect

from testbed.histories import History
from testbed.servers import eventually, unique
from tests.support.pages import card, downloaded, press, visit, without_charts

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


def test_a_designer_follows_a_session_from_empty_to_its_result(page, server):
    session = History(server, SPACE, goals=GOALS)
    visit(page, session)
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


def test_a_noisy_policy_shows_its_interval_and_a_restart_its_reason(page, server):
    fire = {"fire": {"type": "binary", "size": 1}}
    brain = {"type": "policy", "observations": 4, "hidden": [8], "actions": fire}
    session = History(server, {"brain": brain}, algorithm="cma", noisy=True, max_trials=100)
    dice = random.Random(1)
    session.play(lambda _: 5000 + dice.random(), 100, batch=5)
    recommended = session.get("/best")["recommended"]
    visit(without_charts(page), session)
    expect(card(page, "Recommendation")).to_contain_text("network 4 → 8 → 1")
    interval = rf"95% interval (\S+) to (\S+), from {recommended['samples']} runs"
    ends = re.search(interval, card(page, "Recommendation").inner_text()).groups()
    assert [float(end) for end in ends] == pytest.approx(recommended["interval"], abs=0.01)
    expect(card(page, "Which parameters matter")).to_be_hidden()

    flat = History(server, algorithm="cma", options={"surrogate": False})
    eventually(lambda: flat.play_values([1] * 6).get()["restarts"])
    visit(page, flat)
    expect(card(page, "Progress")).to_contain_text("once, because every trial gave the same value")


# The pieces of a name that end a line, where that line ends inside a word.
BROKEN_WORDS = """() => [...document.querySelectorAll(".name")].flatMap((name) =>
    [...name.childNodes].filter((word) => {
        const range = document.createRange();
        range.selectNodeContents(word);
        return range.getClientRects().length > 1;
    }).map((word) => word.textContent))"""


@pytest.mark.slow
def test_long_names_fit_a_phone_whole_and_read_differently(page, server):
    names = [f"enemies.dungeon_{kind}_elite.attackDamageMultiplier" for kind in ("orc", "imp")]
    maps = [f"res://levels/campaign/{each}/navigation_mesh.tres" for each in ("cave", "keep")]
    space = dict.fromkeys(names, SPACE["damage"]) | {"map": {"type": "choice", "values": maps}}
    goals = {"telemetry.average_time_to_first_death_in_seconds": {"high": 1}}
    name = unique("a-very-long-session-name-for-the-second-dungeon-boss")
    session = History(server, space, name=name, goals=goals, max_trials=100_000)
    session.play(lambda p: {"metrics": dict.fromkeys(goals, p[names[0]] + p[names[1]])}, 40)
    page.set_viewport_size({"width": 360, "height": 700})

    def assert_fits(scope):
        assert scope.locator(".scroll").evaluate_all(
            "boxes => boxes.length && boxes.every((box) => box.scrollWidth <= box.clientWidth)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(BROKEN_WORDS) == []

    page.goto(server.url)
    page.get_by_role("searchbox").fill(name)
    expect(page.locator("tbody a")).to_have_text([name])
    assert_fits(page)
    visit(page, session)
    ticks = page.get_by_role("img", name="map over time").locator(".ytick")
    expect(ticks).to_have_text([re.compile("cave"), re.compile("keep")])
    axes = page.get_by_role("img", name="Parallel coordinates").locator(".xtick")
    assert set(axes.all_text_contents()) == {*names, "Value"}
    assert_fits(card(page, "Recommendation"))

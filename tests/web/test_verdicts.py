"""What the dashboard says about the start, and about matches."""

import random

from playwright.sync_api import expect

from testbed.sessions import UNIT, Remote
from tests.support.pages import card, visit

SPACE = {"x": UNIT | {"start": 0.2}}


def test_matches_show_elo_over_time_with_its_band(page, server):
    session = Remote(server, space=SPACE, matches="self", max_trials=200)
    while trials := session.ask(10):
        leads = [round(50 * (t["params"]["x"] - t["opponent"]["x"])) for t in trials]
        results = [
            {"trial": trial["id"], "wins": 50 + lead, "losses": 50 - lead}
            for trial, lead in zip(trials, leads, strict=True)
        ]
        session.post("/tell", {"results": results})
    visit(page, session)
    rounds = session.get("/best")["rounds"]
    expect(card(page, "Recommendation")).to_contain_text("Elo better")
    expect(card(page, "Elo over time")).to_contain_text("95% band")
    expect(card(page, "Elo over time").locator(".scatterlayer .point")).to_have_count(
        1 + len(rounds)
    )
    expect(card(page, "Trials")).to_contain_text(" vs 0.2")
    expect(page.get_by_text("Luckiest")).to_have_count(0)
    assert len(rounds) == 3


def test_a_lucky_trial_meets_no_goal_and_beats_no_start(page, server):
    dice, goals = random.Random(0), {"rate": {"low": 0.9}}
    session = Remote(server, space=SPACE, algorithm="random", noisy=True, goals=goals)
    session.run(20, lambda params: {"metrics": {"rate": dice.randrange(2)}})
    visit(page, session)
    expect(card(page, "Recommendation")).to_contain_text("not measured")
    expect(card(page, "Recommendation").locator(".badge")).to_have_count(0)
    expect(card(page, "Recommendation")).not_to_contain_text("better than")

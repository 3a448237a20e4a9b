from playwright.sync_api import expect

from testbed.histories import History
from tests.support.pages import card, press, visit, without_charts

POINTS = {"type": "int", "low": 0, "high": 10}
FIELDS = {
    "space": {
        "draw": {"type": "float", "low": 1, "high": 2, "when": {"weapon": ["bow"]}},
        "weapon": {"type": "choice", "values": ["axe", "bow"]},
        "str": POINTS,
        "dex": POINTS,
    },
    "rules": [{"sum": {"str": 1, "dex": 0.5}, "high": 8}],
}


def played(server):
    return History(server, **FIELDS).play(lambda params: params.get("draw", 0) - params["str"], 30)


def test_the_page_shows_rules_and_leaves_out_what_is_absent(page, server):
    session = played(server)
    visit(page, session)
    rules = card(page, "Rules")
    expect(rules).to_contain_text("str + 0.5 * dex <= 8")
    expect(rules).to_contain_text('draw exists only while weapon is "bow"')
    expect(card(page, "Recommendation")).to_contain_text("axe")
    expect(card(page, "Recommendation")).not_to_contain_text("draw")
    bows = sum("draw" in trial["params"] for trial in session.get("/trials")["items"])
    expect(page.get_by_label("draw over time").locator(".point")).to_have_count(bows)


def test_a_fork_takes_rules_as_people_write_them(page, server):
    session = played(server)
    visit(without_charts(page), session)
    press(page, "Fork")
    page.get_by_text("Change rules").click()
    rules, problem = page.locator("dialog textarea"), page.locator("dialog .problem")
    expect(rules).to_have_value("str + 0.5 * dex <= 8")
    for text, message in [("\nstr < dex", "line 2: write a sum"), ("str >= 11", "no point")]:
        rules.fill(text)
        press(page, "Make the fork")
        expect(problem).to_contain_text(message)
    rules.fill("str + 0.5 * dex <= 8\n\n2dex + 0.1 ≥ str + 0.3\n9 >= -str + dex >= -1e1\n4 = str")
    press(page, "Make the fork")
    expect(page.locator("h1")).to_have_text(f"{session.name}-fork")
    assert server.ok("GET", f"{session.path}-fork")["rules"] == [
        {"sum": {"str": 1, "dex": 0.5}, "low": None, "high": 8},
        {"sum": {"dex": 2, "str": -1}, "low": 0.2, "high": None},
        {"sum": {"str": -1, "dex": 1}, "low": -10, "high": 9},
        {"sum": {"str": 1}, "low": 4, "high": 4},
    ]

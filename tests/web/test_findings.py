from playwright.sync_api import expect

from testbed.histories import SQUARE, History
from tests.support.pages import card, come_back, visit, without_charts

SPACE = SQUARE | {"hat": {"type": "choice", "values": ["<b>cap</b>", "crown"]}}


def fight(params):
    return {
        "metrics": {"hits": 2 * params["x"] - params["y"], "gold": 9 * (params["hat"] == "crown")}
    }


def test_findings_appear_once_the_results_support_them(page, server):
    session = History(server, SPACE, goals={"hits": {"low": 0, "high": 4}, "gold": {"high": 5}})
    visit(without_charts(page), session.play(fight, 5))
    expect(card(page, "Recommendation")).to_be_visible()
    expect(card(page, "What moves each metric")).to_be_hidden()

    session.play(fight, 60)
    come_back(page)

    effects = card(page, "What moves each metric").get_by_role("row")
    expect(effects.filter(has_text="hits")).to_contain_text("x ▲ +2y ▼ -1")
    expect(effects.filter(has_text="gold")).to_contain_text("hat a choice")
    leeway = card(page, "How far each value can move").get_by_role("row")
    expect(leeway.filter(has_text="hat")).to_have_text("hat<b>cap</b>")

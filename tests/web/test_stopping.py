from playwright.sync_api import expect

from tests.api.test_reports import play, racing
from tests.support.pages import card, come_back, visit


def test_the_curves_show_where_trials_were_stopped_and_the_work_saved(page, server):
    session = racing(server, goals={"rate": {"high": 0.5}, "time": {"high": 1}}, max_trials=10)
    visit(page, session)
    panel = card(page, "Early stopping")
    expect(panel).to_contain_text("The chart starts with the first report.")

    rounds = [play(session, x, lambda v: {"rate": v, "time": 7})[1] for x in (3, 2, 50, 60)]
    come_back(page)

    saved = round(100 * (1 - sum(rounds) / (4 * rounds[0])))
    expect(panel).to_contain_text(f"Stopping 2 of 4 trials saved {saved}% of the work.")
    expect(panel.locator(".legendtext")).to_have_text(["Complete", "Best", "Stopped"])
    expect(panel.locator(".scatterlayer .point")).to_have_count(2)
    panel.get_by_label("Metric").select_option("time")
    expect(panel.locator(".ytitle")).to_have_text("time, mean so far")
    expect(card(page, "Figures")).to_contain_text("4 of 10")
    expect(card(page, "Trials").locator(".badge", has_text="stopped")).to_have_count(2)

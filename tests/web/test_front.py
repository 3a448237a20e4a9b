import json
import runpy
from pathlib import Path

import pytest
from playwright.sync_api import expect

from asktell import Client
from testbed.histories import History
from testbed.servers import unique
from tests.support.pages import card, downloaded, press, visit

EXAMPLE = Path(__file__).parents[2] / "examples" / "compressor.py"


def click_mark(page, place):
    """Plotly lays a sheet over its marks, and finds the nearest to the pointer by itself."""
    mark = card(page, "Front").locator(".scatterlayer .trace").nth(1).locator(".point").nth(place)
    mark.scroll_into_view_if_needed()
    mark.hover(force=True)
    expect(card(page, "Front").locator(".hovertext")).to_be_visible()
    mark.click(force=True)


@pytest.mark.slow
def test_a_point_is_picked_from_the_front_of_a_real_compressor(page, server):
    example = runpy.run_path(str(EXAMPLE))
    data = example["sample"](60_000)
    session = example["tune"](Client(server.url), unique(), data, trials=40)
    front = sorted(session.front(), key=lambda trial: trial["metrics"]["ms"])
    assert front[-1]["metrics"]["bytes"] < 0.97 * front[0]["metrics"]["bytes"]

    page.goto(f"{server.url}/#/sessions/{session.name}")
    expect(card(page, "Front")).to_contain_text(f"Trial {session.best().trial['id']}, the recomm")
    click_mark(page, 0)
    expect(card(page, "Front").locator("strong").first).to_have_text(f"Trial {front[0]['id']}")
    picked = json.loads(downloaded(page, "Download values"))
    assert picked == front[0]["params"]
    size = example["compress"](data, picked)["bytes"]
    assert size == pytest.approx(front[0]["metrics"]["bytes"], rel=0.03)


def test_three_objectives_are_seen_two_at_a_time(page, server):
    aims = {"reach": "maximize", "cost": "minimize", "heat": "minimize"}
    session = History(server, {"x": {"type": "int", "low": 0, "high": 4}}, objectives=aims)
    visit(page, session)
    panel = card(page, "Front")
    expect(panel).to_contain_text("It appears with the first feasible result.")
    session.play(lambda p: {"metrics": {"reach": p["x"], "cost": p["x"], "heat": -p["x"]}}, 5)

    expect(card(page, "Recommendation")).to_contain_text("heat-2")
    panel.get_by_label("Across").select_option("heat")
    expect(panel.locator(".xtitle")).to_have_text("heat (lower is better)")
    press(panel, "Next")
    assert json.loads(downloaded(page, "Download values")) == {"x": 1}
    click_mark(page, 0)
    expect(panel.get_by_role("row").filter(has_text="reach")).to_contain_text("4")
    assert json.loads(downloaded(page, "Download values")) == {"x": 4}

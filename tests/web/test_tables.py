"""The list of sessions, the table of trials, and the numbers and names in them."""

import json
import re

import pytest
from playwright.sync_api import expect

from asktell import Client, ObjectiveError
from testbed.histories import SQUARE, History
from testbed.servers import unique
from tests.support.pages import card, come_back, downloaded, press, visit, without_charts

TRACEBACK = """Traceback (most recent call last):
  File "fight.py", line 4, in <module>
    boss.hit(0)
ZeroDivisionError: division by zero
"""


@pytest.fixture
def page(page):
    return without_charts(page)


def column(page, position):
    return card(page, "Trials").locator(f"tbody td:nth-child({position})")


def test_an_exception_reads_as_itself_from_the_sdk_to_the_page(page, server):
    def objective(trial):  # every exception comes from one line, so their frames are alike
        raise KeyError("mana") if trial.id > 3 else IndexError(f"no wave {trial.id}")

    session = History(server, max_trials=5)
    with Client(server.url) as client, pytest.raises(ObjectiveError):
        client.session(session.name).optimize(objective, progress=False)
    server.ok("PATCH", session.path, {"max_trials": 7})
    session.play_values(
        [{"error": TRACEBACK}, {"error": f"exit status 1; stderr ends:\n{TRACEBACK}"}]
    )
    visit(page, session)

    expect(card(page, "Trials").locator("summary")).to_have_text(
        [
            "exit status 1: ZeroDivisionError: division by zero",
            "ZeroDivisionError: division by zero",
            *["KeyError: 'mana'"] * 2,
            *[f"IndexError: no wave {i}" for i in (3, 2, 1)],
        ]
    )
    expect(page.locator(".note.warning")).to_contain_text(
        re.compile(r"IndexError: no wave \d.*\(3 times\).*KeyError: 'mana'.*\(2 times\)")
    )
    page.get_by_text("IndexError: no wave 2", exact=True).click()
    expect(card(page, "Trials").locator("details[open] pre")).to_contain_text("in objective")


def test_a_refresh_keeps_an_opened_row_a_selection_and_the_focus(page, server):
    session = History(server).play_values([{"error": TRACEBACK}])
    visit(page, session)
    summary, text = (card(page, "Trials").locator(tag) for tag in ("summary", "pre"))
    summary.press("Enter")
    text.evaluate("(text) => getSelection().selectAllChildren(text)")
    session.play_values(range(20))  # more than a page
    come_back(page)
    expect(column(page, 1).first).to_have_text("21")
    expect(text).to_be_visible()
    expect(summary).to_be_focused()
    assert "ZeroDivisionError" in page.evaluate("String(getSelection())")

    heading = card(page, "Trials").get_by_role("button", name="Value")
    heading.press("Enter")
    expect(column(page, 1).first).to_have_text("2")
    expect(heading).to_be_focused()
    page.get_by_role("button", name="Pause").press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()


def test_sorting_by_value_keeps_trials_that_have_none(page, server):
    session = History(server).play_values([None, None])
    visit(page, session)
    press(card(page, "Trials"), "Value")
    expect(card(page, "Trials").locator("th[aria-sort=ascending]")).to_contain_text("Value")
    expect(column(page, 2)).to_have_text(["failed"] * 2)

    session.play_values([5000.2, {"value": 5000.1, "notes": {"map": "<b>dust"}}])
    come_back(page)
    expect(column(page, 3)).to_have_text(["5000.1", "5000.2", "–", "–"])
    expect(card(page, "Trials").locator("tbody tr").first).to_contain_text("map <b>dust")
    press(card(page, "Trials"), "Value")
    expect(column(page, 3)).to_have_text(["5000.2", "5000.1", "–", "–"])


def test_rounding_never_contradicts_a_verdict(page, server):
    goals = {"win_rate": {"low": 0.45, "high": 0.55}, "minutes": {"low": 1.23456}}
    space = {"speed": {"type": "choice", "values": [1.0, 2.0]}}
    session = History(server, space, goals=goals)
    session.play_values([{"metrics": {"win_rate": 0.550004, "minutes": 1.23457}}])
    visit(page, session)
    rows = card(page, "Recommendation").get_by_role("row")
    expect(rows.filter(has_text="win_rate")).to_contain_text("0.45 to 0.55missed 0.550004")
    expect(rows.filter(has_text="minutes")).to_contain_text("at least 1.23456met 1.235")
    expect(card(page, "Trials")).to_contain_text("0.550004")
    assert type(json.loads(downloaded(page, "Download JSON"))["speed"]) is float


@pytest.mark.slow
def test_every_column_can_be_reached(page, server):
    session = History(server, {f"p{i:02}": SQUARE["x"] for i in range(35)})
    session.play_values([{"value": 1, "metrics": {"minutes": 7}}])
    visit(page, session)
    headings = card(page, "Trials").locator("thead")
    expect(headings).to_contain_text("p29")
    page.get_by_label("Columns to show").select_option(label="Columns 31–36 of 36, from p30")
    expect(headings).to_contain_text("p34minutes")


@pytest.mark.slow
def test_the_list_starts_with_the_newest_and_can_be_searched(page, server):
    family = unique("Family")
    sessions = [History(server, name=f"{family}-{i}") for i in range(26)]
    page.goto(server.url)
    names = page.locator("tbody a")
    expect(names.first).to_have_text(f"{family}-25")
    search = page.get_by_role("searchbox")
    search.fill(family.lower())
    expect(names).to_have_count(25)
    with page.expect_response(re.compile("search=")):
        come_back(page)
    press(page, "Next")
    expect(names).to_have_text([f"{family}-0"])

    server.ok("DELETE", sessions[0].path)
    come_back(page)
    expect(names).to_have_count(25)
    search.fill(f"{family} %")
    expect(page.get_by_text("No name contains")).to_be_visible()
    expect(search).to_be_focused()


@pytest.mark.slow
def test_the_heading_says_what_the_search_is_doing(page, server):
    session = History(server)
    reply = session.get() | {"phase": "exploring"}  # random search has no phases
    page.route(f"**{session.path}", lambda route: route.fulfill(json=reply))
    visit(page, session)
    expect(page.get_by_text("algorithm random · now: exploring")).to_be_visible()

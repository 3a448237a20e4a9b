import csv
import io
import statistics

import pytest

from testbed.sessions import UNIT, Remote, bowl, refused
from tests.support.tables import workbook

SHEET = {"Content-Type": "text/csv"}
MIXED = {
    "rate": UNIT,
    "count": {"type": "int", "low": -5, "high": 5},
    "stance": {"type": "choice", "values": ["=cmd()", "Kite, far", None, 2.5]},
    "enrage": {"type": "bool"},
    "grid": {"type": "array", "shape": [2, 2]},
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [1, 2, 3, 4, 5, 6]),
        ("&order=-id", [6, 5, 4, 3, 2, 1]),
        ("&status=complete", [1, 2, 3, 5]),
        ("&order=best", [2, 1, 5, 3]),
        ("&order=worst", [3, 5, 1, 2]),
    ],
)
def test_trials_page_in_each_order(each_server, query, expected):
    session = Remote(each_server, direction="maximize")
    results = [{"value": 1}, {"value": 2}, {"value": 9, "constraints": [1]}, {"error": "x"}]
    for trial, result in zip(session.ask(6), [*results, {"value": 1}], strict=False):
        session.tell(trial, **result)
    ids, cursor = [], ""
    while cursor is not None:
        page = session.get(f"/trials?limit=2&cursor={cursor}{query}")
        ids, cursor = ids + [trial["id"] for trial in page["items"]], page["next"]
    assert ids == expected


def test_a_point_without_a_value_is_asked_next_and_one_with_uses_no_budget(each_server):
    session = Remote(each_server, max_trials=1)
    known, untried = {"x": 0.1, "y": 0.2}, {"x": 0.3, "y": 0.4}
    added = session.post(
        "/trials", {"trials": [{"params": known, "value": 5}, {"params": untried}]}
    )
    assert (added["learned"], added["queued"], added["status"]) == (1, 1, "running")
    assert [trial["params"] for trial in session.ask(3)] == [untried]
    assert session.get("/best")["recommended"]["params"] == known


def test_an_export_imports_as_the_same_trials_and_holds_no_formula(each_server):
    source, copy = Remote(each_server, space=MIXED), Remote(each_server, space=MIXED)
    source.run(30, lambda p: {"value": -p["rate"], "metrics": {"n": 1e-7}, "constraints": [-1]}, 10)
    failing, _ = source.post("/ask", {"count": 2, "worker": "@home"})["trials"]
    source.tell(failing, error='=1+1\n"two" lines')
    exported = source.get("/trials?format=csv")
    rows = list(csv.DictReader(io.StringIO(exported.decode("utf-8-sig"))))
    texts = [row[name] for row in rows for name in ("params.stance", "error", "worker")]
    assert len(rows) == 32
    assert not any(text.startswith(("=", "@")) for text in texts)
    assert copy.post("/trials", exported, SHEET)["learned"] == 31
    fields = ("status", "params", "value", "metrics", "constraints", "error")
    ours, theirs = ([[t[f] for f in fields] for t in each.trials()] for each in (copy, source))
    assert ours == theirs[:31]


def test_a_hand_made_sheet_is_read_as_people_save_it(server):
    session = Remote(server, space={name: MIXED[name] for name in MIXED if name != "grid"})
    text = (
        "Playtests\r\n\r\nRate;COUNT;Stance;enrage;Value;Notes\r\n0,5;3;kite, far;WAHR;1,25;ok\r\n"
    )
    added = session.post("/trials", (text + "0,25;-2;2,5;no;;\r\n").encode("utf-16"), SHEET)
    assert (added["learned"], added["queued"]) == (1, 1)
    assert "Notes" in added["warnings"][0]
    [known] = session.trials()
    assert known["params"] == {"rate": 0.5, "count": 3, "stance": "Kite, far", "enrage": True}
    assert known["value"] == 1.25
    assert session.ask()[0]["params"] == {"rate": 0.25, "count": -2, "stance": 2.5, "enrage": False}


def test_a_workbook_is_read_as_a_sheet_with_names_as_people_write_them(server):
    session = Remote(server, space={"baseDamage": UNIT}, goals={"win_rate": {"low": 0.5}})
    rows = [["Playtests"], [], ["Base Damage", "Win Rate"], [0.125, 0.45]]
    book = workbook({"B": "0%"}, notes=[["version", 2]], runs=rows)
    refused(session.call("POST", "/trials", book, SHEET), 422, "'notes', 'runs'")
    assert session.post("/trials?sheet=runs", book, SHEET)["learned"] == 1
    [added] = session.trials()
    assert (added["params"], added["metrics"]) == ({"baseDamage": 0.125}, {"win_rate": 0.45})


def test_a_sheet_may_name_its_encoding(server):
    session = Remote(server, space={"map": {"type": "choice", "values": ["порт", "dock"]}})
    session.post("/trials?encoding=cp1251", "map,value\nпорт,2\n".encode("cp1251"), SHEET)
    assert session.trials()[0]["params"] == {"map": "порт"}


def test_a_sheet_may_spell_metrics_and_accents_its_own_way(server):
    session = Remote(server, space={"map": {"type": "choice", "values": ["caf\u00e9", "dock"]}})
    session.tell(session.ask()[0], value=1, metrics={"win_rate": 0.5, "kills": 2})
    text = "MAP,VALUE,METRICS.WIN_RATE,Kills\ncafe\u0301,2,0.25,7\n"
    assert session.post("/trials", text.encode(), SHEET)["warnings"] == []
    added = session.trials()[1]
    assert added["params"] == {"map": "caf\u00e9"}
    assert added["metrics"] == {"win_rate": 0.25, "kills": 7}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y,value\n0.1,0.2,1\n0.1,high,2\n", ["line 3", "y"]),
        ("x,y,value\n0.1,0.2,1\n0.1,7,2\n", ["line 3", "params.y"]),
        ("x,y,value\n0.1,,2\n", ["line 2", "y", "empty"]),
        ("x,value\n0.1,2\n", ["line 2", "params.y", "missing"]),
        ("x,y,valeu\n0.1,0.2,1\n", ["valeu", "'value'"]),
        ("x,X,y,value\n0.1,0.1,0.2,1\n", ["two columns"]),
    ],
)
def test_a_faulty_sheet_is_refused_whole_with_its_line(server, text, words):
    session = Remote(server)
    refused(session.call("POST", "/trials", text.encode(), SHEET), 422, *words)
    assert session.counts() == {}


def test_imported_results_put_the_next_trials_around_the_bottom_of_a_bowl(server):
    session = Remote(server)
    points = [{"x": i / 14, "y": j / 9} for i in range(15) for j in range(10)]
    lines = [f"{point['x']},{point['y']},{bowl(point)}" for point in points]
    session.post("/trials", "\n".join(["x,y,value", *lines]).encode(), SHEET)
    distances = [bowl(trial["params"]) ** 0.5 for trial in session.ask(20)]
    assert statistics.median(distances) < 0.15

"""Several objectives from the command line."""

import json
import sys
from pathlib import Path

import pytest

from asktell import Float, Int
from testbed.servers import unique

AIMS = {"quality": "maximize", "frame_ms": "minimize"}


@pytest.fixture
def session(client):
    made = client.session(unique(), {"level": Int(0, 9, start=0)}, objectives=AIMS)
    made.add_trials(
        {
            "params": {"level": level},
            "metrics": {"quality": level / 10, "frame_ms": 3 * level + 1, "heat": level % 2},
            "constraints": [level - 8.5],
        }
        for level in range(10)
    )
    return made


def test_best_shows_the_metrics_the_constraints_and_the_front(asktell, session):
    lines = [" ".join(line.split()) for line in asktell("best", session.name).out.splitlines()]
    assert lines[0] == f"Best of {session.name}: trial 5, from the front"
    for line in (
        "level 0 4",
        "quality 0 0.4 higher is better",
        "frame_ms 1 13 lower is better",
        "1 -4.5 met, with 4.5 to spare",
        "5 0.4 13 this one",
        "9 0.8 25",
    ):
        assert line in lines


def test_the_condition_that_best_suggests_admits_its_pick(asktell, client):
    session = client.session(unique(), {"x": Float(0, 1)}, objectives=AIMS)
    for quality, ms in ((0, 10), (0.6, 15.301), (1, 20)):
        session.add_trials(
            [{"params": {"x": quality}, "metrics": {"quality": quality, "frame_ms": ms}}]
        )
    assert '--where "frame_ms<=15.4"' in asktell("best", session.name).out


def test_best_of_one_value_shows_its_metrics_and_constraints(asktell, client):
    session = client.session(unique(), {"x": Float(0, 1)})
    session.tell(session.ask(), 2, metrics={"heat": 70}, constraints=[-0.25])
    text = " ".join(asktell("best", session.name).out.split())
    assert "heat 70" in text
    assert "met, with 0.25 to spare" in text


@pytest.mark.parametrize(
    ("conditions", "level"),
    [
        (["frame_ms<=16"], 5),
        (["frame_ms < 16"], 4),
        (["quality>=0.2"], 2),
        (["frame_ms<=16", "heat<1"], 4),
        (["frame_ms<=1e3, quality>0.55"], 7),
    ],
)
def test_where_picks_the_best_of_what_is_left_open(asktell, session, conditions, level):
    flags = [word for each in conditions for word in ("--where", each)]
    assert json.loads(asktell("best", session.name, "--json", *flags).out) == {"level": level}


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("frame_ms<=16", None),
        ("frame_ms<=0.5", "none has frame_ms<=0.5; frame_ms runs from 1 to 25"),
        ("frames_ms<=16", "frame_ms"),
        ("frame_ms=16", "as in frame_ms<=16"),
    ],
)
def test_where_writes_its_pick_or_nothing(asktell, session, condition, words):
    config = Path("game.json")
    config.write_text('{"level": 0}')
    done = asktell("best", session.name, "--where", condition, "--write", config)
    assert json.loads(config.read_text()) == {"level": 0 if words else 5}
    assert (done.status != 0) == bool(words)
    assert (words or "Wrote") in done.err


def test_run_tunes_a_program_for_two_objectives(asktell, client):
    name = unique()
    Path(f"{name}.toml").write_text(
        'max_trials = 4\n[objectives]\nlook.score = "maximize"\nms = "minimize"\n'
        '[space]\nx = {type = "float", low = 0, high = 1}\n'
    )
    Path("game.py").write_text(
        "import json, sys\nx = float(sys.argv[1])\n"
        'print(json.dumps({"look.score": x, "ms": 9 * x}))\nprint(json.dumps({"log": "bye"}))'
    )
    done = asktell("run", f"{name}.toml", "--", sys.executable, "game.py", "{x}")
    assert "from the front" in done.out, done.err
    assert "--where" in done.err
    assert len(client.session(name).front()) == 4

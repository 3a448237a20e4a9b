"""Matches from the command line, and what `asktell best` says about the start."""

import random
import sys
from pathlib import Path

import pytest

from testbed.servers import unique

SESSION = """
matches = "self"
max_trials = 8
[space]
"king.safety" = { type = "int", low = 0, high = 99 }
"""
# Every way in which a side is passed must agree. The greater number wins.
GAME = """
import json, os, sys
sides = []
for prefix, (word, file, config) in zip(["", "OPPONENT_"], [sys.argv[1:4], sys.argv[4:7]]):
    assert word == os.environ[f"ASKTELL_{prefix}PARAM_KING_SAFETY"]
    assert file == os.environ[f"ASKTELL_{prefix}PARAMS_FILE"]
    assert config == os.environ[f"ASKTELL_{prefix}CONFIG"]
    assert int(word) == json.load(open(file))["king.safety"]
    assert int(word) == json.load(open(config))["king"]["safety"]
    sides.append(int(word))
print(json.dumps({"wins": sides[0], "draws": 1, "losses": sides[1]}))
"""
SPACE = {"x": {"type": "float", "low": 0, "high": 1, "start": 0.2}}


def test_run_passes_the_opponent_as_it_does_the_trial(asktell, client):
    name = unique()
    Path(f"{name}.toml").write_text(SESSION)
    Path("bot.json").write_text('{"king": {"safety": 30}}')
    words = ["{king.safety}", "{params_file}", "{config}"]
    words += ["{opponent.king.safety}", "{opponent_params_file}", "{opponent_config}"]
    Path("game.py").write_text(GAME)
    command = [sys.executable, "-S", "game.py"]
    done = asktell("run", f"{name}.toml", "--config", "bot.json", "--", *command, *words)
    assert done.status == 0, done.err
    trials = client.session(name).trials()
    sides = [(t["params"]["king.safety"], t["opponent"]["king.safety"]) for t in trials]
    assert [(t["metrics"]["wins"], t["metrics"]["losses"]) for t in trials] == sides
    assert (sides[-1][1], len({*sides}) > 2) == (30, True)  # the last plays the start


def test_the_sdk_plays_matches_and_best_speaks_in_elo(asktell, client):
    def duel(trial):
        wins = round(400 * (0.5 + (trial.params["x"] - trial.opponent["x"]) / 2))
        return {"wins": wins, "losses": 400 - wins}

    session = client.session(unique(), SPACE, matches="self", max_trials=60, seed=1)
    session.tell(session.ask(), wins=3, draws=1, losses=3)
    best = session.optimize(duel, progress=False)
    low, high = best.gain_interval
    assert (best.verdict, best.baseline["params"]) == ("better", {"x": 0.2})
    assert 100 < low < best.gain < high
    sentence = (
        f"Better than the start by {best.gain:.1f} Elo (95% interval {low:.1f} to {high:.1f})."
    )
    assert sentence in asktell("best", session.name).out


@pytest.mark.parametrize(("result", "fault"), [(0.5, "wins"), ({"wins": -1}, "whole number")])
def test_an_objective_that_never_counts_its_games_stops_the_run(client, result, fault):
    session = client.session(unique(), SPACE, matches="fixed", max_trials=50)
    with pytest.raises(Exception, match=fault):
        session.optimize(lambda trial: result, max_failures=3, progress=False)
    assert session.info()["counts"]["failed"] < 20


@pytest.mark.parametrize(
    ("slope", "trials", "words"),
    [(-99, 60, "Better than the start ("), (-99, 30, "Not yet compared"), (0, 60, "start is kept")],
)
def test_best_claims_only_what_reruns_have_shown(asktell, client, slope, trials, words):
    def loss(trial):
        x = trial.params["x"]
        return dice.gauss(slope * x + 9 * (x != 0.2 and not slope), 1)

    dice, fields = random.Random(0), {"algorithm": "random", "noisy": True, "seed": 1}
    session = client.session(unique(), SPACE, max_trials=60, **fields)
    session.optimize(loss, trials=trials, progress=False)
    assert words in asktell("best", session.name).out


def test_a_goal_whose_interval_crosses_its_end_is_unclear(asktell, client):
    goals = {"near": {"low": 0.6}, "far": {"low": 99}}
    session = client.session(
        unique(), SPACE, algorithm="random", noisy=True, goals=goals, max_trials=40
    )
    session.optimize(lambda t: {"near": t.id % 3 / 2, "far": t.id % 2}, progress=False)
    lines = {
        line.split()[0]: line for line in asktell("best", session.name).out.splitlines() if line
    }
    assert "unclear (95% interval" in lines["near"]
    assert "missed (95% interval" in lines["far"]

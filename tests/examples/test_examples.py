import json
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from asktell import Client
from testbed.programs import require
from testbed.servers import unique
from tests.support.sdk import ASKTELL, finished

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
def test_the_acrobot_controller_swings_up_in_fresh_episodes(server):
    tune = runpy.run_path(str(EXAMPLES / "acrobot.py"))["tune"]
    rewards = [tune(Client(server.url), unique(), seed=seed, workers=1) for seed in range(3)]
    assert sorted(rewards)[1] > -130  # untrained: -500


@pytest.mark.slow
def test_the_hunter_learns_to_hit_and_is_exported(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train = runpy.run_path(str(EXAMPLES / "hunter.py"))["train"]
    assert train(Client(server.url), unique(), seed=0, workers=1) > 25  # untrained: under 10
    assert {path.name for path in tmp_path.iterdir()} == {"hunter.json", "hunter.onnx"}


@pytest.mark.slow
def test_the_chess_engine_is_tuned_by_games_in_which_its_settings_tell(server):
    require("toga2")
    example, client, name = (
        runpy.run_path(str(EXAMPLES / "chess_engine.py")),
        Client(server.url),
        unique(),
    )
    best = example["tune"](client, name, pairs=24, seed=0)
    scores = [trial["value"] for trial in client.session(name).trials("complete")]
    assert (len(scores), min(scores) < 0.5 < max(scores)) == (24, True)
    assert best.gain_interval[0] <= best.gain <= best.gain_interval[1]
    assert example["check"](dict.fromkeys(example["SPOILED"], 100), pairs=12)[0] > 0


def test_the_shell_script_is_tuned_with_no_server_by_the_command_in_its_file(tmp_path):
    shutil.copytree(EXAMPLES / "shell", tmp_path, dirs_exist_ok=True)
    arguments = re.search("asktell (run .*)", (tmp_path / "jump.toml").read_text())[1].split()
    run = finished([*ASKTELL, *arguments], tmp_path)
    assert run.stdout.count(" met") == 3, run.stdout + run.stderr

    best = json.loads(finished([*ASKTELL, "best", "--json"], tmp_path).stdout)
    values = [str(best[name]) for name in ("gravity", "impulse", "fall_boost")]
    jump = json.loads(subprocess.check_output([tmp_path / "jump.sh", *values]))
    assert jump["height"] == pytest.approx(3.2, abs=0.1001)

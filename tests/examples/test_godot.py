"""The tutorial, followed step by step with the real engine."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from testbed.programs import require
from tests.support.sdk import ASKTELL, finished

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text("utf-8")


@pytest.mark.slow
def test_the_tutorial_meets_three_physics_goals_with_no_wrapper(tmp_path, monkeypatch):
    require("godot3-server")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "godot"))
    game = shutil.copytree(ROOT / "examples/godot", tmp_path / "the game")
    config, file = game / "balance.cfg", game / "jump.toml"
    shipped = config.read_text()
    play, init, run, write = map(shlex.split, re.findall(r"^\$ (.*)", TUTORIAL, re.MULTILINE))
    shown = tomllib.loads(re.search(r"```toml\n(.*?)```", TUTORIAL, re.DOTALL)[1])

    def asktell(command):
        done = finished([*ASKTELL, *command[1:]], game)
        assert done.returncode == 0, done.stderr

    def goals_met():
        output = subprocess.run(play, cwd=game, capture_output=True, text=True, check=True).stdout
        jump = json.loads(re.search(r"\{.*", output)[0])
        return sum(g["low"] <= jump[name] <= g["high"] for name, g in shown["goals"].items())

    assert goals_met() < 2
    asktell(init)
    goals = "\n".join(re.findall(r"^\w+ = \{ low.*", TUTORIAL, re.MULTILINE))
    draft = re.sub(r'"look\.color.*\n', "", file.read_text()).replace("# target", "target")
    file.write_text(draft.replace("# [goals]", f"[goals]\n{goals}"))
    assert tomllib.loads(file.read_text()) == shown

    asktell(run)
    assert config.read_text() == shipped
    asktell(write)
    assert goals_met() == 3
    assert re.sub(r"=[\d.]+", "", config.read_text()) == re.sub(r"=[\d.]+", "", shipped)
    assert re.search(r"^speed=\d+ ;", config.read_text(), re.MULTILINE)

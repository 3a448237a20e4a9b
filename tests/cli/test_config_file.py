import tomllib
from pathlib import Path

import pytest

from testbed.servers import unique

SHIPPED = b"""; tuned by hand\r
[game]\r
version=3\r
[boss]\r
health=100 ; hit points\r
speed=1.50\r
flies=False\r
mode="rush"\r
waves=[ 10, 20, 30 ]\r
"""
# Prints the health in its config, keeps a copy, and logs after the result.
GAME = r"""cp "$0" seen-{trial}; sed -n 's/health=\([0-9]*\).*/{"value": \1}/p' "$0"; echo bye"""


@pytest.fixture
def config(asktell):
    Path("game.cfg").write_bytes(SHIPPED)
    return Path("game.cfg")


def session_file(space, trials=4):
    path = Path(f"{unique()}.toml")
    path.write_text(f'algorithm = "random"\nmax_trials = {trials}\n[space]\n{space}\n')
    return path


def run(asktell, file):
    return asktell("run", file, "--config", "game.cfg", "--", "sh", "-c", GAME, "{config}")


def test_a_draft_runs_as_it_is_from_what_ships_and_resumes_once_written(asktell, client, config):
    file = Path(f"{unique()}.toml")
    assert asktell("init", config, file).status == 0
    space = tomllib.loads(file.read_text())["space"]
    assert list(space)[:4] == ["boss.health", "boss.speed", "boss.flies", "boss.waves.0"]
    assert space["boss.health"] == {"type": "int", "low": 50, "high": 200}
    draft = file.read_text().replace('# "boss.mode', '"boss.mode')
    file.write_text(draft.replace("max_trials = 200", 'max_trials = 6\nalgorithm = "random"'))

    assert run(asktell, file).status == 0
    assert config.read_bytes() == Path("seen-1").read_bytes() == SHIPPED
    session = client.session(file.stem)
    assert session.best().start["value"] == 100
    assert all(trial["value"] == trial["params"]["boss.health"] for trial in session.trials())

    assert asktell("best", file.stem, "--write", config).status == 0
    assert config.read_bytes() == Path(f"seen-{session.best().trial['id']}").read_bytes()
    config.write_bytes(SHIPPED.replace(b"=100", b"=77"))
    file.write_text(file.read_text().replace("max_trials = 6", "max_trials = 7"))
    assert "Resuming" in run(asktell, file).err


def test_real_parameters_leave_integers_as_integers(asktell, client, config):
    file = session_file(
        """boss.health = { type = "float", low = 49.5, high = 200 }
        boss.waves = { type = "curve", shape = [3], points = [2], low = 0, high = 50 }"""
    )
    assert "boss.waves stays an integer" in run(asktell, file).err
    for trial in client.session(file.stem).trials():
        assert trial["value"] == trial["params"]["boss.health"]
        waves = ", ".join(str(round(each)) for each in trial["params"]["boss.waves"])
        assert f"waves=[ {waves} ]" in Path(f"seen-{trial['id']}").read_text()


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ('boss.helth = { type = "int", low = 1, high = 200 }', "the nearest is boss.health"),
        ('boss.health = { type = "int", low = 1, high = 9 }', "starts from game.cfg"),
        ('boss.mode = { type = "float" }', "is 'rush' in game.cfg, not a number"),
        ('boss.speed = { type = "bool" }', "not true or false"),
        ('boss.waves = { type = "array", shape = [2] }', "a list of 3"),
        ('game.version = { type = "float", low = 1, high = 4 }', "write 3.0 there"),
        ('boss.health = { type = "float", step = 0.5 }', "write 100.0 there"),
    ],
)
def test_a_parameter_that_does_not_fit_the_file_stops_the_run_first(asktell, config, space, cause):
    file = session_file(space)
    outcome = run(asktell, file)
    assert outcome.status == 1
    assert cause in outcome.err
    assert file.stem not in asktell("sessions").out


def test_a_command_that_would_read_the_original_is_refused(asktell, config):
    file = session_file('boss.flies = { type = "bool" }')
    outcome = asktell("run", file, "--config", config, "--", "echo", "--balance=./game.cfg")
    assert "write {config} in its place" in outcome.err


def test_writing_into_a_file_that_lacks_a_key_changes_nothing(asktell, client, config):
    session = client.session(unique(), {"boss.flies": {"type": "bool"}, "x": {"type": "float"}})
    session.tell(session.ask(), 1)
    assert "no key x" in asktell("best", session.name, "--write", config).err
    assert config.read_bytes() == SHIPPED


def test_init_replaces_neither_its_input_nor_an_edited_draft(asktell, config):
    assert "input" in asktell("init", config, config).err
    assert "tune-game.toml" in asktell("init", config).out
    assert "already exists" in asktell("init", config).err
    assert config.read_bytes() == SHIPPED

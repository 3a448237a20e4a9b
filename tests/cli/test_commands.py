import json
import re
import socket
import sys
import tomllib

import pytest

from asktell import Array, Choice, Client, Float
from testbed.servers import unique
from tests.support.sdk import ASKTELL, counts, finished, new_session, refusing_url, started

TRICKY = "[red]:smile:\x1b[2J\x9b"


@pytest.fixture
def balanced(client):
    space = {"boss.hp": Float(0, 9, start=1), "taunt": Choice([TRICKY]), "w": Array(2, start=0)}
    goals = {"wins": {"low": 0.4, "high": 0.6}, "seconds": {"high": 30}}
    session = new_session(client, space, goals=goals, max_trials=2)
    session.tell(session.ask(), {"wins": 0.8, "seconds": 31})
    session.tell(session.ask(), {"wins": 0.5, "seconds": 31})
    return session


def test_best_shows_goals_and_the_gain_with_users_text_as_text(asktell, balanced):
    shown = asktell("best", balanced.name).out
    assert "Better than the start (1.00111) by 1 (99.9%)" in shown
    assert re.search(r"wins +0.4 to 0.6 +0.8 +0.5 +met", shown)
    assert re.search(r"seconds +at most 30 +31 +31 +missed", shown)
    assert r"[red]:smile:\x1b[2J\x9b" in shown


@pytest.mark.parametrize(("flag", "parse"), [("--json", json.loads), ("--toml", tomllib.loads)])
def test_best_writes_the_newest_sessions_exact_parameters(asktell, balanced, flag, parse):
    written = asktell("best", flag).out
    assert parse(written) == balanced.best().params
    assert written.replace("\n", "").isprintable()


def test_toml_names_the_null_that_it_cannot_hold(asktell, client):
    session = new_session(client, {"perk": Choice([None])})
    session.tell(session.ask(), 1)
    assert "perk is null" in asktell("best", session.name, "--toml").err


def test_sessions_lists_status_and_counts(asktell, balanced):
    row = rf"{balanced.name} +random +finished \(max_trials\) +2/2 +0 +0 +0\.00111"
    assert re.search(row, asktell("sessions").out)
    assert balanced.info() in json.loads(asktell("sessions", "--json").out)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["best", "no-such-session"], "no-such-session"),
        (["best", "--json", "--toml"], "not both"),
        (["sessions", "--database", "typo.db"], "no database at typo.db"),
        (["sessions", "--url", "ftp://127.0.0.1"], "must look like"),
        (["sessions", "--jsno"], "--jsno"),
        (["run", "missing.toml", "--", "true"], "missing.toml: No such file"),
        (["run", "missing.toml"], "COMMAND"),
        (["serve", "--port", "99999"], "port"),
        (["serve", "--port", "0", "--device", "tpu"], "device"),
        (["demo", "--database", "no/such/folder/x.db"], "folder does not exist"),
    ],
)
def test_an_error_is_one_line(asktell, arguments, reason):
    outcome = asktell(*arguments)
    assert outcome.status != 0
    (line,) = outcome.err.splitlines()
    assert reason in line
    assert "unexpected" not in line


def test_an_absent_server_is_one_line(asktell, monkeypatch):
    monkeypatch.setattr("asktell._transport._FIRST_CONTACT_SECONDS", 0)
    with refusing_url() as url:
        outcome = asktell("sessions", "--url", url)
    assert outcome == (1, "", f"asktell: cannot reach {url}: Connection refused\n")


def test_serve_takes_options_over_variables_and_stops_cleanly(tmp_path):
    command = [*ASKTELL, "serve", "--port", "0"]
    with started(command, tmp_path, ASKTELL_PORT="x", ASKTELL_DATABASE="mine.db") as server:
        url = next(m[0] for line in server.stderr if (m := re.search(r"http://[\d.:]+\d", line)))
        assert Client(url).sessions() == []
        server.terminate()
        assert "Traceback" not in server.communicate(timeout=120)[1]
    assert server.returncode == 0
    assert (tmp_path / "mine.db").exists()


def test_the_demo_balances_the_game_and_keeps_each_result(asktell, monkeypatch):
    monkeypatch.delenv("ASKTELL_URL")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("ASKTELL_PORT", str(taken.getsockname()[1]))
        first = asktell("demo", "--seed", 1)
        monkeypatch.setattr("asktell._cli.demo._TRIALS", 20)
        assert "kept as demo-2" in asktell("demo").out
    # Wider than the goals, since four workers answer in an order that no seed fixes.
    rates = re.findall(r"_beats_.* ([\d.]+) missed +([\d.]+) m", first.out)
    assert [float(after) for _, after in rates] == pytest.approx([0.5] * 3, abs=0.1)
    assert all(abs(float(before) - 0.5) > 0.1 for before, _ in rates)
    assert re.search(r"demo +auto +finished", asktell("sessions").out)
    assert "knight.damage" in json.loads(asktell("best", "demo", "--json").out)


def test_run_needs_none_of_the_servers_packages(server, client, tmp_path):
    name = unique()
    (tmp_path / "s.toml").write_text(f'name = "{name}"\nmax_trials = 2\nspace.x.type = "float"')
    absent = ["asktell_service", "asktell_kernels", "numpy", "numba", "fastapi"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import asktell._cli as c"
    alone = [sys.executable, "-c", f"{code}; c.main()"]
    run = finished([*alone, "run", "s.toml", "--", "echo", "1"], tmp_path, ASKTELL_URL=server.url)
    assert run.returncode == 0, run.stderr
    assert counts(client.session(name)) == {"complete": 2}
    assert "install the full asktell package" in finished([*alone, "demo"], tmp_path).stderr


@pytest.mark.parametrize("command", ["token create a --role admin", "token list", "backup copy.db"])
def test_a_command_for_the_servers_database_makes_no_stray_one(asktell, tmp_path, command):
    outcome = asktell(*command.split())
    assert outcome.status == 1
    assert "not the server at ASKTELL_URL" in outcome.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["sessions", "token list"])
@pytest.mark.parametrize("address", ["dbname=a password=hunter2", "postgres:a:hunter2@localhost/a"])
def test_a_malformed_database_address_is_not_repeated(asktell, command, address):
    outcome = asktell(*command.split(), "--database", address)
    assert "malformed" in outcome.err
    assert "hunter2" not in outcome.err


def test_import_says_how_many_trials_are_still_out(asktell, client):
    session = client.session(unique(), {"x": Float(0, 1)})
    trials = session.ask_batch(3)
    for told, expected in ((trials[:1], "Trials still out: 2."), (trials[1:], "")):
        for trial in told:
            session.tell(trial, 1)
        asktell("export", session.name, "copy.jsonl.gz")
        outcome = asktell("import", "copy.jsonl.gz", "--name", unique())
        assert (outcome.status, outcome.err.partition(" It")[0]) == (0, expected)

import json
import os
import signal
import sys
import tracemalloc
from pathlib import Path

import pytest

from testbed.servers import eventually, unique
from tests.support.sdk import ASKTELL, counts, started

SPACE = 'x = { type = "float", low = -5, high = 5 }'


def session_file(top="max_trials = 3", space=SPACE, folder=Path()):
    path = folder / f"{unique()}.toml"
    path.write_text(f'algorithm = "random"\n{top}\n[space]\n{space}\n')
    return path


def script(text, mode=0o755):
    Path("game").write_bytes(text)
    Path("game").chmod(mode)
    return "./game"


def test_parameters_arrive_as_arguments_variables_and_a_file(asktell, client, monkeypatch):
    monkeypatch.setenv("ASKTELL_DATABASE", "not for the program")
    text = "a b; $(touch hacked) {n}"
    file = session_file(
        "max_trials = 1",
        f"""
        "boss.taunt" = {{ type = "choice", values = ["{text}"] }}
        n = {{ type = "int", low = 3, high = 3 }}
        tiny = {{ type = "float", low = -1e-5, high = -1e-5 }}
        on = {{ type = "bool", start = true }}
        w = {{ type = "array", shape = [2], start = [1, 2] }}
        """,
    )
    game = script(
        b'#!/bin/sh\nprintf "%s\\n" "$@" > arguments; env > variables\n'
        b'cp "$ASKTELL_PARAMS_FILE" params.json; echo loading; echo 7; echo'
    )
    given = ["{boss.taunt}", "--n={N}", "{tiny}", "{on}", "{w}", "{trial}", "${n}", "{print}"]
    assert asktell("run", file, "--", game, *given, "{seed}").status == 0

    (row,) = client.session(file.stem).trials()
    arrived = [text, "--n=3", "-0.00001", "true", "[1.0,2.0]", "1", "${n}", "{print}"]
    assert Path("arguments").read_text().splitlines() == [*arrived, str(row["seed"])]
    assert f"ASKTELL_PARAM_BOSS_TAUNT={text}\n" in Path("variables").read_text()
    assert "ASKTELL_DATABASE" not in Path("variables").read_text()
    assert json.loads(Path("params.json").read_text()) == row["params"]
    assert row["value"] == 7
    assert not Path("hacked").exists()


def test_a_crash_is_a_failed_trial_that_keeps_the_end_of_stderr(asktell, client):
    file = session_file()
    game = (
        "case {trial} in 1) seq 50000 >&2; echo 1; exit 3;; 2) kill -9 $$;;"
        r" *) printf '\033[32m4\033[0m\r\n';; esac"
    )
    assert asktell("run", file, "--workers", 2, "--", "sh", "-c", game).status == 0
    crashed, killed, fine = client.session(file.stem).trials()
    assert crashed["error"].startswith("exit status 3")
    assert crashed["error"].endswith("49999\n50000")
    assert killed["error"].startswith("killed by signal 9")
    assert fine["value"] == 4


def test_a_timeout_ends_the_programs_children_too(asktell):
    os.mkfifo("alive")
    reading = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    command = ["sh", "-c", "sleep 600 > alive & wait"]
    outcome = asktell("run", session_file("max_trials = 1"), "--timeout", 0.5, "--", *command)
    assert outcome.status == 1
    assert "timed out after 0.5 s" in outcome.err.splitlines()[-1]
    os.set_blocking(reading, True)
    with open(reading, "rb") as pipe:
        assert pipe.read() == b""  # returns only once `sleep` is gone


@pytest.mark.parametrize("child", ["sleep 600", "timeout 600 sleep 600"])
def test_a_finished_programs_background_children_are_ended(asktell, child):
    os.mkfifo("alive")
    reading = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    command = ["sh", "-c", f"exec 3> alive; {child} & echo 1"]
    assert asktell("run", session_file("max_trials = 1"), "--", *command).status == 0
    with open(reading, "rb") as pipe:
        eventually(lambda: pipe.read() == b"")  # None while a child holds the other end


def test_a_daemon_that_keeps_the_output_open_holds_nothing_up(asktell, client):
    file = session_file("max_trials = 1")
    game = (
        "import subprocess; daemon = subprocess.Popen(['sleep', '600'], start_new_session=True);"
        "open('daemon', 'w').write(str(daemon.pid)); print(5, end='')"
    )
    assert asktell("run", file, "--", sys.executable, "-c", game).status == 0
    os.kill(int(Path("daemon").read_text()), signal.SIGKILL)
    assert client.session(file.stem).best().value == 5


def test_a_flood_of_output_fills_neither_disk_nor_memory_and_hides_no_result(asktell, client):
    file = session_file("max_trials = 1")
    # The limit on the size of files would kill a program whose output went to one.
    game = """ulimit -f 100; echo '{"value": 3}'; yes frame | head -c 20000000 >&2
        yes frame | head -c 20000000; head -c 150000000 /dev/zero"""
    tracemalloc.start()
    outcome = asktell("run", file, "--", "sh", "-c", game)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.status == 0, outcome.err
    assert client.session(file.stem).best().value == 3
    assert peak < 100e6


def test_a_command_that_always_fails_stops_the_run(asktell, client):
    file = session_file("")
    game = r"printf 'no \033[2J[bold]licence\033]0;title\007' >&2; exit 1"
    outcome = asktell("run", file, "--", "sh", "-c", game)
    assert outcome.status == 1
    assert "every trial (10) failed" in outcome.err.splitlines()[-1]
    assert r"no [bold]licence\x1b]0;title\x07" in outcome.err.splitlines()[-1]
    assert "\x1b" not in outcome.err
    assert counts(client.session(file.stem)) == {"failed": 10}


@pytest.mark.parametrize(
    ("text", "mode", "command", "reason"),
    [
        (b"", 0o755, "./missing", "no such program"),
        (b"#!/bin/sh\necho 1\n", 0o644, "./game", "chmod +x"),
        (b"#!/bin/sh\necho 1\n", 0o755, "game", "write ./game"),
        (b"#!/bin/sh\r\necho 1\r\n", 0o755, "./game", "Windows line endings"),
        (b"echo 1\n", 0o755, "./game", "#!/bin/sh"),
        (b"", 0o755, "./game --x {x}", "separate words"),
    ],
)
def test_a_command_that_cannot_start_uses_no_budget(asktell, client, text, mode, command, reason):
    file = session_file()
    script(text, mode)
    outcome = asktell("run", file, "--", command)
    assert outcome.status == 1
    assert reason in outcome.err.splitlines()[-1]
    assert asktell("run", file, "--", "echo", "1").status == 0
    assert counts(client.session(file.stem))["complete"] == 3


def test_two_parameters_may_not_share_a_variable(asktell):
    file = session_file(space='"a.b" = { type = "bool" }\na_b = { type = "bool" }')
    assert "both be ASKTELL_PARAM_A_B" in asktell("run", file, "--", "echo", "1").err


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        *[(word, "mean {boss.Damage}") for word in ("boss.damge", "damage", "boss-damage")],
        (" boss.Damage ", "mean {boss.Damage}"),
        ("config", "--config"),
    ],
)
def test_a_placeholder_that_is_nearly_right_is_pointed_out(asktell, word, advice):
    file = session_file("max_trials = 1", space='"boss.Damage" = { type = "bool" }')
    assert advice in asktell("run", file, "--", "sh", "-c", "echo 1", f"{{{word}}}").err


def test_an_edited_file_extends_its_session_but_never_cuts_or_changes_it(asktell, client):
    file = session_file()
    original = file.read_text()

    def run_with(old, new):
        file.write_text(original.replace(old, new))
        return asktell("run", file, "--", "echo", "{x}")

    assert run_with("", "").status == 0
    assert "Resuming" in run_with("max_trials = 3", "max_trials = 5").err
    assert "keeps its max_trials (5)" in run_with("", "").err
    assert "another name" in run_with("high = 5", "high = 6").err
    assert counts(client.session(file.stem)) == {"complete": 5}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_gives_its_trials_back_and_resumes(asktell, server, client, tmp_path, stop):
    file = session_file("max_trials = 4")
    game = "test {trial} -gt 1 || exec echo 1; echo $$ > playing-{trial}; exec sleep 600"
    command = [*ASKTELL, "run", file, "--workers", "2", "--", "sh", "-c", game]
    with started(command, tmp_path, ASKTELL_URL=server.url) as run:
        eventually(lambda: sum(path.stat().st_size > 0 for path in Path().glob("playing-*")) == 2)
        os.killpg(run.pid, stop)
        assert "Traceback" not in run.communicate(timeout=120)[1]
    assert run.returncode == 130
    for path in Path().glob("playing-*"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(path.read_text()), 0)
    session = client.session(file.stem)
    assert counts(session) == {"complete": 1, "expired": 2}
    assert asktell("run", file, "--", "echo", "2").status == 0
    assert counts(session) == {"complete": 4, "expired": 2}

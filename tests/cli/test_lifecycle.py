import io

import pytest

from asktell import Float
from tests.support.sdk import new_session


@pytest.fixture
def session(client):
    return new_session(client, {"x": Float(0, 1)}, max_trials=1)


def test_a_session_is_paused_resumed_and_deleted(asktell, session):
    assert asktell("pause", session.name).status == 0
    assert session.info()["status"] == "paused"
    assert asktell("resume", session.name).status == 0
    assert session.info()["status"] == "running"
    assert asktell("delete", session.name).status == 0
    assert session.name not in asktell("sessions").out


@pytest.mark.parametrize("command", ["pause", "resume"])
def test_a_finished_session_says_why_it_stays_so(asktell, session, command):
    session.tell(session.ask(), 1)
    outcome = asktell(command, session.name)
    assert outcome.status == 1
    assert "max_trials" in outcome.err
    assert session.info()["status"] == "finished"


def test_at_a_terminal_delete_asks_first(asktell, session, monkeypatch):
    terminal = io.StringIO("n\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert "was kept" in asktell("delete", session.name).err
    assert session.info()["status"] == "running"

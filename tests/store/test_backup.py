import contextlib
import os
import sqlite3
import stat
import subprocess
import sys

import pytest

from asktell_service.errors import Refusal
from asktell_service.store.backup import back_up
from asktell_service.store.migrate import open_database

KILLED_BEFORE_THE_END = """
import os, pathlib, sys
from asktell_service.store.backup import back_up
os.fsync = lambda _: os._exit(9)
back_up(sys.argv[1], pathlib.Path(sys.argv[2]))
"""


@pytest.fixture
def source(tmp_path):
    open_database(str(tmp_path / "asktell.db")).close()
    return tmp_path / "asktell.db"


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "copy[1].db"


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_backup_is_as_private_as_its_database(source, copy, mode):
    source.chmod(mode)
    back_up(str(source), copy)
    assert stat.S_IMODE(copy.stat().st_mode) == mode
    assert os.listdir(copy.parent) == [copy.name]


def test_what_a_killed_backup_leaves_is_plain_to_see_and_cleared_by_the_next(source, copy):
    assert (
        subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_END, source, copy]).returncode == 9
    )
    [left] = copy.parent.iterdir()
    assert left.name.startswith(copy.name)
    assert left.name.endswith("partial")
    assert stat.S_IMODE(left.stat().st_mode) == 0o600
    back_up(str(source), copy)
    assert os.listdir(copy.parent) == [copy.name]
    with contextlib.closing(sqlite3.connect(copy)) as connection:
        assert connection.execute("SELECT count(*) FROM sessions").fetchall() == [(0,)]


def test_a_file_that_takes_the_name_during_a_backup_is_kept(source, copy, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: copy.write_text("mine"))
    with pytest.raises(Refusal, match="already exists"):
        back_up(str(source), copy)
    assert [each.read_text() for each in copy.parent.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["asktell.db", "asktell.db-wal", "asktell.db-journal", "old.db"])
def test_a_backup_never_lands_among_a_databases_files(source, name):
    source.with_name("old.db-wal").write_text("the log of a deleted database")
    before = {each: each.read_bytes() for each in source.parent.iterdir()}
    with pytest.raises(Refusal):
        back_up(str(source), source.with_name(name))
    assert {each: each.read_bytes() for each in source.parent.iterdir()} == before

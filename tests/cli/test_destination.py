import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from asktell import Float
from asktell._cli.destination import check_destination, replacing
from asktell._errors import AskTellError
from tests.support.sdk import new_session


@pytest.fixture
def database(asktell):
    with closing(sqlite3.connect("games.db")) as connection:
        connection.execute("CREATE TABLE results (value)")
    os.symlink("games.db", "link.csv")
    os.link("games.db", "twin.csv")
    return Path("games.db")


@pytest.mark.parametrize("name", ["games.db", "link.csv", "twin.csv", "games.db-wal"])
@pytest.mark.parametrize(
    "command", ["export SESSION", "backup --database games.db", "init game.ini", "best --write"]
)
def test_no_command_replaces_a_database(asktell, client, database, command, name):
    session = new_session(client, {"x": Float(0, 1)})
    session.tell(session.ask(), 1)
    Path("rows.csv").write_text("x\n1\n2\n3\n")
    Path("game.ini").write_text("x = 0.5\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = asktell(*command.replace("SESSION", session.name).split(), name)
    assert outcome.status == 1
    assert "database" in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_database_that_is_about_to_be_created_is_no_destination(tmp_path):
    with pytest.raises(AskTellError, match="is a database"):
        check_destination(tmp_path / "new.db", database=f"sqlite:///{tmp_path}/new.db")


def test_an_input_is_no_destination_by_any_name(tmp_path, monkeypatch):
    (tmp_path / "rows").touch()
    os.link(tmp_path / "rows", tmp_path / "twin")
    with (tmp_path / "rows").open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        for source in (tmp_path / "rows", "-"):
            with pytest.raises(AskTellError, match="input"):
                check_destination(tmp_path / "twin", inputs=[source])


def test_a_file_is_replaced_whole_or_not_at_all_and_keeps_its_mode_and_links(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)

    def write(then):
        with replacing(link) as output:
            output.write(b"new")
            then()

    with pytest.raises(ZeroDivisionError):
        write(lambda: 1 / 0)
    assert file.read_text() == "old"
    write(lambda: None)
    assert (file.read_text(), file.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o640,
        True,
    )
    assert len(list(tmp_path.iterdir())) == 2


def test_an_export_can_go_to_standard_output(client, capfd):
    session = new_session(client, {"x": Float(0, 1)})
    with replacing(Path("/dev/stdout")) as output:
        session.export_csv(output)
    assert capfd.readouterr().out.startswith("id,status,value")

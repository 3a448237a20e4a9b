import os
import sys
from typing import NamedTuple

import pytest

from asktell import Client, _cli


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def asktell(server, tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder, with ASKTELL_URL at the test server."""
    for name in [name for name in os.environ if name.startswith("ASKTELL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ASKTELL_URL", server.url)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_cli, "_take_over_process", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["asktell", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            _cli.main()
        return Outcome(exit.value.code or 0, *capfd.readouterr())

    return run

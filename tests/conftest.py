import os
import signal

import pytest

from testbed.postgres import Postgres
from testbed.servers import Server

DATABASES = ["sqlite", "postgres"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so there a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _state_folder(tmp_path_factory):
    """Keeps the clients' untold results out of the developer's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'asktell.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server on SQLite that tests share, so each uses names of its own."""
    with Server(f"sqlite:///{tmp_path_factory.mktemp('server') / 'asktell.db'}") as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(postgres):
    with Server(postgres.new_database()) as running:
        yield running


@pytest.fixture(params=DATABASES)
def each_server(request):
    return request.getfixturevalue("server" if request.param == "sqlite" else "postgres_server")

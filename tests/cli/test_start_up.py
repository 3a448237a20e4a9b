"""Commands that only read must not pay for what they do not use."""

import sys

import pytest

import asktell
from tests.support.sdk import finished

UNUSED = {"alembic", "llvmlite", "numba", "optuna", "plotly", "pyarrow", "scipy", "uvicorn"}
UNUSED |= {"asktell_service.clustering", "asktell_service.insights", "asktell_service.web"}


@pytest.mark.parametrize("command", ["best --json", "sessions"])
def test_reading_a_local_database_imports_nothing_heavy_that_it_does_not_use(tmp_path, command):
    with asktell.local(tmp_path / "asktell.db") as client:
        session = client.session("boss", {"x": asktell.Float(0, 1, start=0.5)})
        session.tell(session.ask(), 1)
    code = "import atexit, sys, asktell._cli as c\n"
    code += "atexit.register(lambda: print(*sys.modules)); c.main()"
    done = finished([sys.executable, "-c", code, *command.split()], tmp_path)
    assert done.returncode == 0, done.stderr
    imported = set(done.stdout.split())
    assert "asktell_service.api.sessions" in imported
    assert imported & UNUSED == set()


def test_best_shows_its_recommendation_before_it_works_out_the_findings(tmp_path):
    with asktell.local(tmp_path / "asktell.db") as client:
        session = client.session("boss", {"x": asktell.Float(0, 1, start=0.5)})
        session.tell(session.ask(), 1)
    code = "import sys, asktell._cli as c\n"
    code += "sys.addaudithook(lambda event, given: event == 'import' and print(given[0])); c.main()"
    lines = finished([sys.executable, "-c", code, "best"], tmp_path).stdout.splitlines()
    assert lines.index("Best of boss: value 1") < lines.index("asktell_service.insights.findings")

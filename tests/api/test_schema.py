import subprocess
import sys

import pytest

from testbed.servers import Server
from testbed.sessions import Remote

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
# Requests go to a session, a dataset and a clustering that exist.
CONFIG = """
[[operations]]
include-path-regex = "\\\\{name\\\\}"
parameters = { "path.name" = "fuzzed" }
"""


def test_every_route_is_described(server):
    paths = server.ok("GET", "/openapi.json")["paths"]
    operations = [operation for methods in paths.values() for operation in methods.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    for operation in operations:
        assert operation["description"]
        for status, response in operation["responses"].items():
            schema = response.get("content", {}).get("application/json", {"schema": True})["schema"]
            assert schema, f"{operation['operationId']} {status} has no schema"


@pytest.mark.slow
def test_generated_requests_get_no_500_and_no_reply_outside_the_schema(database_url, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Server(database_url) as server:
        server.wait_for("/readyz")
        session = Remote(server, name="fuzzed")
        session.run(30, batch=10)
        session.ask(10)
        rows = "\n".join(f"{i % 7},{i * i % 11}" for i in range(40))
        server.ok("POST", "/v1/datasets?name=fuzzed", f"a,b\n{rows}\n".encode())
        server.ok("POST", "/v1/clusterings", {"name": "fuzzed", "dataset": "fuzzed", "k": 2})
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"),
            *("--checks", f"{CHECKS},response_schema_conformance", "--seed", "7"),
            *("--phases", "examples,coverage,fuzzing", "--max-examples", "25"),
            *("--suppress-health-check", "all", "--request-timeout", "120", "--no-color"),
        ]
        for deletions in ("--exclude-method", "--include-method"):  # deletions come last
            run = subprocess.run(
                [*command, deletions, "DELETE"], cwd=tmp_path, capture_output=True, text=True
            )
            assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert server.log().count('"message": "request"') > 500
        assert '"level": "error"' not in server.log()

import json

from testbed.histories import History
from testbed.ruled import faults
from tests.support.sdk import finished

FIELDS = {
    "space": {
        "x": {"type": "float", "low": 0, "high": 9},
        "count": {"type": "int", "low": 0, "high": 9},
        "flag": {"type": "bool"},
        "grid": {"type": "array", "shape": [2, 2]},
        "extra": {"type": "int", "low": 0, "high": 9, "when": {"flag": [True]}},
    },
    "rules": [{"sum": {"x": 1, "count": -1}, "high": 0}],
}


def test_a_client_receives_only_the_parameters_that_exist(probe, server, tmp_path):
    session = History(server, **FIELDS, max_trials=12)
    done = finished([*probe, "echo", session.name], tmp_path, ASKTELL_URL=server.url)
    assert done.returncode == 0, done.stderr
    received = [json.loads(line) for line in done.stdout.splitlines()]
    assert {"extra" in params for params in received} == {True, False}
    assert not any(faults(FIELDS, params) for params in received)

"""Writes a folder of fixtures in today's formats: python -m tests.compatibility.record format-2

Run it once for each new format. A folder that has been released is never written again.
"""

import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from testbed.servers import Server, eventually
from testbed.sessions import ALGORITHMS, PLANE, Remote, bowl
from tests.support.clustering import groups

MIXED = PLANE | {
    "level": {"type": "int", "low": 1, "high": 64, "log": True, "start": 8},
    "stance": {"type": "choice", "values": ["rush", "kite", None]},
    "enrage": {"type": "bool"},
}
SHAPED = PLANE | {
    "weights": {"type": "array", "shape": [2, 2]},
    "health": {"type": "curve", "shape": [12], "points": [3], "low": 0, "high": 9},
    "bot": {"type": "policy", "observations": 2, "actions": {"go": {"type": "choice", "size": 2}}},
}
COARSE = {name: spec | {"step": 0.1} for name, spec in PLANE.items()}
SESSIONS = {
    **{name: {"algorithm": name, "space": MIXED} for name in (*ALGORITHMS, "random")},
    **{f"{name}-noisy": {"algorithm": name, "noisy": True} for name in ALGORITHMS},
    "surrogate": {},
    "shared-seeds": {"noisy": True, "shared_seeds": True},
    "shaped": {"space": SHAPED, "options": {"covariance": "diagonal"}},
    "coarse": {"space": COARSE, "algorithm": "random"},
}


def record_session(server, name, fields):
    """Each holds imported, complete, infeasible, failed, pending and queued trials."""
    session, dice = Remote(server, name=name, **fields), random.Random(0)

    def play(params):
        noise = dice.gauss(0, 0.01) if fields.get("noisy") else 0
        result = {"value": bowl(params) + noise, "metrics": {"x2": params["x"] ** 2}}
        if "bot" in params:
            result["observations"] = {"bot": {"count": 9, "mean": [1, 2], "variance": [3, 4]}}
        if name == "adam-noisy":
            result["gradient"] = {"x": 2 * (params["x"] - 0.7)}
        return result | {"constraints": [params["y"] - 0.6]}

    first, second = (trial["params"] for trial in session.run(2, play))
    session.post("/trials", {"trials": [{"params": first, "value": bowl(first)}]})
    session.run(66 if fields.get("noisy") else 24, play, batch=3)
    session.tell(session.ask(3)[0], error="the physics blew up")
    session.post("/trials", {"trials": [{"params": second | {"x": 0.1}}]})


def record_clustering(server):
    rows = [{"a": a, "b": b, "side": "ab"[i % 2]} for i, (a, b) in enumerate(groups([9, 6])[0])]
    server.ok("POST", "/v1/datasets?name=rows", json.dumps(rows).encode())
    job = {"name": "kinds", "dataset": "rows", "k": 2, "seed": 0, "columns": ["a", "b", "side"]}
    server.ok("POST", "/v1/clusterings", job)
    eventually(lambda: server.ok("GET", "/v1/clusterings/kinds")["status"] == "succeeded")
    return rows


def command(*arguments):
    line = [sys.executable, "-m", "asktell", *map(str, arguments)]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout.strip()


def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        live, copy = Path(scratch, "live.db"), Path(scratch, "copy.db")
        with Server(f"sqlite:///{live}") as server:
            for name, fields in SESSIONS.items():
                record_session(server, name, fields)
            wider = {"name": "forked", "space": PLANE | {"x": PLANE["x"] | {"high": 2}}}
            server.ok("POST", "/v1/sessions/surrogate/fork", wider)
            server.ok("POST", "/v1/sessions/forked/ask")
            rows = record_clustering(server)
            paths = ["/v1/datasets/rows", "/v1/clusterings/kinds", "/v1/clusterings/kinds/labels"]
            for session in server.ok("GET", "/v1/sessions")["items"]:
                path = f"/v1/sessions/{session['name']}"
                paths += [path, f"{path}/best", f"{path}/trials?limit=1000"]
                export = server.ok("GET", f"{path}/export")
                (folder / f"{session['name']}.jsonl.gz").write_bytes(export)
            replies = {path: server.ok("GET", path) for path in paths}
        token = command("token", "create", "fixture", "--role", "admin", "--database", live)
        command("backup", copy, "--database", live)
        (folder / "database.sqlite.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))
    expected = json.dumps({"token": token, "rows": rows, "replies": replies}).encode()
    (folder / "expected.json.gz").write_bytes(gzip.compress(expected, mtime=0))


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1])

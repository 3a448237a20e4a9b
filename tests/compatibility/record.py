"""Writes a folder of fixtures in today's formats: python -m tests.compatibility.record format-3

Run it once for each new format. A folder that has been released is never written again.
"""

import gzip
import json
import math
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from testbed.servers import Server, eventually
from testbed.sessions import PLANE, Remote, bowl
from tests.support.clustering import groups

MIXED = PLANE | {
    "level": {"type": "int", "low": 1, "high": 64, "log": True, "start": 8},
    "stance": {"type": "choice", "values": ["rush", "kite", None]},
    "enrage": {"type": "bool"},
}
RULED = MIXED | {
    "draw": {"type": "float", "low": 0, "high": 2, "when": {"stance": ["kite"]}},
    "health": {"type": "array", "shape": [3], "low": 0, "high": 9, "monotone": "increasing"},
}
GOALS = {"bowl": {"high": 0.01}}
OBJECTIVES = {"bowl": "minimize", "tilted": "minimize"}
# One for each kind of state that the earlier folders lack.
SESSIONS = {
    "auto": {"space": MIXED},
    "auto-noisy": {"noisy": True},
    "gp": {"algorithm": "gp"},
    "fleet": {"workers": 40},
    "goals": {"goals": GOALS},
    "goals-noisy": {"goals": GOALS, "noisy": True},
    "front": {"objectives": OBJECTIVES},
    "front-noisy": {"objectives": OBJECTIVES, "noisy": True},
    "matches": {"matches": "self"},
    "ruled": {"space": RULED, "rules": [{"sum": {"x": 1, "y": 1}, "high": 1.5}]},
    "stopping": {"early_stopping": "curve"},
}


def result(definition, trial, noise=0.0):
    """What a worker tells. Whatever a session wants, it is best near the bottom of `bowl`."""
    loss = bowl(trial["params"]) + noise
    if definition.get("matches"):
        wins = round(1000 / (1 + math.exp(4 * (loss - bowl(trial["opponent"])))))
        return {"trial": trial["id"], "wins": wins, "draws": 10, "losses": 1000 - wins}
    if definition.get("goals") or definition.get("objectives"):
        tilted = loss + 0.05 * trial["params"]["x"]
        return {"trial": trial["id"], "metrics": {"bowl": loss, "tilted": tilted}}
    return {"trial": trial["id"], "value": loss}


def record_session(server, name, fields):
    """Each holds imported, complete, failed, pending and queued trials; most, infeasible ones."""
    session, dice = Remote(server, name=name, **fields), random.Random(0)

    def is_stopped(trial):
        for step in range(1, 9) if fields.get("early_stopping") else ():
            report = {"trial": trial["id"], "step": step, "value": bowl(trial["params"]) + 1 / step}
            if session.post("/report", {"reports": [report]})["stop"]:
                return True
        return False

    def play(trial):
        told = result(fields, trial, dice.gauss(0, 0.01) if fields.get("noisy") else 0)
        if not fields.get("matches"):
            told["constraints"] = [trial["params"]["y"] - 0.6]
        return told | {"notes": {"map": "dust"}}

    for _ in range(26 if fields.get("noisy") or fields.get("matches") else 8):
        trials = session.ask(3)
        session.post("/tell", {"results": [play(each) for each in trials if not is_stopped(each)]})
    failed, *held = session.ask(3)
    session.tell(failed, error="the physics blew up")
    known = held[0] | {"params": held[0]["params"] | {"x": 0.3}}
    point = {key: known[key] for key in known.keys() & {"params", "opponent"}}
    point |= {key: value for key, value in result(fields, known).items() if key != "trial"}
    session.post("/trials", {"trials": [point, {"params": held[1]["params"] | {"x": 0.1}}]})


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
            server.ok("POST", "/v1/sessions/gp/fork", wider)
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

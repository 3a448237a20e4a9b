"""Tune LZMA for size against time, then pick the smallest output that is quick enough.

    python examples/compressor.py [FILE]

With no file it compresses some of Python's own library. It works for the server at ASKTELL_URL if
that is set, and otherwise keeps its session in asktell.db.
"""

import lzma
import os
import sys
import time
from pathlib import Path

import asktell

SPACE = {
    "dict_size": asktell.Int(2**12, 2**22, log=True),
    "nice_len": asktell.Int(8, 273, log=True),
    "depth": asktell.Int(1, 256, log=True),
    "lc": asktell.Int(0, 4),
    "pb": asktell.Int(0, 4),
    "mode": asktell.Choice(["FAST", "NORMAL"]),
    "mf": asktell.Choice(["HC3", "HC4", "BT2", "BT3", "BT4"]),
}


def compress(data: bytes, params: dict) -> dict[str, float]:
    named = {name: getattr(lzma, f"{name.upper()}_{params[name]}") for name in ("mode", "mf")}
    started = time.thread_time()
    packed = lzma.compress(data, filters=[{"id": lzma.FILTER_LZMA2, **params, **named}])
    return {"bytes": len(packed), "ms": 1000 * (time.thread_time() - started)}


def tune(client: asktell.Client, name: str, data: bytes, trials: int = 80) -> asktell.Session:
    objectives = {"bytes": "minimize", "ms": "minimize"}
    # A timing differs from run to run, so the front should be of means.
    session = client.session(name, SPACE, objectives=objectives, noisy=True, max_trials=trials)
    session.optimize(lambda trial: compress(data, trial.params))
    return session


def sample(size: int = 400_000) -> bytes:
    files = sorted(Path(os.__file__).parent.glob("*.py"))
    return b"".join(map(Path.read_bytes, files))[:size]


if __name__ == "__main__":
    client = asktell.Client() if os.environ.get("ASKTELL_URL") else asktell.local()
    data = Path(sys.argv[1]).read_bytes() if sys.argv[1:] else sample()
    session = tune(client, "compressor", data)
    front = sorted((trial["metrics"] for trial in session.front()), key=lambda each: each["ms"])
    for metrics in front:
        print(f"{metrics['bytes']:10,.0f} bytes in {metrics['ms']:6.1f} ms")
    limit = 3 * front[0]["ms"]
    print(f"Smallest within {limit:.0f} ms:", session.best(where=f"ms<={limit}").params)

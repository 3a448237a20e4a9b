"""The seconds until a server is ready, and of commands that only read a local database.

python -m benchmarks.start_up --against CHECKOUT
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bare_workers import SPACE, loss
from benchmarks.harness import environment_of, machine, print_table
from testbed.servers import Server
from testbed.sessions import Remote

COMMANDS = ["sessions", "best --json", "best"]
ROUNDS, TRIALS = 9, 100
BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # cached, as it is in an installed package


def seconds(database: str, env: dict[str, str]) -> Iterator[float]:
    started = time.perf_counter()
    with Server(database, env) as server:
        server.wait_for("/readyz")
        yield time.perf_counter() - started
    for command in COMMANDS:
        arguments = [sys.executable, "-m", "asktell", *command.split(), "--database", database]
        started = time.perf_counter()
        subprocess.run(arguments, env=os.environ | env, check=True, stdout=subprocess.DEVNULL)
        yield time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="Another version's checkout.")
    checkouts = Path(), parser.parse_args().against
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        envs = {f"{folder}/{i}.db": environment_of(c) | BYTECODE for i, c in enumerate(checkouts)}
        for database, env in envs.items():
            with Server(database, env) as server:
                Remote(server, space=SPACE).run(TRIALS, loss)
        rounds = [[list(seconds(*each)) for each in envs.items()] for _ in range(ROUNDS)]
    rows = []
    for row, name in enumerate(["Launch to `/readyz`", *(f"`asktell {c}`" for c in COMMANDS)]):
        ours, theirs = (statistics.median(each[i][row] for each in rounds) for i in (0, 1))
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×"])
    print_table(["", "Seconds", "The checkout's", "Ratio"], rows)


if __name__ == "__main__":
    main()

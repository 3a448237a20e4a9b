"""Clustering jobs as a user runs them: memory and time by size, and how right the answers are.

    python -m benchmarks.clustering [memory] [csv] [quality]

Memory is read from /proc, so it needs Linux.
"""

import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

import asktell
from benchmarks.harness import machine, print_table
from testbed.servers import Server

WIDTH, K = 8, 16
MIB = 2**20


def write_rows(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    rows = random.standard_normal((count, WIDTH), np.float32)
    rows += random.uniform(-4, 4, (K, WIDTH)).astype(np.float32)[random.integers(K, size=count)]
    if path.suffix == ".npy":
        np.save(path, rows)
    else:
        columns = {f"x{i}": rows[:, i].astype(float).round(3) for i in range(WIDTH)}
        pa.csv.write_csv(pa.table(columns), path)


def peak_mib(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def time_trials(client: asktell.Client, stop: threading.Event, seconds: list[float]) -> None:
    session = client.session(space={"x": asktell.Float(0, 1)}, algorithm="random")
    while not stop.wait(0.02):
        started = time.perf_counter()
        session.tell(session.ask(), 0.0)
        seconds.append(time.perf_counter() - started)


def measure(suffix: str, counts: list[int]) -> Iterator[list[str]]:
    """One server takes the sizes in rising order, so its peak so far is that of the latest."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"sqlite:///{folder}/asktell.db") as server,
        asktell.Client(server.url) as client,
    ):
        server.wait_for("/readyz")
        for count in counts:
            path = Path(folder, f"rows{suffix}")
            write_rows(path, count)
            stop, waits = threading.Event(), []
            worker = threading.Thread(target=time_trials, args=(client, stop, waits))
            worker.start()
            started = time.time()
            found = client.cluster(path, K)
            took = time.time() - started
            stop.set()
            worker.join()
            job = server.ok("GET", f"/v1/clusterings/{found.name}")
            ran = np.diff([np.datetime64(job[at][:-1]) for at in ("created_at", "finished_at")])
            running = ran[0] / np.timedelta64(1, "s")
            yield [
                f"{count:,} ({suffix[1:].upper()})",
                f"{4 * WIDTH * count / MIB:.0f}",
                f"{peak_mib(server):.0f}",
                f"{took - running:.1f}",
                f"{running:.1f}",
                f"{1e3 * statistics.median(waits):.0f} / {1e3 * np.quantile(waits, 0.99):.0f}",
            ]


def memory(suffix: str = ".npy") -> None:
    header = ["Rows of 8", "As float32, MiB", "Server's peak, MiB", "Upload, s", "Job, s"]
    rows = measure(suffix, [600_000, 1_000_000, 10_000_000])
    next(rows)  # it loads, or compiles, the kernels
    print_table([*header, "Ask and tell meanwhile, median / 99%, ms"], rows)


def segments() -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Five kinds of player, told apart by small columns and hidden by an id and a large one."""
    random, count = np.random.default_rng(1), 5_000
    truth = random.integers(5, size=count)
    habits = random.normal(size=(5, 6))[truth] * 2.5 + random.normal(size=(count, 6))
    scales = {"win_rate": 0.05, "kills": 2, "deaths": 2, "hours": 30, "chat": 1, "gold": 4000}
    columns = {name: habits[:, i] * scale for i, (name, scale) in enumerate(scales.items())}
    return {"player_id": random.permutation(count) * 200 + 10**6, **columns}, truth


def quality() -> None:
    with tempfile.TemporaryDirectory() as folder, asktell.local(f"{folder}/asktell.db") as client:
        table, truth = segments()
        jobs = {
            "Every column, unscaled": {"k": 5, "columns": list(table), "standardize": False},
            "Without the id, unscaled": {"k": 5, "standardize": False},
            "The defaults": {"k": 5},
            "The defaults, k chosen": {"k": "auto"},
        }
        found = {name: client.cluster(table, **fields) for name, fields in jobs.items()}
        print_table(
            ["Five planted segments", "k", "Agreement with the truth"],
            (
                [name, f.k, f"{adjusted_rand_score(truth, f.labels):.2f}"]
                for name, f in found.items()
            ),
        )
        blobs = make_blobs(10_000, 2, centers=50, center_box=(-150, 150), random_state=0)[0]
        cases = {
            "Digits": (load_digits().data, 10),
            "50 groups in 2-D": (blobs, 50),
            "50 groups in 16-D": (make_blobs(10_000, 16, centers=50, random_state=0)[0], 50),
        }
        rows = []
        for name, (x, k) in cases.items():
            theirs = KMeans(k, n_init=10, random_state=0).fit(x).inertia_
            ours = [client.cluster(x, k, seed=seed).inertia for seed in range(10)]
            rows.append(
                [name, f"{theirs:,.0f}", f"{max(ours):,.0f}", f"{max(ours) / theirs - 1:+.2%}"]
            )
        header = [
            "Inertia",
            "scikit-learn, best of 10",
            "Default job, worst of 10 seeds",
            "Difference",
        ]
        print_table(header, rows)


if __name__ == "__main__":
    parts = {"memory": memory, "csv": lambda: memory(".csv"), "quality": quality}
    print(machine(), end="\n\n")
    for part in sys.argv[1:] or ["memory", "quality"]:
        parts[part]()

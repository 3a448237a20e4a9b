"""Clustering jobs as a user runs them: memory and time by size, and how right the answers are.

    python -m benchmarks.clustering [command] [growth] [stages] [memory] [csv] [quality]

Memory is read from /proc, so it needs Linux.
"""

import functools
import itertools
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

import asktell
from asktell_service.clustering.datasets.sources import FolderRows
from asktell_service.clustering.datasets.survey import Survey
from asktell_service.clustering.jobs.pipeline import run_job
from asktell_service.clustering.progress import Progress
from asktell_service.clustering.shapes import ClusteringRequest
from asktell_service.settings import Settings
from benchmarks.harness import machine, print_table, race
from testbed.servers import Server

WIDTH, K = 8, 16
MIB = 2**20


def write_rows(path: Path, count: int) -> None:
    rows = planted(count, WIDTH, K)[0]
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


PEER = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1], engine="pyarrow")
x = StandardScaler().fit_transform(table.select_dtypes("number"))
labels = KMeans(12, random_state=0).fit_predict(x)
pd.DataFrame({"name": table["name"], "cluster": labels}).to_csv(sys.argv[2], index=False)
"""
USAGE = """
import resource, subprocess, sys

subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def planted(count: int, width: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    truth = random.integers(k, size=count)
    rows = random.standard_normal((count, width), np.float32)
    rows += random.uniform(-4, 4, (k, width)).astype(np.float32)[truth]
    return rows, truth


def write_players(path: str, count: int) -> np.ndarray:
    """A CSV file of a name and 11 numbers. Returns each row's group."""
    rows, truth = planted(count, 11, 12)
    columns = {f"x{i}": (100 + 10 * rows[:, i].astype(float)).round(3) for i in range(11)}
    names = pc.binary_join_element_wise("player", pa.array(np.arange(count)).cast("string"), "")
    unquoted = pa.csv.WriteOptions(quoting_style="none")
    pa.csv.write_csv(pa.table({"name": names, **columns}), path, unquoted)
    return truth


def our_command(table: str, labels: str) -> list[str]:
    return [sys.executable, "-m", "asktell", "cluster", table, "-k", "12", "--labels", labels]


def usage(arguments: list[str]) -> tuple[float, float]:
    """A command's CPU seconds and peak MiB. A child of this process would inherit its peak."""
    printed = subprocess.check_output([sys.executable, "-c", USAGE, *arguments])
    seconds, kib = map(float, printed.split())
    return seconds, kib / 1024


def command() -> None:
    """Whole commands, from a CSV file to a file of labels."""
    with tempfile.TemporaryDirectory() as folder:
        table, ours, theirs = (f"{folder}/{name}.csv" for name in ("table", "ours", "theirs"))
        truth = write_players(table, 1_000_000)
        commands = {
            ours: our_command(table, ours),
            theirs: [sys.executable, "-c", PEER, table, theirs],
        }
        run = functools.partial(subprocess.run, check=True, capture_output=True)
        seconds = race({out: functools.partial(run, c) for out, c in commands.items()}, rounds=3)
        print_table(
            ["1,000,000 rows", "Seconds", "Speed", "CPU seconds", "Peak MiB", "Agreement"],
            (
                [
                    name,
                    f"{seconds[out]:.1f}",
                    f"{seconds[theirs] / seconds[out]:.2f}×",
                    *"{:.1f} {:.0f}".format(*usage(commands[out])).split(),
                    f"{adjusted_rand_score(truth, pa.csv.read_csv(out)['cluster']):.3f}",
                ]
                for name, out in (("`asktell cluster`", ours), ("pandas and scikit-learn", theirs))
            ),
        )


def growth() -> None:
    """The same command at ten times the rows."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        table, labels = f"{folder}/table.csv", f"{folder}/labels.csv"
        for count in (1_000_000, 1_000_000, 10_000_000):  # the first may compile the kernels
            write_players(table, count)
            seconds, mib = usage(our_command(table, labels))
            rows.append([f"{count:,}", f"{seconds:.1f}", f"{mib:.0f}"])
    print_table(["Rows", "CPU seconds", "Peak MiB"], rows[1:])


def time_stages(path: Path) -> dict[str, np.ndarray]:
    """By stage of a default job with k=64: its seconds, and those of all its threads together."""
    settings = Settings(data_folder=path.parent)
    source = FolderRows(settings, path.name)
    survey, starts = Survey(source.table), {}
    for _batch in survey.over(source.batches()):
        pass

    def note(stage: str, _: float = 0) -> None:
        starts.setdefault(stage, np.array([time.perf_counter(), time.process_time()]))

    request = ClusteringRequest(dataset="rows", k=64)
    run_job(settings, request, survey.describe(), source, Progress(note), lambda chunk: None)
    note("finished")
    return {stage: starts[then] - starts[stage] for stage, then in itertools.pairwise(starts)}


def stages() -> None:
    """Where a job's time goes, on a file in the data folder."""
    rows = planted(1_000_000, 32, 64)[0]
    with tempfile.TemporaryDirectory() as folder:
        npy, parquet = Path(folder, "rows.npy"), Path(folder, "rows.parquet")
        np.save(npy, rows)
        pa.parquet.write_table(pa.table({f"x{i}": rows[:, i] for i in range(32)}), parquet)
        time_stages(npy)  # it loads, or compiles, the kernels
        found = {"NPY": time_stages(npy), "Parquet": time_stages(parquet)}
    print_table(
        ["1,000,000 × 32, seconds (of CPU)", *found["NPY"]],
        (
            [name, *("{:.2f} ({:.2f})".format(*t) for t in times.values())]
            for name, times in found.items()
        ),
    )


def telemetry() -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Three kinds of player in long-tailed columns, beside flags and a rounded constant."""
    random, count = np.random.default_rng(2), 5_000
    truth = random.choice(3, count, p=[0.6, 0.3, 0.1])
    logs = np.array([[0, 0.5, 1], [2, 3, 4], [6, 4, 2.5]])[truth] + random.normal(
        0, 0.7, (count, 3)
    )
    columns = dict(zip(("spend", "hours", "matches"), np.exp(logs).T, strict=True))
    columns |= {f"flag{i}": 1 * (random.random(count) < p) for i, p in enumerate((0.01, 0.05, 0.3))}
    return columns | {"drop_rate": random.choice([0.3, 0.1 + 0.2], count)}, truth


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
        table, truth = telemetry()
        print_table(
            ["Three planted segments, k=3", "Agreement with the truth"],
            (
                [f"`transform: {way}`", f"{adjusted_rand_score(truth, labels):.2f}"]
                for way in ("none", "auto")
                for labels in [client.cluster(table, 3, transform=way).labels]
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
    parts = {
        "command": command,
        "growth": growth,
        "stages": stages,
        "memory": memory,
        "csv": lambda: memory(".csv"),
        "quality": quality,
    }
    print(machine(), end="\n\n")
    for part in sys.argv[1:] or ["command", "growth", "memory", "quality"]:
        parts[part]()

"""What the benchmarks share: timing beside a peer, and printing the result."""

import gc
import os
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """The best time of each, in seconds, after one untimed call.

    They take turns, so that a slow spell of the machine hits them all.
    """
    best = dict.fromkeys(contenders, float("inf"))
    for run in contenders.values():
        run()
    for _ in range(rounds):
        for name, run in contenders.items():
            gc.collect(0)
            started = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


def environment_of(checkout: Path) -> dict[str, str]:
    """Makes a new process, in any folder, run this checkout's code."""
    sources = ("kernels", "service", "migrations", "clients/python")
    paths = [str((checkout / each).resolve(strict=True)) for each in sources]
    return {"PYTHONPATH": os.pathsep.join(paths)}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row printed as soon as it is known."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print(flush=True)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = models[0] if models else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"

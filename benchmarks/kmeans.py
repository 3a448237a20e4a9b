"""The K-means kernel beside scikit-learn, Intel's build of it and faiss, and how it scales.

    python -m benchmarks.kmeans [peers] [threads] [rows]

Every timing is a whole call of up to twenty iterations from the same rows as centres.
"""

import functools
import importlib.util
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from asktell_kernels import Clustering, kmeans
from asktell_kernels._kmeans.api import nearest
from asktell_kernels._threads import thread_count, use_threads
from benchmarks.harness import machine, print_table, race

ITERATIONS = 20
ROUNDS = 3
SIZES = [(1_000_000, 8, 16), (200_000, 32, 64), (50_000, 128, 256)]
ODD_SIZES = [(999_983, 7, 17), (199_999, 33, 63), (49_999, 127, 257)]
KINDS = ["groups", "noise"]  # in noise, little can be pruned
Row = list[object]


def problem(kind: str, rows: int, width: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, width), np.float32)
    if kind == "groups":
        x += random.uniform(-10, 10, (k, width)).astype(np.float32)[random.integers(k, size=rows)]
    return x, x[random.choice(rows, k, replace=False)]


def ours(x: np.ndarray, start: np.ndarray) -> Clustering:
    return kmeans(x, len(start), init=start, max_iterations=ITERATIONS, tolerance=0)


def with_scikit_learn(x: np.ndarray, start: np.ndarray, peer: Callable = KMeans) -> np.ndarray:
    return (
        peer(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0).fit(x).cluster_centers_
    )


def with_intelex(x: np.ndarray, start: np.ndarray) -> np.ndarray:
    from sklearnex.cluster import KMeans

    return with_scikit_learn(x, start, functools.partial(KMeans, n_jobs=1))


def with_faiss(x: np.ndarray, start: np.ndarray) -> np.ndarray:
    peer = faiss.Kmeans(x.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(x))
    peer.train(x, init_centroids=start)
    return peer.centroids


PEERS = {"scikit-learn": with_scikit_learn, "faiss": with_faiss}
if importlib.util.find_spec("sklearnex"):  # it is built for x86 alone
    PEERS["scikit-learn-intelex"] = with_intelex


def against_peers(x: np.ndarray, start: np.ndarray) -> tuple[list[float], float]:
    """The least CPU seconds of ours and of each peer, and our inertia over scikit-learn's."""
    runs = [lambda x, start: ours(x, start).centers, *PEERS.values()]
    times, centers = [np.inf] * len(runs), {}
    for run in runs:  # a first call loads libraries
        run(x[: 40 * len(start)], start)
    for _ in range(ROUNDS):
        for i, run in enumerate(runs):
            if i and np.isfinite(times[i]) and times[i] > 2 * min(times[1:]):
                continue  # a peer that far behind another is not timed again
            started = time.process_time()
            centers[i] = run(x, start)
            times[i] = min(times[i], time.process_time() - started)
    inertia, peer_inertia = (nearest(x, centers[i])[1].sum(dtype=np.float64) for i in (0, 1))
    return times, inertia / peer_inertia


def peer_rows(kind: str, sizes: list[tuple[int, int, int]]) -> Iterator[Row]:
    ratios = []
    for size in sizes:
        times, inertia = against_peers(*problem(kind, *size))
        ratios.append(min(times[1:]) / times[0])
        shown = [f"{1e3 * seconds:.0f}" for seconds in times]
        yield [kind, name_of(size), *shown, f"{ratios[-1]:.1f}×", f"{inertia:.5f}"]
    mean = statistics.geometric_mean(ratios)
    yield [kind, "geometric mean", "", *[""] * len(PEERS), f"{mean:.1f}×", ""]


def peers() -> None:
    """On one thread."""
    header = ["Data", "Size", "asktell, ms", *PEERS, "Speed-up", "Inertia ratio"]
    tables = (peer_rows(kind, sizes) for kind in KINDS for sizes in (SIZES, ODD_SIZES))
    with use_threads(1), threadpool_limits(1):
        print_table(header, itertools.chain.from_iterable(tables))


def name_of(size: tuple[int, int, int]) -> str:
    return "{:,} × {}, k={}".format(*size)


def threads() -> None:
    """The last column is the most that two threads could gain: two calls that share nothing."""

    def row(kind: str, size: tuple[int, int, int]) -> Row:
        x, start = problem(kind, *size)
        copy = x.copy()

        def run(count: int, x: np.ndarray = x) -> None:
            with use_threads(count):
                ours(x, start)

        def apart() -> None:
            other = pool.submit(run, 1, copy)
            run(1)
            other.result()

        runs = {"one": lambda: run(1), "two": lambda: run(2), "apart": apart}
        one, two, both = race(runs, ROUNDS).values()
        gains = f"{one / two:.2f}×", f"{2 * one / both:.2f}×"
        return [kind, name_of(size), f"{1e3 * one:.0f}", f"{1e3 * two:.0f}", *gains]

    header = ["Data", "Size", "One thread, ms", "Two, ms", "Speed-up", "Of two separate calls"]
    with ThreadPoolExecutor(1) as pool:
        print_table(header, (row(kind, size) for kind in KINDS for size in SIZES))


def rows() -> None:
    def row(kind: str) -> Row:
        x, _ = problem(kind, 10_000_000, 8, 16)
        runs = {"1M": lambda: ours(x[:1_000_000], x[:16]), "10M": lambda: ours(x, x[:16])}
        small, large = (
            1e3 * seconds / runs[name]().iterations
            for name, seconds in race(runs, rounds=2).items()
        )
        return [kind, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}×"]

    print_table(
        ["Data, × 8, k=16", "1M rows, ms an iteration", "10M rows", "Growth"], map(row, KINDS)
    )


if __name__ == "__main__":
    sections: list[Callable[[], None]] = [peers, threads, rows]
    print(f"{machine()}, {thread_count()} threads\n")
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()

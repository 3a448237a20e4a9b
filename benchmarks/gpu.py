"""The CUDA kernels against PyTorch on the same card, and whole K-means jobs against the CPU.

    python -m benchmarks.gpu [kernels] [kmeans] [job]

Needs the `cuda` extra and a CUDA build of PyTorch. Times are by the wall clock until the card is
idle, so argument checks, allocation and launches count: for calls in a row, and for one alone.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import cupy
import numpy as np
import torch
from torch.nn.functional import interpolate

import asktell
import asktell_kernels as kernels
from asktell_kernels._device import Device
from asktell_kernels._gpu_choice import gpu_pays
from asktell_kernels._kmeans.api import open_rows
from asktell_kernels._threads import thread_count
from benchmarks import harness

ROUNDS, IN_A_ROW = 10, 10
LARGE = (10_000_000, 32, 64)  # rows, columns, k
TABLES = [(100_000, 8, 16), (1_000_000, 32, 64), (10_000_000, 8, 16), LARGE]


class Race(NamedTuple):
    work: str
    ours: Callable[[], object]
    theirs: Callable[[], torch.Tensor]
    tolerance: float = 1e-3  # of the results' relative difference


def lloyd_step(work: str, rows: int, width: int, k: int) -> Iterator[Race]:
    x = torch.randn(rows, width, device="cuda")
    centers = x[:k].clone()
    engine, start = open_rows(x, "cuda"), centers.cpu().numpy()

    def ours() -> np.ndarray:
        tally = engine.assign(start, "centers")
        assert tally.sums is not None
        return start + tally.sums / tally.counts[:, None]

    def theirs() -> torch.Tensor:
        labels = torch.addmm(centers.square().sum(1), x, centers.T, alpha=-2).argmin(1)
        sums = torch.zeros_like(centers).index_add_(0, labels, x)
        return sums / torch.bincount(labels, minlength=k)[:, None]

    def tuned() -> torch.Tensor:
        """The fastest of four ways to label and three to sum, for these shapes on an H200."""
        squares = centers.square().sum(1)
        if k <= 64:
            labels = torch.addmm(squares[:, None], centers, x.T, alpha=-2).argmin(0)
            sums = x.new_zeros(rows, k).scatter_(1, labels[:, None], 1).T @ x
        else:
            labels = torch.addmm(squares, x, centers.T, alpha=-2).argmin(1)
            sums = torch.zeros_like(centers).scatter_add_(0, labels[:, None].expand(-1, width), x)
        return sums / torch.bincount(labels, minlength=k)[:, None]

    def rounded() -> torch.Tensor:
        torch.backends.cuda.matmul.allow_tf32 = True
        moved = tuned()
        torch.backends.cuda.matmul.allow_tf32 = False
        return moved

    yield Race(f"Lloyd step, {work}", ours, theirs)
    yield Race("The same, PyTorch tuned for the shape", ours, tuned)
    if k > 64:
        yield Race("The same in TF32, which mislabels some rows", ours, rounded, 0.05)


def softmax(work: str, rows: int, width: int) -> Race:
    x = torch.randn(rows, width, device="cuda")
    return Race(
        f"Softmax, {work}", lambda: kernels.softmax(x, device="cuda"), lambda: x.softmax(-1)
    )


def bilinear() -> Race:
    x, size = torch.randn(16, 64, 128, 128, device="cuda"), (256, 256)
    return Race(
        "Bilinear 128² to 256², 1,024 planes",
        lambda: kernels.resample(x, size, device="cuda"),
        lambda: interpolate(x, size, mode="bilinear"),
    )


def row_tables(table_rows: int) -> Iterator[Race]:
    table = torch.randn(table_rows, 64, device="cuda")
    ids = torch.randint(table_rows, (3_200_000,), device="cuda")
    rows, copy = torch.randn(len(ids), 64, device="cuda"), table.clone()
    work = f"3.2M rows of 64, table of {table_rows:,}"

    def add() -> torch.Tensor:
        kernels.add_to_rows(table, ids, rows, device="cuda")  # type: ignore[arg-type]
        return table

    yield Race(
        f"Select {work}",
        lambda: kernels.select_rows(table, ids, device="cuda"),
        lambda: table.index_select(0, ids),
    )
    yield Race(f"Add {work}", add, lambda: copy.index_add_(0, ids, rows))


def races() -> Iterator[Race]:
    yield from lloyd_step("10M×8, k=16", 10_000_000, 8, 16)
    yield from lloyd_step("10M×32, k=64", 10_000_000, 32, 64)
    yield from lloyd_step("2M×128, k=1024", 2_000_000, 128, 1024)
    yield softmax("6.4M×10", 6_400_000, 10)
    yield softmax("65,536×1,000", 65_536, 1000)
    yield softmax("1×64M", 1, 64_000_000)
    yield bilinear()
    yield from row_tables(50_000)
    yield from row_tables(1_000_000)


def seconds_per_call(race: Race, calls: int) -> tuple[float, float]:
    def run(call: Callable[[], object]) -> None:
        for _ in range(calls):
            call()
        torch.cuda.synchronize()

    best = harness.race(
        {"ours": partial(run, race.ours), "theirs": partial(run, race.theirs)}, ROUNDS
    )
    return best["ours"] / calls, best["theirs"] / calls


def race_row(race: Race) -> list[object]:
    found, expected = torch.as_tensor(race.ours(), device="cuda"), race.theirs()
    error = float((found - expected).norm() / expected.norm())
    if not error < race.tolerance:
        raise SystemExit(f"{race.work}: the results differ by {error:.1e}")
    (ours, theirs), alone = seconds_per_call(race, IN_A_ROW), seconds_per_call(race, 1)
    times = [f"{ours * 1e3:.3g}", f"{theirs * 1e3:.3g}", f"{theirs / ours:.2f}×"]
    return [race.work, *times, f"{alone[1] / alone[0]:.2f}×"]


def race_kernels() -> None:
    torch.manual_seed(0)
    header = ["Work", "asktell, ms", "PyTorch, ms", "Speed-up", "Speed-up, one call"]
    harness.print_table(header, map(race_row, races()))


def blobs(rows: int, width: int, k: int) -> np.ndarray:
    """k overlapping Gaussian clusters."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, width), np.float32)
    x += random.standard_normal((k, width), np.float32)[random.integers(k, size=rows)]
    return x


def kmeans_row(rows: int, width: int, k: int, gpu_mib: int = 0) -> list[object]:
    """From host memory to labels in host memory, using at most `gpu_mib` of the card, if given."""
    x, found, pool = blobs(rows, width, k), {}, cupy.get_default_memory_pool()

    def run(device: Device) -> None:
        found[device] = kernels.kmeans(x, k, device=device)

    pool.free_all_blocks()
    pool.set_limit(gpu_mib << 20)
    gpu, cpu = harness.race({"gpu": partial(run, "cuda"), "cpu": partial(run, "cpu")}, 2).values()
    auto = "cuda" if gpu_pays(rows, width, k) else "cpu"
    pool.set_limit(0)
    work = f"{rows:,}×{width}, k={k}" + f", in {gpu_mib} MiB of the card" * bool(gpu_mib)
    times = [f"{gpu:.3g}", f"{cpu:.3g}", f"{cpu / gpu:.2g}×"]
    equal = np.mean(found["cuda"].labels == found["cpu"].labels)
    return [work, found["cuda"].iterations, *times, f"{equal:.4%}", auto]


def race_kmeans() -> None:
    cpu = f"CPU ({thread_count()} threads), s"
    header = ["`kmeans`", "Iterations", "GPU, s", cpu, "Speed-up", "Labels equal", "`auto`"]
    cases = [*TABLES, (*LARGE, 1024), (*LARGE, 256)]
    harness.print_table(header, (kmeans_row(*case) for case in cases))


def job_row(database: str, rows: int, device: str) -> list[object]:
    """The service's job with its defaults, on a stored dataset, until the client has the result."""
    request = {"dataset": f"rows-{rows}", "k": LARGE[2]}
    with asktell.local(database, device=device) as client:
        started = time.perf_counter()
        job = client._transport.call("POST", "/v1/clusterings", request)
        found = client._wait(job["name"], lambda *_: None)
        seconds = time.perf_counter() - started
    return [f"{rows:,}", device, found.result["device"], f"{seconds:.2f}", f"{found.inertia:,.0f}"]


def race_job() -> None:
    x, (rows, width, k) = blobs(*LARGE), LARGE
    header = [f"Job on {width} columns, k={k}: rows", "`--device`", "Ran on", "Time, s", "Inertia"]
    with tempfile.TemporaryDirectory() as folder:
        database = f"{folder}/asktell.db"
        for device in ("cpu", "cuda"):  # to compile and load the kernels
            with asktell.local(database, device=device) as client:
                client.cluster(x[:200_000], k)  # enough to be clustered in float32
        with asktell.local(database) as client:
            client._upload(x[: rows // 10], {"name": f"rows-{rows // 10}"})
            started = time.perf_counter()
            client._upload(x, {"name": f"rows-{rows}"})
            print(f"Storing {rows:,} rows took {time.perf_counter() - started:.0f} s.\n")
        cases = [(rows // 10, "auto"), (rows, "auto"), (rows, "cpu")]
        harness.print_table(header, (job_row(database, *case) for case in cases))


if __name__ == "__main__":
    parts = {"kernels": race_kernels, "kmeans": race_kmeans, "job": race_job}
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; {harness.machine()}\n")
    for part in sys.argv[1:] or parts:
        parts[part]()

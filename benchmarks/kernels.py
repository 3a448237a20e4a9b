"""The CPU kernels beside PyTorch and NumPy, on one thread. Every result is checked first.

python -m benchmarks.kernels [WORD]    only the cases whose name has WORD in it
"""

import math
import os
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import interpolate

import asktell_kernels as kernels
from asktell_kernels._threads import use_threads
from benchmarks.harness import machine, print_table, race

ROUNDS = 9
LINEAR_MODES = {1: "linear", 2: "bilinear", 3: "trilinear"}
# The batch, and the small and the large size. Ratios are not whole, as in most real uses.
RESIZES = [
    ((16, 16), (6000,), (16384,)),
    ((4, 3), (270, 480), (640, 1138)),
    ((2, 2), (40, 48, 56), (96, 112, 128)),
]
rng = np.random.default_rng(0)


class Case(NamedTuple):
    name: str
    ours: Callable[[], np.ndarray]
    theirs: Callable[[], torch.Tensor]
    exact: Callable[[], torch.Tensor]  # PyTorch in float64
    traffic: int  # the bytes that any implementation must read and write


def noise(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def label(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def softmax_case(shape: tuple[int, int]) -> Case:
    x = 3 * noise(*shape)
    tensor = torch.from_numpy(x)
    return Case(
        f"softmax {label(shape)}",
        lambda: kernels.softmax(x),
        lambda: tensor.softmax(-1),
        lambda: tensor.double().softmax(-1),
        2 * x.nbytes,
    )


def resample_cases(
    direction: str, batch: tuple[int, int], before: tuple[int, ...], after: tuple[int, ...]
) -> Iterator[Case]:
    x, grad = noise(*batch, *before), noise(*batch, *after)
    tensor, grad_tensor, mode = (
        torch.from_numpy(x),
        torch.from_numpy(grad),
        LINEAR_MODES[len(after)],
    )
    # The operator that autograd calls, without autograd's own cost.
    backward = getattr(torch.ops.aten, f"upsample_{mode}{len(after)}d_backward")
    name = f"{len(after)}-D {direction}, {math.prod(batch)} of {label(before)} → {label(after)}"
    yield Case(
        f"resample {name}",
        lambda: kernels.resample(x, after),
        lambda: interpolate(tensor, after, mode=mode),
        lambda: interpolate(tensor.double(), after, mode=mode),
        x.nbytes + grad.nbytes,
    )
    yield Case(
        f"backward {name}",
        lambda: kernels.resample_backward(grad, before),
        lambda: backward(grad_tensor, after, x.shape, False),
        lambda: backward(grad_tensor.double(), after, x.shape, False),
        x.nbytes + grad.nbytes,
    )


def row_cases(count: int, width: int, table_rows: int) -> Iterator[Case]:
    table, rows, ids = (
        noise(table_rows, width),
        noise(count, width),
        rng.integers(table_rows, size=count),
    )
    tensor, row_tensor, id_tensor = (
        torch.from_numpy(table),
        torch.from_numpy(rows),
        torch.from_numpy(ids),
    )
    name = f"{count} rows of {width}, table of {table_rows}"

    def add() -> np.ndarray:
        kernels.add_to_rows(table, ids, rows)
        return table

    yield Case(
        f"select {name}",
        lambda: kernels.select_rows(table, ids),
        lambda: tensor.index_select(0, id_tensor),
        lambda: tensor.double()[id_tensor],
        2 * rows.nbytes,
    )
    yield Case(
        f"add {name}",
        add,
        lambda: tensor.index_add_(0, id_tensor, row_tensor),
        lambda: tensor.double().index_add(0, id_tensor, row_tensor.double()),
        3 * rows.nbytes,
    )


def cases() -> Iterator[Case]:
    yield from map(softmax_case, [(400_000, 10), (4096, 1000), (1, 4_000_000)])
    for batch, small, large in RESIZES:
        yield from resample_cases("up", batch, small, large)
        yield from resample_cases("down", batch, large, small)
    yield from row_cases(200_000, 64, 100_000)


def measure(case: Case) -> dict[str, float]:
    """Seconds for our kernel, for PyTorch, and for a copy that moves as many bytes."""
    expected = case.exact().numpy()
    near_zero = 0 if case.name.startswith("softmax") else 2e-5  # softmax has no cancellation
    np.testing.assert_allclose(case.ours(), expected, 2e-5, near_zero, err_msg=case.name)
    source, target = np.ones((2, case.traffic // 2), np.uint8)
    return race(
        {"ours": case.ours, "torch": case.theirs, "copy": lambda: np.copyto(target, source)}, ROUNDS
    )


def main(word: str = "") -> None:
    ratios = []

    def row(case: Case) -> list[str]:
        ours, theirs, copy = (seconds * 1e3 for seconds in measure(case).values())
        ratios.append(theirs / ours)
        return [
            case.name,
            f"{ours:.1f}",
            f"{theirs:.1f}",
            f"{theirs / ours:.2f}×",
            f"{copy / ours:.0%}",
        ]

    print(machine(), end="\n\n")
    header = ["Case", "asktell, ms", "PyTorch, ms", "Speed-up", "Share of copy speed"]
    print_table(header, (row(case) for case in cases() if word in case.name))
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}×, lowest {min(ratios):.2f}×.\n")
    n = 1_000_000
    normals = race({"ours": lambda: kernels.random_normal(n, 1), "numpy": lambda: noise(n)}, 30)
    ours, theirs = (seconds / n * 1e9 for seconds in normals.values())
    header = ["Case", "asktell, ns each", "NumPy, ns each", "Speed-up"]
    print_table(
        header, [[f"{n} float32 normals", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×"]]
    )


if __name__ == "__main__":
    # NumPy asks Linux for huge pages. PyTorch must too, or its page faults would be our speed-up.
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    torch.set_num_threads(1)
    with use_threads(1):
        main(*sys.argv[1:])

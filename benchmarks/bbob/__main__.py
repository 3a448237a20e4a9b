"""Print the share of BBOB's targets that each solver reaches, and draw docs/bbob.png.

python -m benchmarks.bbob [--cache FOLDER]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.bbob import peers
from benchmarks.bbob.runs import FUNCTIONS, Run, Solver, cached_hits, shares
from benchmarks.bbob.solvers import session
from benchmarks.harness import print_table

ROOT = Path(__file__).parents[2]
INSTANCES = {10: 5, 5: 5, 20: 1}  # by dimension; lq-CMA takes minutes for one in 20-D
BUDGETS = {10: (30, 100, 300, 1000), 5: (30, 100), 20: (30, 100)}  # evaluations a dimension

# By the name of its folder in the cache: a label, the solver, and how its curve is drawn.
SOLVERS: dict[str, tuple[str, Solver, str]] = {
    "auto": ("asktell", session("auto"), "C4-"),
    "cma": ("asktell cma", session("cma"), "C0-"),
    "lq_cma": ("pycma, lq-CMA", peers.lq_cma, "C1--"),
    "ipop_cma": ("pycma with restarts", peers.ipop_cma, "C3--"),
    "pso": ("asktell pso", session("pso"), "C2-"),
    "pyswarms": ("pyswarms", peers.pyswarms, "C7--"),
}

Hits = dict[str, list[list[int]]]  # by solver, for each run


def measure(dimension: int, cache: Path) -> Hits:
    budget = BUDGETS[dimension][-1] * dimension
    runs = [
        Run(f, i + 1, dimension, budget) for i in range(INSTANCES[dimension]) for f in FUNCTIONS
    ]
    return {
        name: [cached_hits(solver, run, cache / name) for run in runs]
        for name, (_, solver, _) in SOLVERS.items()
    }


def report(dimension: int, hits: Hits) -> None:
    budgets, rows = BUDGETS[dimension], []
    for name, (label, _, _) in SOLVERS.items():
        reached = shares(hits[name], dimension * np.array(budgets))
        rows.append([label, *(f"{share:.3f}" for share in (*reached, reached.mean()))])
    print_table([f"{dimension}-D", *(f"{budget:,} × D" for budget in budgets), "Mean"], rows)


def draw(by_dimension: dict[int, Hits], path: Path) -> None:
    figure, panels = plt.subplots(
        1, len(by_dimension), figsize=(11, 3.8), sharey=True, layout="constrained"
    )
    for panel, (dimension, hits) in zip(panels, sorted(by_dimension.items()), strict=True):
        budgets = np.geomspace(1, BUDGETS[dimension][-1], 200)
        for name, (label, _, style) in SOLVERS.items():
            panel.semilogx(budgets, shares(hits[name], dimension * budgets), style, label=label)
        panel.set(title=f"{dimension}-D", xlabel="Evaluations a dimension", xlim=budgets[[0, -1]])
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.grid(alpha=0.3)
    panels[0].set(ylabel="Share of targets reached", ylim=(0, None))
    panels[0].legend(loc="upper left")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cache",
        type=Path,
        default=ROOT / "build" / "bbob",
        help="finished runs, in a folder for each solver: delete one to measure it again",
    )
    cache, by_dimension = parser.parse_args().cache, {}
    for dimension in BUDGETS:
        by_dimension[dimension] = measure(dimension, cache)
        report(dimension, by_dimension[dimension])
    draw(by_dimension, ROOT / "docs" / "bbob.png")


if __name__ == "__main__":
    main()

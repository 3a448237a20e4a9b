"""Our hypervolume with no option set, as a share of the better peer's."""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fronts import problems
from benchmarks.fronts.runs import hypervolume, of_peer, ours
from benchmarks.harness import print_table

SETS = {"held-out": problems.HELD_OUT, "tuning": problems.TUNING, "five": problems.FIVE_OBJECTIVES}
PEERS = {60: ("Optuna GP", "Optuna TPE"), 2000: ("NSGA-II", "SMS-EMOA")}


def peers(given: argparse.Namespace, trials: int) -> list[str]:
    return [peer for peer in PEERS[trials] if given.gp_seeds or peer != "Optuna GP"]


def rows(given: argparse.Namespace, trials: int, folder: Path) -> Iterator[list[str]]:
    def mean(name: str, runs: Iterator) -> float:
        return statistics.mean(hypervolume(name, run, folder) for run in runs)

    shares = []
    for name, problem in SETS[given.set].items():
        own = mean(name, (ours(problem, trials, s, given.workers) for s in range(given.seeds)))
        theirs = []
        for peer in peers(given, trials):
            seeds = range(given.gp_seeds if peer == "Optuna GP" else given.peer_seeds)
            theirs.append(mean(name, (of_peer(peer, name, trials, s, folder) for s in seeds)))
        shares += [own / max(theirs)] if any(theirs) else []
        share = f"{shares[-1]:.3f}" if any(theirs) else "-"
        yield [name, *(f"{each:.3f}" for each in (own, *theirs)), share]
    blanks = [""] * (1 + len(theirs))
    yield ["Mean (least)", *blanks, f"{statistics.mean(shares):.3f} ({min(shares):.3f})"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="held-out")
    parser.add_argument("--trials", type=int, choices=PEERS, nargs="+", default=list(PEERS))
    parser.add_argument("--workers", type=int, default=1, help="Ours. Optuna always has one.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--gp-seeds", type=int, default=1, help="A run takes 10 to 90 s.")
    parser.add_argument("--keep", type=Path, help="A folder for the peers' results.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for trials in given.trials:
            header = [f"{trials} trials", "asktell", *peers(given, trials), "Share"]
            print_table(header, rows(given, trials, folder))


if __name__ == "__main__":
    main()

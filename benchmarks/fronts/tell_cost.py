"""The processor time of a tell as a session grows, where every trial stays on the front."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import asktell
from benchmarks.harness import print_table

SIZES, TIMED, BATCH = (2_000, 20_000), 160, 500


def shares(trial: asktell.Trial) -> dict[str, float]:
    """They add up to 1, so no trial beats another."""
    return {name: x / sum(trial.params.values()) for name, x in trial.params.items()}


def costs(client: asktell.Client, objectives: int) -> list[float]:
    """The mean of a tell that also asks, through the SDK and SQLite, at each of `SIZES`."""
    names = [f"f{i}" for i in range(objectives)]
    space = dict.fromkeys(names, asktell.Float(1, 100))
    aims = dict.fromkeys(names, "minimize")
    session, told, found = client.session(f"m{objectives}", space, objectives=aims, seed=0), 0, []
    for size in SIZES:
        while told < size:
            trials = session.ask_batch(min(BATCH, size - told))
            session.tell_batch((trial, shares(trial)) for trial in trials)
            told += len(trials)
        trial, times = session.ask(), []
        for _ in range(TIMED):
            started = time.process_time()
            trial = session.tell(trial, shares(trial), ask=True)
            times.append(time.process_time() - started)
        session.tell(trial, skip=True)
        found.append(statistics.mean(times))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objectives", type=int, nargs="+", default=[2, 3, 5])
    counts = parser.parse_args().objectives
    with tempfile.TemporaryDirectory() as folder, asktell.local(Path(folder, "t.db")) as client:
        measured = ((count, *costs(client, count)) for count in counts)
        print_table(
            ["Objectives", *(f"After {size:,} trials, ms" for size in SIZES), "Ratio"],
            ([m, f"{1e3 * a:.2f}", f"{1e3 * b:.2f}", f"{b / a:.2f}"] for m, a, b in measured),
        )


if __name__ == "__main__":
    main()

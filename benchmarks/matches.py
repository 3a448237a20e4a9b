"""Tuning simulated engines from their games: the Elo still missing, beside SPSA's."""

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from benchmarks.verdicts import held_out, summary
from testbed.engines import FIRST_SEED, HELD_OUT, HIGH, LOW, Engine, play
from testbed.matches import tune

GAP = 60
FAMILIES = [shape for shape in HELD_OUT if shape != "choices"]  # SPSA takes only numbers
# The last perturbation, as a share of the range, and the last rate. The usual pair comes first.
# The others did best on the families that asktell was tuned on.
SETTINGS = np.array(
    [(0.05, 0.002), (0.1, 0.001), (0.1, 0.002), (0.15, 0.001), (0.2, 0.001), (0.2, 0.002)]
)


def spsa(engine: Engine, games: int, workers: int, seed: int) -> np.ndarray:
    """The true gain under each setting, with fishtest's schedules and its rounding at random.

    Each worker plays one pair of games from the same centre.
    """
    rng, pairs, count = np.random.default_rng(seed), games // 2, len(SETTINGS)
    last_reach, last_rate = SETTINGS[:, :1] * (HIGH - LOW), SETTINGS[:, 1:]
    steps = np.array([spec.get("step", 0) for spec in engine.space.values()])
    centre = np.tile(engine.start, (count, 1))
    for k in range(1, pairs + 1, workers):
        reach = last_reach * (pairs / k) ** 0.101
        gain = last_rate * last_reach**2 * (1.1 * pairs / (0.1 * pairs + k)) ** 0.602
        flips = rng.choice([-1.0, 1.0], (workers, *centre.shape))
        sides = centre + np.array([flips, -flips]) * reach
        sides = (sides + steps * rng.uniform(-0.5, 0.5, flips.shape)).clip(LOW, HIGH)
        plus, minus = engine.elo(sides.reshape(2 * workers * count, -1)).reshape(2, -1)
        margins = (play(plus - minus, 2, rng) @ [1, 0, -1]).reshape(workers, count, 1)
        centre = (centre + gain / reach * (margins * flips).sum(axis=0)).clip(LOW, HIGH)
    return engine.elo(centre)


def beside_spsa(size: int, games: int, workers: int, seeds: int, by_family: bool) -> Iterator[list]:
    """SPSA's best setting is picked afterwards, for each family."""
    missing, runs, case = [], [], [size, f"{games:,}", workers]
    for number, shape in enumerate(FAMILIES):
        engines = {100 * number + i: Engine(shape, FIRST_SEED + i, size, GAP) for i in range(seeds)}
        runs += [tune(e, "self", games, seed=seed, workers=workers) for seed, e in engines.items()]
        theirs = np.array([e.gap - spsa(e, games, workers, seed) for seed, e in engines.items()])
        ours = [e.gap - run.gain for e, run in zip(engines.values(), runs[-seeds:], strict=True)]
        missing.append([np.mean(ours), theirs[:, 0].mean(), theirs.mean(axis=0).min()])
        if by_family:
            yield [
                shape,
                *case,
                *(f"{each:.1f}" for each in missing[-1]),
                summary(runs[-seeds:])[-1],
            ]
    yield ["all five", *case, *(f"{each:.1f}" for each in np.mean(missing, 0)), summary(runs)[-1]]


def claims(kind: str, size: int, gap: int, games: int, each: int, seeds: int) -> list[object]:
    engines = held_out(size, gap, seeds)
    runs = [tune(e, kind, games, seed=i, each=each, workers=32) for i, e in enumerate(engines)]
    return [f"`{kind}`", size, gap, f"{games // each:,} × {each}", *summary(runs)]


def sequential(margin: float, seeds: int) -> list[object]:
    """The target lies `margin` Elo under the best that there is."""
    engines = held_out(10, GAP, seeds)
    runs = [
        (
            tune(e, "self", 20_000, seed=i, each=20, workers=32, target=e.gap - margin),
            e.gap - margin,
        )
        for i, e in enumerate(engines)
    ]
    ended = [(r, t) for r, t in runs if r.driver.search.reruns.has_reached(r.driver.state, t)]
    games = f"{np.median([run.games for run, _ in ended]):,.0f}" if ended else "-"
    wrong = sum(run.gain < target for run, target in ended)
    return [f"{GAP - margin:g}", f"{len(ended)}/{len(runs)}", wrong, games]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=6, help="of each family")
    seeds = parser.parse_args().runs
    cases = [(10, 20_000, 8, seeds, True), (10, 2_000, 8, 2 * seeds, False)]
    cases += [(10, 20_000, 64, seeds, False), (50, 20_000, 64, seeds, False)]
    header = ["Family", "Parameters", "Games", "Workers", "asktell", "SPSA, usual", "SPSA, best"]
    print_table([*header, "Covered"], (row for case in cases for row in beside_spsa(*case)))

    rows = [("self", 10, 0, 4_000, 20, 3 * seeds), ("fixed", 10, 0, 4_000, 20, 3 * seeds)]
    rows += [("self", 10, 3, 4_000, 20, 3 * seeds), ("fixed", 10, 3, 4_000, 20, 3 * seeds)]
    rows += [("self", 10, GAP, 20_000, 20, 3 * seeds), ("fixed", 10, GAP, 20_000, 20, 3 * seeds)]
    rows += [("self", 10, GAP, 20_000, 200, 3 * seeds), ("self", 100, 150, 100_000, 100, seeds)]
    header = ["`matches`", "Parameters", "Elo short", "Trials × games", "Median gain", "Worst"]
    print_table([*header, "`better`", "`start_kept`", "Covered"], (claims(*row) for row in rows))

    header = ["`target`", "Ended by it", "Wrongly", "Median games"]
    print_table(header, (sequential(margin, 2 * seeds) for margin in (40, 0)))


if __name__ == "__main__":
    main()

"""Each mechanism of the searches, on and off. Less is better. `testbed/mechanisms.py` has them.

python -m benchmarks.mechanisms [SEEDS [PART_OF_A_NAME ...]]
"""

import sys

from benchmarks.harness import print_table
from testbed.mechanisms import MECHANISMS


def main(seeds: str = "12", *names: str) -> None:
    chosen = (each for each in MECHANISMS if any(name in each.name for name in names or [""]))
    rows = (
        [each.name, each.problem, *(f"{each.figure(int(seeds), on):.3g}" for on in (True, False))]
        for each in chosen
    )
    print_table(["Mechanism", "Problem", "On", "Off"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

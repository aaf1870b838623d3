"""Verdicts against the truth, over simulated shifts: python -m benchmarks.shift [UNITS] [SEED]"""

import itertools
import sys
from collections import Counter

from tests.support import noisy_recognizer
from tests.support.shift import PROCEDURES, SCAN_TROUBLES, TROUBLES, tally, work_shift

SHIFTS = 10  # on each line, each with its own taught runs
LINES = list(itertools.product(PROCEDURES, (False, True)))


def share(counts):
    return f"{counts['good, passed'] / counts['good']:.1%} of {counts['good']:,}" if counts["good"] else "-"


def troubled_shifts(count, seed):
    total, by_trouble = (
        Counter(),
        {key: Counter() for key in itertools.product((None, *TROUBLES), (False, True))},
    )
    for number, ((procedure, scans), _) in enumerate(itertools.product(LINES, range(SHIFTS))):
        units = work_shift(procedure, -(-count // (len(LINES) * SHIFTS)), 1000 * seed + number, scans=scans)
        total += tally(units)
        for trouble in TROUBLES:
            by_trouble[trouble, scans] += tally([unit for unit in units if unit.trouble == trouble])
        by_trouble[None, scans] += tally([unit for unit in units if not unit.troubles and not unit.trouble])
        for unit in (unit for unit in units if unit.false_pass):
            print(f"  false pass: {procedure}, fault {unit.fault}, {[name for _, name in unit.troubles]}")
    for key in tally(units):
        print(f"{key}: {total[key]:,}")
    print("\nGood units that pass, by their own trouble: without a scanner; with one")
    for trouble in (None, *TROUBLES):
        without = "-" if trouble in SCAN_TROUBLES else share(by_trouble[trouble, False])
        print(f"  {trouble or 'none'}: {without}; {share(by_trouble[trouble, True])}")


def noisy_units(count, seed):
    print(f"\n30 steps, 3% of them faint and 3% followed by a brief false sighting; {count:,} units each")
    for name, skip in (("good", False), ("one step skipped", True)):
        print(f"  {name}: {dict(Counter(noisy_recognizer.results(count, seed, skip=skip)))}")


if __name__ == "__main__":
    count, seed = map(int, [*sys.argv[1:], *("100000", "1")[len(sys.argv) - 1 :]])
    troubled_shifts(count, seed)
    noisy_units(max(1, count // 100), seed)

"""Measures how classification accuracy generalizes across time, speed, load, bearing and machine.

The arguments are the names of the tasks to run. LEHR_BENCH_TIMES is the time budget in seconds of
an `auto` or `linear` study and of a neural network study, by default 120,600.
"""

import os
import statistics
import sys
from itertools import permutations

from tools.bench.common import Json, print_table
from tools.bench.recordings import make_split_override, run_example

SPEEDS = [800, 1000, 1200, 1400]
FAULT_SIZES = [7, 14, 21]

UESTC_SPLITS = [
    make_split_override(
        "rpm", train, validation, [rpm for rpm in SPEEDS if rpm not in (train, validation)]
    )
    for train, validation in [(800, 1000), (1000, 1200), (1200, 1000), (1400, 1200)]
]
LOAD_SPLITS = [make_split_override("load", *loads) for loads in permutations([0, 2, 3])]
HIT_SPLITS = [make_split_override("rpm", *speeds) for speeds in permutations([600, 900, 1200])]
BEARING_SPLITS = [make_split_override("size", *sizes) for sizes in permutations(FAULT_SIZES)]
BEARING_FOLD_SPLITS: list[Json] = [
    {"trainer.data.split": {"by": "size", "folds": sorted({*FAULT_SIZES} - {size}), "test": size}}
    for size in FAULT_SIZES
]
RIG_SPLITS = [
    make_split_override("rig", train, None, test) for train, test in permutations(["cwru", "hit"])
]
RIG_FOLD_SPLITS: list[Json] = [
    {"trainer.data.split": {"by": "size", "folds": folds, "test": test}}
    for folds, test in permutations([FAULT_SIZES, [2, 5, 8]])
]

#: For each task: the example study, the model, the splits and the target accuracy in %.
TASKS: dict[str, tuple[str, str, list[Json], float]] = {
    "twelve": ("twelve_classes", "auto", [{}], 99.7),
    "twelve-wpt_cnn": ("twelve_classes", "wpt_cnn", [{}], 99),
    "uestc": ("uestc_speeds", "auto", UESTC_SPLITS, 99.5),
    "uestc-capsule": ("uestc_speeds", "capsule", UESTC_SPLITS, 95),
    "loads": ("cwru_loads", "auto", LOAD_SPLITS, 99.5),
    "hit": ("hit_speeds", "auto", HIT_SPLITS, 98),
    "bearings": ("cwru_bearings", "auto", BEARING_SPLITS, 88),
    "bearings-folds": ("cwru_bearings", "auto", BEARING_FOLD_SPLITS, 88),
    "rigs": ("other_rig", "linear", RIG_SPLITS, 90),
    "rigs-folds": ("other_rig", "linear", RIG_FOLD_SPLITS, 90),
}


def measure_accuracy(task: str) -> list[str]:
    """Runs one study per split and returns the table row of `task`."""
    example, model, splits, target = TASKS[task]
    is_network = model not in ("auto", "linear")
    seconds = int(os.environ.get("LEHR_BENCH_TIMES", "120,600").split(",")[is_network])
    best_records = []
    for split in splits:
        best, trials = run_example(
            f"diagnosis/{example}", {"trainer.model": model, "budget.time": seconds} | split
        )
        best_records.append(best)
        scores = f"validation {best['value']:.4f}, test {best['test']['accuracy']:.4f}"
        print(
            f"  {best['split'][:70]}: {len(trials)} trials, {scores}, {best['params']}",
            file=sys.stderr,
        )
    test = [100 * best["test"]["accuracy"] for best in best_records]
    baseline = [100 * best["diagnosis"]["baseline"]["test"]["accuracy"] for best in best_records]
    validation = [100 * best["value"] for best in best_records]
    values = (
        statistics.mean(validation),
        statistics.mean(test),
        min(test),
        statistics.mean(baseline),
    )
    cells = (f"{value:.1f}" for value in values)
    return [task, f"{len(splits)} x {seconds} s", *cells, f"{target:g}"]


if __name__ == "__main__":
    header = ["task", "studies", "validation", "test", "worst test", "baseline test", "target"]
    rows = map(measure_accuracy, sys.argv[1:] or TASKS)
    print_table("Mean accuracy in %, with two workers", header, rows)

"""Measures novelty detection: how often `lehr predict` flags known and unknown input."""

import json
import statistics
import sys

import numpy as np

from tools.bench.common import TEMP_DIRECTORY, Json, print_table, read_cli_json, run_cli
from tools.bench.recordings import get_data_directory, read_table

#: For each task: the recordings table, the sample rate, the split column, and the values of that
#: column for training, validation and test.
TASKS = {
    "CWRU, by load": ("cwru/ten_classes.csv", 12000, "load", ["0", "2", "3"]),
    "UESTC, by speed": ("uestc/recordings.csv", 20000, "rpm", ["800", "1000", "1200"]),
    "HIT, by speed": ("hit/recordings.csv", 25600, "rpm", ["600", "900", "1200"]),
}


def measure_novelty_rate(study_directory: str, row: Json) -> float:
    """Returns the fraction of the windows of the recording `row` that are flagged `unfamiliar`."""
    options = ["--sample-rate", row["sample_rate"]]
    options += ["--channels", row["channels"]] if row.get("channels") else []
    windows = read_cli_json("predict", study_directory, row["file"], *options, "--windows")
    return float(statistics.mean(window["unfamiliar"] for window in windows))


def measure_task(name: str) -> list[str]:
    """Holds out each class in turn and evaluates on the recordings of the test set."""
    table, sample_rate, column, (train, validation, test) = TASKS[name]
    test_rows = [row for row in read_table(table) if row[column] == test]
    other_tables = [task[0] for task in TASKS.values() if task[0] != table]
    other_rig_rows = [row for other_table in other_tables for row in read_table(other_table)[::6]]
    noise_path, study_file = TEMP_DIRECTORY / "noise.npy", TEMP_DIRECTORY / "study.yaml"
    np.save(noise_path, np.random.default_rng(1).normal(size=200_000))
    noise_rows = [{"file": noise_path, "sample_rate": sample_rate}]
    rates: list[list[float]] = []
    for held_out_row in test_rows:
        known_rows = [row for row in test_rows if row is not held_out_row]
        data = {
            "recordings": str(get_data_directory() / table),
            "sample_rate": sample_rate,
            "window": 4096,
            "hop": 4096,
            "split": {"by": column, "train": train, "validation": validation, "test": test},
            "where": {"label": [row["label"] for row in known_rows]},
        }
        study_file.write_text(
            json.dumps({"space": {}, "trainer": {"model": "linear", "data": data}})
        )
        study_directory = str(TEMP_DIRECTORY / f"{name} {held_out_row['label']}")
        run_cli("run", study_file, "--out", study_directory)
        rates.append(
            [
                statistics.mean(measure_novelty_rate(study_directory, row) for row in group)
                for group in (known_rows, [held_out_row], other_rig_rows, noise_rows)
            ]
        )
    return [name, *(f"{100 * statistics.mean(group):.1f}" for group in zip(*rates, strict=True))]


if __name__ == "__main__":
    header = ["training data", "known classes", "held-out class", "other rigs", "white noise"]
    rows = map(measure_task, sys.argv[1:] or TASKS)
    print_table("Windows flagged as unfamiliar, in %", header, rows)

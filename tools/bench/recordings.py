"""Runs the example studies on the public recordings in $LEHR_TEST_DATA and caches the results."""

import csv
import json
import os
import re
import sys
from functools import cache
from pathlib import Path

from tools.bench.common import BIN_DIRECTORY, Json, read_cli_json, run_cli

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "studies/examples"
OUTPUT_DIRECTORY = Path(os.environ.get("LEHR_BENCH_OUT", BIN_DIRECTORY.parent / "bench"))

#: Each rig has only one healthy bearing, so each of its loads (CWRU) or speeds (HIT) is assigned
#: to one fault size.
HEALTHY_SIZE_BY_CONDITION = {"0": 7, "2": 14, "3": 21, "600": 2, "900": 5, "1200": 8}


def get_data_directory() -> Path:
    directory = Path(os.environ.get("LEHR_TEST_DATA", "")).absolute()
    if not all((directory / name).is_dir() for name in ("cwru", "uestc", "hit")):
        sys.exit(
            f"LEHR_TEST_DATA is '{os.environ.get('LEHR_TEST_DATA', '')}', expected a directory "
            "that contains cwru/, uestc/ and hit/; see docs/recordings.md"
        )
    return directory


def read_table(relative_path: str) -> list[Json]:
    """Returns the rows of a recordings table, with `file` as an absolute path."""
    table = get_data_directory() / relative_path
    with table.open() as file:
        return [row | {"file": table.parent / row["file"]} for row in csv.DictReader(file)]


@cache
def write_rigs_table() -> Path:
    """Merges CWRU's 10 classes and HIT's 7 into a table with `state`, `rig` and `size` columns."""
    rows = []
    for rig, table_name in ("cwru", "ten_classes.csv"), ("hit", "recordings.csv"):
        for row in read_table(f"{rig}/{table_name}"):
            digits = re.sub(r"\D", "", row["label"])
            fault_size = (
                int(digits)
                if digits
                else HEALTHY_SIZE_BY_CONDITION.get(row.get("load") or row["rpm"])
            )
            if fault_size:
                state = row["label"].split("_")[0]
                rows.append({"channels": "", "state": state, "rig": rig, "size": fault_size} | row)
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    table = OUTPUT_DIRECTORY / "rigs.csv"
    with table.open("w") as file:
        columns = ["file", "channels", "state", "sample_rate", "rpm", "rig", "size"]
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return table


def run_example(name: str, overrides: Json) -> tuple[Json, list[Json]]:
    """Returns the best record and all trials. An existing study is resumed, not repeated."""
    study_file = EXAMPLES_DIRECTORY / f"{name}.yaml"
    table_name = re.findall(r"recordings: \.\./data/(\S+)", study_file.read_text())[0]
    table = write_rigs_table() if table_name == "rigs.csv" else get_data_directory() / table_name
    variant = re.sub(r"\W+", "-", json.dumps(list(overrides.values()))).strip("-") or "default"
    study_directory = OUTPUT_DIRECTORY / name / variant
    settings = {"workers": 2, "trainer.data.recordings": str(table)} | overrides
    options = (f"--set={key}={json.dumps(value)}" for key, value in settings.items())
    run_cli("run", study_file, "--out", study_directory, *options)
    return read_cli_json("best", study_directory), read_cli_json("trials", study_directory)


def make_split_override(column: str, train: object, validation: object, test: object) -> Json:
    return {
        "trainer.data.split": {"by": column, "train": train, "validation": validation, "test": test}
    }

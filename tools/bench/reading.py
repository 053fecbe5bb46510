"""Times the read-only commands against Optuna's CLI, and the report page, on 100,000 trials."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import optuna
from playwright.sync_api import sync_playwright

from tools.bench.common import (
    BIN_DIRECTORY,
    TEMP_DIRECTORY,
    measure_median_ms,
    print_table,
    run_cli,
)

TRIAL_COUNT = 100_000
PARAMETER_NAMES = [f"x{i}" for i in range(8)]
STUDY_DIRECTORY = TEMP_DIRECTORY / "large"
OPTUNA_DATABASE = TEMP_DIRECTORY / "optuna.db"
WORKER_SCRIPT = """
import json, sys
for line in sys.stdin:
    value = sum((x - 1) ** 2 for x in json.loads(line)["params"].values())
    print("lehr:", json.dumps({"done": True, "metrics": {"loss": value, "size": len(line)}}))
"""


def create_studies() -> None:
    """Runs the lehr study and copies its trials by SQL, which saves Optuna an hour."""
    study = {
        "optimizer": "random",
        "budget": {"trials": TRIAL_COUNT},
        "objective": {"metric": "loss", "goal": "minimize"},
        "space": {name: {"type": "float", "low": -5, "high": 5} for name in PARAMETER_NAMES},
        "worker": [sys.executable, "-c", WORKER_SCRIPT],
    }
    (TEMP_DIRECTORY / "large.yaml").write_text(json.dumps(study))
    run_cli("run", TEMP_DIRECTORY / "large.yaml", "--out", STUDY_DIRECTORY)
    optuna.create_study(study_name="large", storage=f"sqlite:///{OPTUNA_DATABASE}")
    distribution_json = optuna.distributions.distribution_to_json(
        optuna.distributions.FloatDistribution(-5, 5)
    )
    with closing(sqlite3.connect(OPTUNA_DATABASE)) as database, database:
        database.execute("ATTACH ? AS lehr", [str(STUDY_DIRECTORY / "study.db")])
        database.execute(
            "INSERT INTO main.trials SELECT number + 1, number, 1, 'COMPLETE', datetime(),"
            " datetime() FROM lehr.trials"
        )
        database.execute(
            "INSERT INTO trial_values (trial_id, objective, value, value_type)"
            " SELECT number + 1, 0, value, 'FINITE' FROM lehr.trials"
        )
        database.execute(
            "INSERT INTO trial_params (trial_id, param_name, param_value, distribution_json)"
            " SELECT number + 1, key, atom, ? FROM lehr.trials, json_each(params)",
            [distribution_json],
        )


def measure_command_seconds(*command: object) -> float:
    run = partial(subprocess.run, [*map(str, command)], capture_output=True, check=True)
    return measure_median_ms(run, 1) / 1000


def measure_commands() -> None:
    storage_options = ["--storage", f"sqlite:///{OPTUNA_DATABASE}"]
    study_options = [*storage_options, "--study-name", "large"]
    # Each lehr command with its closest Optuna equivalent, if there is one.
    command_pairs = [
        (["status"], ["studies", *storage_options]),
        (["best"], ["best-trial", *study_options]),
        (["trials", "--where", "x0 > 0 AND x1 < 2", "--top", "10"], ["trials", *study_options]),
        (["trials", "--where", "size > 0", "--sort", "x3", "--top", "10"], []),
        (["trials", "--format", "csv"], []),
        (["show", "5000"], []),
        (["compare"], []),
        (["report"], []),
    ]
    lehr_path, optuna_path = BIN_DIRECTORY / "lehr", Path(sys.executable).with_name("optuna")
    rows = []
    for (command, *options), optuna_arguments in command_pairs:
        lehr_seconds = measure_command_seconds(lehr_path, command, STUDY_DIRECTORY, *options)
        optuna_cells = ["", ""]
        if optuna_arguments:
            optuna_seconds = measure_command_seconds(optuna_path, *optuna_arguments)
            speedup = optuna_seconds / lehr_seconds
            optuna_cells = [f"{optuna_arguments[0]}: {optuna_seconds:.2f}", f"{speedup:.0f}"]
        rows.append([" ".join([command, *options]), f"{lehr_seconds:.3f}", *optuna_cells])
    header = ["command", "lehr", "Optuna", "speedup"]
    print_table(f"Seconds per command on {TRIAL_COUNT} trials", header, rows)


def measure_report_page() -> None:
    report_path = STUDY_DIRECTORY / "report.html"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(report_path.as_uri())
        page.get_by_label("Filter").fill("x0 > 4")
        filter_seconds = time.perf_counter() - start
        page.wait_for_function("() => !pendingPlots.size")
        plot_seconds = time.perf_counter() - start
    print(
        f"\nReport ({report_path.stat().st_size / 1e6:.0f} MB): table filtered after "
        f"{filter_seconds:.1f} s, all plots drawn after {plot_seconds:.1f} s"
    )


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    create_studies()
    measure_commands()
    measure_report_page()

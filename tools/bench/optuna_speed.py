"""Measures the overhead of lehr and of Optuna, on an objective that costs almost nothing.

usage: python -m tools.bench.optuna_speed [--trials N] [--timeout SECONDS]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import optuna
import torch  # noqa: F401  # GPSampler would otherwise import it while it is timed.

from lehr.optuna import LehrSampler
from tools.bench.common import TEMP_DIRECTORY, compare_timings, print_table

#: Both packages load cached bytecode, as after pip install.
SCRIPT_ENVIRONMENT = os.environ | {
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(TEMP_DIRECTORY / "bytecode"),
    "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
}
IMPORT_SCRIPT = """import time
start = time.perf_counter()
import {module}
print(time.perf_counter() - start)
"""
#: Prints the time from the call until the first trial has its parameters, and the trials a second.
STUDY_SCRIPT = """import time, {module}
{setup}
def objective(trial):
    value = sum((trial.suggest_float(f"x{{i}}", -5, 5) - i / 4) ** 2 for i in range(8))
    if trial.number == 0:
        trial.set_user_attr("time", time.perf_counter())
    return value
start = time.perf_counter()
{call}
seconds = time.perf_counter() - start
print(study.trials[0].user_attrs["time"] - start, len(study.trials) / seconds)
"""


def compute_sphere(trial: optuna.Trial) -> float:
    return sum((trial.suggest_float(f"x{index}", -5, 5) - index / 4) ** 2 for index in range(8))


def measure_sampler(sampler: Any, trial_count: int, timeout: float) -> tuple[int, float]:
    """Returns the number of trials that ran, and the time in seconds."""
    study = optuna.create_study(sampler=sampler)
    start = time.perf_counter()
    study.optimize(compute_sphere, n_trials=trial_count, timeout=timeout)
    seconds = time.perf_counter() - start
    return len(study.trials), seconds


def print_sampler_table(trial_count: int, timeout: float) -> None:
    samplers: dict[str, Callable[..., Any]] = {
        "LehrSampler": LehrSampler,
        "TPESampler": optuna.samplers.TPESampler,
        "RandomSampler": optuna.samplers.RandomSampler,
    }
    runs: dict[str, list[tuple[int, float]]] = {name: [] for name in samplers}
    for seed in range(3):
        for name, make_sampler in samplers.items():
            runs[name].append(measure_sampler(make_sampler(seed=seed), trial_count, timeout))
    runs["GPSampler"] = [measure_sampler(optuna.samplers.GPSampler(seed=0), trial_count, timeout)]
    rates = {name: statistics.median(n / s for n, s in results) for name, results in runs.items()}
    rows = []
    for name, rate in rates.items():
        # Later trials take longer, so the rate of a truncated run is an upper bound.
        count = min(count for count, _ in runs[name])
        at_most, at_least = ("at most ", "at least ") if count < trial_count else ("", "")
        speedup = f"{at_least}{rates['LehrSampler'] / rate:.3g}"
        rows.append([f"`{name}`", str(count), f"{at_most}{rate:.1f}", speedup])
    print_table(
        f"Samplers in an in-memory Optuna study: 8 floats, {trial_count} trials or {timeout:g} s",
        ["sampler", "trials", "trials/s", "speedup of `LehrSampler`"],
        rows,
    )


def run_script(script: str) -> list[float]:
    """Runs `script` in a new interpreter and directory. Returns the numbers that it prints."""
    directory = tempfile.mkdtemp(dir=TEMP_DIRECTORY)
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, cwd=directory, env=SCRIPT_ENVIRONMENT, text=True)
    return list(map(float, output.split()))


def print_import_table() -> None:
    run_script("import lehr, optuna")
    timing = compare_timings(
        lambda: run_script(IMPORT_SCRIPT.format(module="lehr"))[0],
        lambda: run_script(IMPORT_SCRIPT.format(module="optuna"))[0],
        round_count=9,
    )
    times = [f"{1000 * seconds:.1f}" for seconds in (timing.lehr_time, timing.baseline_time)]
    header = ["`import lehr` (ms)", "`import optuna` (ms)", "speedup"]
    print_table("Import time", header, [[*times, timing.format_speedup()]])


def make_lehr_script(trial_count: int, timeout: float, options: str) -> str:
    arguments = f"goal='minimize', trials={trial_count}, quiet=True, {options}"
    call = f"study = lehr.tune(objective, {arguments})"
    return STUDY_SCRIPT.format(module="lehr", setup="", call=call)


def make_optuna_script(trial_count: int, timeout: float, options: str) -> str:
    return STUDY_SCRIPT.format(
        module="optuna",
        setup="optuna.logging.set_verbosity(optuna.logging.WARNING)",
        call=f"study = optuna.create_study({options})\n"
        f"study.optimize(objective, {trial_count}, {timeout})",
    )


def print_study_table(trial_count: int, timeout: float) -> None:
    rows = []
    for label, make_script, options in [
        ("`lehr.tune`", make_lehr_script, ""),
        ("`lehr.tune(in_process=True)`", make_lehr_script, "in_process=True"),
        ("Optuna, in memory", make_optuna_script, ""),
        ("Optuna, SQLite", make_optuna_script, "storage='sqlite:///study.db'"),
    ]:
        latencies = [run_script(make_script(1, timeout, options))[0] for _ in range(5)]
        rate = run_script(make_script(trial_count, timeout, options))[1]
        rows.append([label, f"{1000 * statistics.median(latencies):.1f}", f"{rate:.1f}"])
    print_table(
        f"Studies in a new process: 8 floats, {trial_count} trials or {timeout:g} s for Optuna",
        ["study", "time to the first trial (ms)", "trials/s"],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--timeout", type=float, default=20, help="for each Optuna study")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print_import_table()
    print_study_table(arguments.trials, arguments.timeout)
    print_sampler_table(arguments.trials, arguments.timeout)


if __name__ == "__main__":
    main()

"""Benchmarks the runner. The arguments are the parts to run:

commands      overhead per trial of a `command` study
python        throughput of the Python API against Optuna
workers       worker utilization with hundreds of workers
reproducible  worker utilization with and without `reproducible`
stopping      latency from SIGINT or SIGTERM to exit
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna

import lehr
from tools.bench.common import (
    BIN_DIRECTORY,
    TEMP_DIRECTORY,
    Json,
    compare_timings,
    get_simulated_table,
    print_table,
    run_study,
)

SPACE = {f"x{i}": lehr.Float(-5, 5) for i in range(8)}
BASE_STUDY: Json = {"objective": {"goal": "minimize"}, "space": SPACE}
# Sleeps for 0.5 to 1.5 times $1 milliseconds, depending on the trial's seed, then prints $2.
SLEEP_SCRIPT = 'sleep $(($1 * (500 + LEHR_SEED % 1000)))e-6; echo "$2"'
EXIT_INTERRUPTED = 130


def measure_command_overhead() -> None:
    """Compares the time per trial with that of the same command in a shell loop."""

    def time_shell_loop(command: list[str], trial_count: int) -> float:
        start = time.perf_counter()
        script = f'for i in $(seq {trial_count}); do "$@" >/dev/null; done'
        subprocess.run(["sh", "-c", script, "sh", *command], check=True)
        return time.perf_counter() - start

    def time_lehr(command: list[str], trial_count: int) -> float:
        return run_study(
            BASE_STUDY | {"command": command, "budget": {"trials": trial_count}}
        ).seconds

    rows = []
    for name, command, trial_count in [
        ("echo", ["/bin/echo", "{x0}"], 1000),
        ("sleep 30 ms", ["sh", "-c", "sleep 0.03; echo $0", "{x0}"], 200),
    ]:
        result = compare_timings(
            partial(time_lehr, command, trial_count),
            partial(time_shell_loop, command, trial_count),
            3,
        )
        times = result.lehr_time, result.baseline_time, result.lehr_time - result.baseline_time
        rows.append([name, *(f"{1000 * seconds / trial_count:.2f}" for seconds in times)])
    print_table("Milliseconds per trial", ["command", "lehr", "shell loop", "overhead"], rows)


def measure_python_throughput() -> None:
    def evaluate_quadratic(trial: lehr.Trial) -> float:
        return float(sum((x - 1) ** 2 for x in trial.params.values()))

    def run_tune(directory: str, trial_count: int) -> None:
        lehr.tune(
            evaluate_quadratic,
            SPACE,
            goal="minimize",
            trials=trial_count,
            folder=directory,
            quiet=True,
        )

    def run_ask_and_tell(directory: str, trial_count: int) -> None:
        with lehr.Tuner(SPACE, directory, goal="minimize", trials=trial_count) as tuner:
            for trial in tuner:
                tuner.tell(trial, evaluate_quadratic(trial))

    def run_optuna(directory: str, trial_count: int) -> None:
        optuna.create_study(storage=f"sqlite:///{directory}/study.db").optimize(
            lambda trial: sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in SPACE),
            trial_count,
        )

    def measure_seconds(run_tuner: Callable[[str, int], None], trial_count: int) -> float:
        with TemporaryDirectory(dir=TEMP_DIRECTORY) as directory:
            start = time.perf_counter()
            run_tuner(directory, trial_count)
            return time.perf_counter() - start

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rows = []
    for interface, run_lehr in ("tune", run_tune), ("ask_and_tell", run_ask_and_tell):
        for trial_count in 50, 300:
            result = compare_timings(
                partial(measure_seconds, run_lehr, trial_count),
                partial(measure_seconds, run_optuna, trial_count),
                3,
            )
            times = result.lehr_time, result.baseline_time
            rates = (f"{trial_count / seconds:.0f}" for seconds in times)
            rows.append([interface, str(trial_count), *rates, result.format_speedup()])
    header = ["interface", "trials", "lehr", f"Optuna {optuna.__version__}", "speedup (range)"]
    print_table("Trials per second, with SQLite storage", header, rows)


def measure_utilization(
    worker_count: int, mean_ms: int, trials_per_worker: int, **overrides: object
) -> tuple[float, float, float]:
    """Runs a study whose trials sleep for `mean_ms` on average.

    Returns the worker utilization up to the start of the last trial, the utilization over the whole
    command, and the trials per second up to the start of the last trial.
    """
    study = BASE_STUDY | {
        "command": ["sh", "-c", SLEEP_SCRIPT, "sh", str(mean_ms), "{x0}"],
        "workers": worker_count,
        "budget": {"trials": trials_per_worker * worker_count},
    }
    result = run_study(study | overrides)
    intervals = [
        (trial["started"], mean_ms * (500 + trial["seed"] % 1000) / 1e6) for trial in result.trials
    ]
    last_start = max(start for start, _ in intervals)
    steady_seconds = sum(min(duration, last_start - start) for start, duration in intervals)
    total_seconds = sum(duration for _, duration in intervals)
    return (
        steady_seconds / last_start / worker_count,
        total_seconds / result.seconds / worker_count,
        len(intervals) / last_start,
    )


def measure_worker_scaling() -> None:
    rows = []
    cases = (256, 10_000, 6), (1024, 10_000, 4), (256, 1000, 12), (256, 100, 12)
    for worker_count, mean_ms, trials_per_worker in cases:
        steady, overall, rate = measure_utilization(worker_count, mean_ms, trials_per_worker)
        cells = f"{mean_ms / 1000:g}", f"{steady:.1%}", f"{overall:.1%}", f"{rate:.0f}"
        rows.append([str(worker_count), *cells])
    header = ["workers", "seconds per trial", "until the last trial starts", "overall", "trials/s"]
    print_table("Worker utilization with sleeping trials", header, rows)


def measure_reproducibility_cost() -> None:
    rows = []
    for worker_count in 2, 8, 32:
        utilizations = (
            measure_utilization(worker_count, 200, 25, reproducible=is_reproducible)[0]
            for is_reproducible in (False, True)
        )
        rows.append([str(worker_count), *(f"{utilization:.0%}" for utilization in utilizations)])
    print_table("Worker utilization", ["workers", "default", "reproducible"], rows)


def measure_stop_latency() -> None:
    def measure_max_latency(study: Json) -> float:
        latencies = []
        for signal_number in [signal.SIGINT, signal.SIGTERM] * 3:
            with TemporaryDirectory(dir=TEMP_DIRECTORY) as directory:
                Path(directory, "study.yaml").write_text(json.dumps(study))
                command = [str(BIN_DIRECTORY / "lehr"), "run", "study.yaml"]
                with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as runner:
                    time.sleep(0.1 + random.random())
                    start = time.perf_counter()
                    os.kill(runner.pid, signal_number)
                latencies.append(time.perf_counter() - start)
                assert runner.returncode == EXIT_INTERRUPTED
        return max(latencies)

    studies: dict[str, Json] = {
        "trainer": {"trainer": {"model": "capsule", "data": {"recordings": get_simulated_table()}}},
        "256 trials that ignore SIGTERM": {
            **BASE_STUDY,
            "command": ["sh", "-c", "trap '' TERM; sleep 1000"],
            "budget": {"trials": 999},
            "workers": 256,
        },
    }
    rows = ([name, f"{measure_max_latency(study):.2f}"] for name, study in studies.items())
    print_table("Latency from signal to exit, maximum of 6 runs", ["study", "seconds"], rows)


PARTS = {
    "commands": measure_command_overhead,
    "python": measure_python_throughput,
    "workers": measure_worker_scaling,
    "reproducible": measure_reproducibility_cost,
    "stopping": measure_stop_latency,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

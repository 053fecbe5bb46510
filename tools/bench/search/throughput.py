"""`tools/dev bench throughput`: trials per second with SQLite storage, in short and long studies.

The objective is a quadratic function of 8 floats. The baselines call it in-process. lehr sends each
trial to a Python worker, and its time includes the startup of both processes.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import rustuna

from tools.bench.search import baseline_tuners, lehr_runs
from tools.bench.search.curves import print_table

SPACE = {f"x{i}": {"type": "float", "low": -5, "high": 5} for i in range(8)}
TRIAL_COUNT = 1000
ROUND_COUNT = 3
WORKER_SCRIPT = """
import json, sys
for line in sys.stdin:
    value = sum((x - 1) ** 2 for x in json.loads(line)["params"].values())
    sys.stdout.write('lehr: {"done": true, "metrics": {"value": %r}}\\n' % value)
"""


def evaluate_quadratic(trial: Any) -> float:
    return float(sum((trial.suggest_float(name, -5, 5) - 1) ** 2 for name in SPACE))


def run_lehr(optimizer: str, trial_count: int, directory: Path) -> float:
    """Returns the runner's peak memory in MiB."""
    study = {
        "optimizer": optimizer,
        "budget": {"trials": trial_count},
        "objective": {"goal": "minimize"},
        "space": SPACE,
        "worker": [sys.executable, "-S", "-c", WORKER_SCRIPT],
    }
    (directory / "study.yaml").write_text(json.dumps(study))
    command = [str(lehr_runs.get_executable()), "run", "study.yaml"]
    peak_mib = 0.0
    with subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as runner:
        # ru_maxrss from wait4 would include the pages that the child inherits from this process.
        while runner.poll() is None:
            status = Path(f"/proc/{runner.pid}/status").read_text().partition("VmHWM:")[2]
            peak_mib = int(status.split()[0]) / 1024 if status else peak_mib
            time.sleep(0.002)
    if runner.returncode != 0:
        raise RuntimeError(f"lehr run exited with status {runner.returncode}")
    return peak_mib


def run_optuna(sampler: str, directory: Path) -> None:
    study = baseline_tuners.create_optuna_study(
        sampler, 0, storage=f"sqlite:///{directory}/study.db"
    )
    study.optimize(evaluate_quadratic, TRIAL_COUNT)


def run_rustuna(directory: Path) -> None:
    storage = rustuna.storages.SQLite3Storage(str(directory / "study.db"))
    sampler = rustuna.samplers.RandomSampler(seed=0)
    rustuna.create_study(storage=storage, sampler=sampler).optimize(evaluate_quadratic, TRIAL_COUNT)


def measure_seconds(run_tuner: Callable[[Path], Any]) -> tuple[float, Any]:
    """Calls `run_tuner` with a temporary directory. Returns the elapsed seconds and its result."""
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        result = run_tuner(Path(directory))
        return time.perf_counter() - start, result


def compare_throughput() -> None:
    baseline_tuners.create_optuna_study("RandomSampler", 0)  # Imports Optuna before timing starts.
    tuners: dict[str, Callable[[Path], Any]] = {
        "lehr anneal": partial(run_lehr, "anneal", TRIAL_COUNT),
        "Optuna TPE": partial(run_optuna, "TPESampler"),
        "lehr random": partial(run_lehr, "random", TRIAL_COUNT),
        "Optuna random": partial(run_optuna, "RandomSampler"),
        "Rustuna random": run_rustuna,
    }
    rounds = [
        {name: measure_seconds(run_tuner)[0] for name, run_tuner in tuners.items()}
        for _ in range(ROUND_COUNT)
    ]
    rates = {
        name: TRIAL_COUNT / statistics.median(seconds[name] for seconds in rounds)
        for name in tuners
    }
    rows = []
    for name, rate in rates.items():
        lehr_rate = rates["lehr random" if name.endswith("random") else "lehr anneal"]
        speedup = "" if name.startswith("lehr") else f"{lehr_rate / rate:.1f}"
        rows.append([name, f"{rate:.0f}", speedup])
    header = ["tuner", "trials per second", "speedup of lehr"]
    print_table(f"{TRIAL_COUNT} trials with SQLite storage", header, rows)


def measure_long_studies() -> None:
    rows = []
    for optimizer in ("anneal", "random"):
        for trial_count in (TRIAL_COUNT, 100 * TRIAL_COUNT):
            seconds, peak_mib = measure_seconds(partial(run_lehr, optimizer, trial_count))
            trial_ms = 1000 * seconds / trial_count
            rows.append([optimizer, str(trial_count), f"{trial_ms:.3f}", f"{peak_mib:.0f}"])
    header = ["optimizer", "trials", "ms per trial", "peak memory, MiB"]
    print_table("Scaling with the trial count", header, rows)


if __name__ == "__main__":
    compare_throughput()
    measure_long_studies()

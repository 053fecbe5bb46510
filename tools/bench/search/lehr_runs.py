"""Runs lehr on a benchmark task through `lehr run` and the worker protocol."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.search import tasks
from tools.bench.search.task import Params
from tools.bench.search.worker import METRIC_NAMES

TRIALS_QUERY = """SELECT params, value, metrics, state, started + seconds AS ended,
    (SELECT count(*) FROM steps WHERE trial = number) AS steps FROM trials ORDER BY number"""

#: lehr has no epoch budget. With pruning, this many trials use about baseline_runs.EPOCH_BUDGET.
#: Pausing is disabled, so that the epochs are in trial order; tools/bench/pruning.py measures it.
PRUNING_SETTINGS = {"budget": {"trials": 150}, "prune": {"max_paused": 0}}


def get_executable() -> Path:
    return Path(os.environ["LEHR_BIN"], "lehr")


@dataclass
class StudyResult:
    trials: list[dict[str, Any]]
    #: The parameters that `lehr best` selects.
    winner: Params


def run_study(task_name: str, seed: int, mode: str, overrides: dict[str, Any]) -> StudyResult:
    """`mode` is passed to worker.py, and `overrides` are study file keys."""
    task = tasks.load_task(task_name, seed)
    metrics = METRIC_NAMES[: task.objective_count]
    study = {
        "seed": seed,
        "objective": [{"metric": metric, "goal": "minimize"} for metric in metrics],
        "space": task.space,
        "worker": [sys.executable, "-m", "tools.bench.search.worker", task_name, str(seed), mode],
    }
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    with tempfile.TemporaryDirectory() as directory:

        def run_command(*arguments: str) -> str:
            command = [str(get_executable()), *arguments]
            result = subprocess.run(
                command, cwd=directory, env=environment, capture_output=True, text=True
            )
            if result.returncode != 0:
                raise RuntimeError(f"{task_name}, seed {seed}: {result.stderr}")
            return result.stdout

        Path(directory, "study.yaml").write_text(json.dumps(study | overrides))
        run_command("run", "study.yaml")
        rows = json.loads(run_command("query", "runs/study", TRIALS_QUERY, "--format", "json"))
        best = json.loads(run_command("best", "runs/study", "--format", "json"))
    trials = [row | {"params": json.loads(row["params"])} for row in rows]
    return StudyResult(trials, best["params"])


def measure_final_regret(overrides: dict[str, Any], task_name: str, seed: int) -> float:
    """Returns the regret of the winner, or of the Pareto front if there are several objectives."""
    task, result = tasks.load_task(task_name, seed), run_study(task_name, seed, "plain", overrides)
    if task.objective_count == 1:
        return task.compute_regret(result.winner)
    return task.compute_final_regret(
        [
            (trial["params"], [json.loads(trial["metrics"])[name] for name in METRIC_NAMES])
            for trial in result.trials
        ]
    )


def run_search(overrides: dict[str, Any], task_name: str, seed: int) -> list[tuple[Params, float]]:
    """Returns the parameters and the observed loss of each trial."""
    trials = run_study(task_name, seed, "plain", overrides).trials
    return [(trial["params"], trial["value"]) for trial in trials]


def run_search_with_pruning(
    overrides: dict[str, Any], task_name: str, seed: int
) -> list[tuple[Params, int]]:
    """Returns the parameters and the number of completed epochs of each trial."""
    trials = run_study(task_name, seed, "steps", overrides).trials
    return [(trial["params"], trial["steps"]) for trial in trials]

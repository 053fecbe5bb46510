"""Runs the baseline tuners. They take hours, so results are cached on disk by package version."""

import json
import os
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.search import baseline_tuners, tasks
from tools.bench.search.task import Params

TRIAL_BUDGET = 100
#: The budget of the pruning comparison: the epochs of 50 unpruned trials.
EPOCH_BUDGET = 50 * tasks.MAX_EPOCHS


def load_or_compute(
    tuner: str, package: str, task_name: str, seed: int, compute: Callable[[], Any]
) -> Any:
    cache_directory = Path(os.environ["LEHR_BENCH_OUT"], "peers", f"{tuner} {version(package)}")
    path = cache_directory / task_name / str(seed)
    if not path.exists():
        result = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(result)
        path.with_suffix(".part").rename(path)
    return json.loads(path.read_text())


def run_search(tuner: str, task_name: str, seed: int) -> list[tuple[Params, float]]:
    """Returns the parameters and the observed loss of each trial."""
    package, run_tuner, _ = baseline_tuners.TUNERS[tuner]

    def run_study() -> list[tuple[Params, float]]:
        task, random = tasks.load_task(task_name, seed), np.random.default_rng(seed)
        trials: list[tuple[Params, float]] = []

        def evaluate_params(params: Params) -> float:
            trials.append((params, task.sample_loss(params, random)))
            return trials[-1][1]

        run_tuner(task.space, evaluate_params, TRIAL_BUDGET, seed)
        return trials

    return list(load_or_compute(tuner, package, task_name, seed, run_study))


def run_search_with_pruning(pruner: str, task_name: str, seed: int) -> list[tuple[Params, int]]:
    """Returns the parameters and the number of completed epochs of each trial."""
    task = tasks.load_task(task_name, seed)
    assert isinstance(task, tasks.SurrogateTask)
    run_study = partial(baseline_tuners.run_optuna_with_pruner, task, pruner, EPOCH_BUDGET, seed)
    return list(load_or_compute(pruner, "optuna", task_name, seed, run_study))

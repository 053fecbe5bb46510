"""Regret curves: computes them from trials and averages them over seeds, tasks and families."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from tools.bench.search import tasks
from tools.bench.search.functions import Array
from tools.bench.search.task import Params, Task

#: Added to the regret to keep its logarithm finite at the optimum.
REGRET_OFFSET = 0.003

#: Takes a task name and a seed, and returns the trials.
StudyFunction = Callable[[str, int], list[Any]]
#: Takes a task, its trials and the curve length, and returns the log regret curve.
CurveFunction = Callable[[Task, list[Any], int], Array]


def compute_log_regret(regret: float) -> float:
    return float(np.log10(regret + REGRET_OFFSET))


def compute_trial_curve(task: Task, trials: list[tuple[Params, float]], length: int) -> Array:
    """Returns, after each trial, the true log regret of the trial with the lowest observed loss."""
    curve, best_loss = np.empty(length), np.inf
    for number, (params, loss) in enumerate(trials[:length]):
        if loss < best_loss:
            curve[number:], best_loss = compute_log_regret(task.compute_regret(params)), loss
    return curve


def compute_epoch_curve(task: Task, trials: list[tuple[Params, int]], length: int) -> Array:
    """Returns the log regret of the best unpruned trial after each epoch. Regret starts at 1."""
    curve, total_epochs = np.full(length, compute_log_regret(1)), 0
    for params, epochs in trials:
        total_epochs += epochs
        if epochs == tasks.MAX_EPOCHS:
            log_regret = compute_log_regret(task.compute_regret(params))
            curve[total_epochs - 1 :] = np.minimum(curve[total_epochs - 1 :], log_regret)
    return curve


@dataclass
class MeanCurve:
    """A mean log regret curve. Index i is the value after a budget of i + 1 trials or epochs."""

    values: Array
    #: Due to the seeds only, not to the choice of tasks.
    standard_errors: Array

    def format_at(self, budget: int) -> str:
        return f"{self.values[budget - 1]:.2f} ± {self.standard_errors[budget - 1]:.2f}"

    def format_budget_to_reach(self, target: float) -> str:
        indices = np.flatnonzero(self.values <= target)
        return str(indices[0] + 1) if indices.size else "never"


class RegretCurves(dict[str, Array]):
    """Maps a task name to its log regret curves, with one row per seed."""

    def compute_mean(self, task_names: list[str]) -> MeanCurve:
        """Averages over seeds and tasks, with equal weight for each task family."""
        families = [name.split("/")[0] for name in task_names]
        weights = [1 / families.count(family) / len(set(families)) for family in families]
        means = [self[name].mean(0) for name in task_names]
        variances = [self[name].var(0, ddof=1) / len(self[name]) for name in task_names]
        return MeanCurve(np.dot(weights, means), np.sqrt(np.dot(np.square(weights), variances)))

    def reduce_to_scores(self) -> "RegretCurves":
        """Reduces each curve to one value: the mean of its last three quarters."""
        return RegretCurves(
            {
                name: curves[:, curves.shape[1] // 4 :].mean(1, keepdims=True)
                for name, curves in self.items()
            }
        )


def measure_curve(
    run_study: StudyFunction, compute_curve: CurveFunction, length: int, job: tuple[str, int]
) -> Array:
    """`job` is a task name and a seed."""
    return compute_curve(tasks.load_task(*job), run_study(*job), length)


@cache
def get_process_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor()


def measure_curves(
    run_study: StudyFunction,
    compute_curve: CurveFunction,
    length: int,
    task_names: list[str],
    seed_count: int,
) -> RegretCurves:
    """Runs one study per task and seed, in parallel."""
    jobs = [(name, seed) for name in task_names for seed in range(seed_count)]
    run_job = partial(measure_curve, run_study, compute_curve, length)
    curves = np.array(list(get_process_pool().map(run_job, jobs)))
    curves_by_task = curves.reshape(len(task_names), seed_count, length)
    return RegretCurves(zip(task_names, curves_by_task, strict=True))


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    """Prints a Markdown table."""
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|", flush=True)

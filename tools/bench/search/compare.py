"""`tools/dev bench search`: compares the regret of lehr with that of other tuners."""

import os
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tools.bench.search import baseline_runs, baseline_tuners, lehr_runs
from tools.bench.search.baseline_runs import EPOCH_BUDGET, TRIAL_BUDGET
from tools.bench.search.curves import (
    RegretCurves,
    compute_epoch_curve,
    compute_trial_curve,
    measure_curves,
    print_table,
)
from tools.bench.search.tasks import (
    FAMILIES,
    HELD_OUT_TASKS,
    REAL_TASKS,
    list_family_tasks,
)

SEED_COUNT = 20
TASK_GROUPS = {"real tasks": REAL_TASKS, "held-out tasks": HELD_OUT_TASKS}
TASK_GROUPS |= {family: list_family_tasks(family) for family in FAMILIES}
LEHR, LEHR_PARALLEL, TPE = "lehr", "lehr, 8 workers", "Optuna TPE"

#: The regret curves of each tuner.
Results = dict[str, RegretCurves]


def compare_by_trials() -> Results:
    budget = {"budget": {"trials": TRIAL_BUDGET}}
    # `reproducible` keeps 7 trials pending at all times, as trials of equal duration would.
    parallel = {"workers": 8, "reproducible": True}
    tuners = {
        LEHR: (partial(lehr_runs.run_search, budget), SEED_COUNT),
        LEHR_PARALLEL: (partial(lehr_runs.run_search, budget | parallel), 10),
        "lehr classic": (partial(lehr_runs.run_search, budget | {"optimizer": "classic"}), 10),
    }
    tuners |= {
        tuner: (partial(baseline_runs.run_search, tuner), seed_count)
        for tuner, (*_, seed_count) in baseline_tuners.TUNERS.items()
    }
    return {
        tuner: measure_curves(run_study, compute_trial_curve, TRIAL_BUDGET, REAL_TASKS, seed_count)
        for tuner, (run_study, seed_count) in tuners.items()
    }


def compare_by_epochs() -> Results:
    no_pruning = {"budget": {"trials": 50}, "prune": False}
    tuners = {
        "lehr, no pausing": partial(lehr_runs.run_search_with_pruning, lehr_runs.PRUNING_SETTINGS),
        "lehr, no pruning": partial(lehr_runs.run_search_with_pruning, no_pruning),
    }
    tuners |= {
        f"Optuna {pruner}": partial(baseline_runs.run_search_with_pruning, pruner)
        for pruner in baseline_tuners.PRUNERS
    }
    task_names = list_family_tasks("lcbench")
    return {
        tuner: measure_curves(run_study, compute_epoch_curve, EPOCH_BUDGET, task_names, 10)
        for tuner, run_study in tuners.items()
    }


def print_regret_tables(results: Results) -> None:
    for group, task_names in TASK_GROUPS.items():
        rows = [
            [tuner, *map(curves.compute_mean(task_names).format_at, (25, 50, 100))]
            for tuner, curves in results.items()
        ]
        print_table(f"log10(regret + 0.003) on {group}", ["tuner", "25 trials", "50", "100"], rows)


def print_trials_to_target(results: Results) -> None:
    rows = []
    for group, task_names in TASK_GROUPS.items():
        means = {tuner: curves.compute_mean(task_names) for tuner, curves in results.items()}
        best_baseline = min(baseline_tuners.TUNERS, key=lambda tuner: means[tuner].values[-1])
        serial, parallel = means[LEHR], means[LEHR_PARALLEL]
        trials_to_best = serial.format_budget_to_reach(means[best_baseline].values[-1])
        rows.append(
            [
                group,
                serial.format_budget_to_reach(means[TPE].values[-1]),
                f"{trials_to_best} ({best_baseline})",
                *(parallel.format_budget_to_reach(serial.values[count - 1]) for count in (25, 50)),
            ]
        )
    header = [
        *("tasks", "TPE at 100", "best baseline at 100"),
        *("8 workers: 1 worker at 25", "8 workers: 1 worker at 50"),
    ]
    print_table("Trials that lehr needs to reach each target regret", header, rows)


def print_pruning_table(results: Results) -> None:
    means = {tuner: curves.compute_mean(list(curves)) for tuner, curves in results.items()}
    target = min(mean.values[-1] for tuner, mean in means.items() if tuner.startswith("Optuna"))
    budgets = [EPOCH_BUDGET // 4, EPOCH_BUDGET // 2, EPOCH_BUDGET]
    rows = [
        [tuner, *map(mean.format_at, budgets), mean.format_budget_to_reach(target)]
        for tuner, mean in means.items()
    ]
    header = ["tuner", *(f"{budget} epochs" for budget in budgets), "epochs to match Optuna's best"]
    print_table("log10(regret + 0.003) on lcbench, with pruning", header, rows)


def plot_results(trial_results: Results, epoch_results: Results, path: Path) -> None:
    panels = [(group, task_names, trial_results) for group, task_names in TASK_GROUPS.items()]
    panels.append(("lcbench with pruning", list_family_tasks("lcbench"), epoch_results))
    figure, grid = plt.subplots(2, 4, figsize=(16, 8), layout="constrained")
    for axes, (title, task_names, results) in zip(grid.flat, panels, strict=True):
        for index, (tuner, curves) in enumerate(results.items()):
            mean = curves.compute_mean(task_names)
            x = np.arange(1, len(mean.values) + 1)
            color = "black" if tuner == LEHR else f"C{index - 1}"
            axes.plot(x, mean.values, color=color, lw=2.2 if tuner == LEHR else 1.2, label=tuner)
            margin = 1.96 * mean.standard_errors
            interval = mean.values - margin, mean.values + margin
            axes.fill_between(x, *interval, color=color, alpha=0.1, lw=0)
        axes.set(title=title, xlabel="epochs" if results is epoch_results else "trials")
        axes.grid(alpha=0.25)
    grid[-1, -1].legend(fontsize=7, loc="center right")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.supylabel("log10(regret + 0.003), with 95 % confidence intervals; lower is better")
    figure.savefig(path, dpi=80)
    print(f"\nSaved the regret curves to {path}")


def main() -> None:
    trial_results, epoch_results = compare_by_trials(), compare_by_epochs()
    print_regret_tables(trial_results)
    print_trials_to_target(trial_results)
    print_pruning_table(epoch_results)
    plot_results(trial_results, epoch_results, Path(os.environ["LEHR_BENCH_OUT"], "search.png"))


if __name__ == "__main__":
    main()

"""`tools/dev bench ablation [COMPONENT...]`: measures components of `anneal` by disabling them.

Each result is the increase in log regret on the same seeds, with its standard error.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from tools.bench.search import lehr_runs, regimes, tasks
from tools.bench.search.baseline_runs import EPOCH_BUDGET, TRIAL_BUDGET
from tools.bench.search.curves import (
    RegretCurves,
    compute_epoch_curve,
    compute_log_regret,
    compute_trial_curve,
    measure_curves,
    print_table,
)
from tools.bench.search.tasks import REAL_TASKS, list_family_tasks

SEED_COUNT = regimes.SEED_COUNT

#: Additional keys of the study file.
Overrides = dict[str, Any]
#: Runs the studies with the given overrides and returns one score per task and seed.
Experiment = Callable[[Overrides], RegretCurves]


def run_real_tasks(overrides: Overrides) -> RegretCurves:
    run_study = partial(lehr_runs.run_search, overrides | {"budget": {"trials": TRIAL_BUDGET}})
    curves = measure_curves(run_study, compute_trial_curve, TRIAL_BUDGET, REAL_TASKS, SEED_COUNT)
    return curves.reduce_to_scores()


def run_regime(name: str, overrides: Overrides) -> RegretCurves:
    return regimes.measure_scores(partial(regimes.compute_lehr_regret, overrides), name, SEED_COUNT)


def run_with_epoch_budget(overrides: Overrides) -> RegretCurves:
    run_study = partial(lehr_runs.run_search_with_pruning, lehr_runs.PRUNING_SETTINGS | overrides)
    task_names = list_family_tasks("lcbench")
    curves = measure_curves(run_study, compute_epoch_curve, EPOCH_BUDGET, task_names, SEED_COUNT)
    return curves.reduce_to_scores()


def run_with_time_budget(overrides: Overrides) -> RegretCurves:
    def measure_final_score(task_name: str, seed: int) -> list[float]:
        settings = overrides | {"budget": {"time": 4}}
        trials = lehr_runs.run_study(task_name, seed, "timed", settings).trials
        points = [trial["params"] for trial in trials if trial["state"] == "complete"]
        regrets = map(tasks.load_task(task_name, seed).compute_regret, points)
        return [compute_log_regret(min(regrets, default=1))]

    # The trials mostly sleep, so two concurrent studies do not affect each other's timing much.
    with ThreadPoolExecutor(2) as pool:
        return RegretCurves(
            {
                name: np.array(
                    list(pool.map(partial(measure_final_score, name), range(SEED_COUNT)))
                )
                for name in list_family_tasks("rbv2_xgboost")
            }
        )


#: For each experiment: its label, its function, and the components to disable one at a time.
EXPERIMENTS: list[tuple[str, Experiment, list[str]]] = [
    ("real tasks", run_real_tasks, ["model", "warp", "doubt", "refinement", "metropolis"]),
    ("rugged", partial(run_regime, "rugged"), ["metropolis", "neighbors"]),
    ("failures", partial(run_regime, "failures"), ["feasibility", "trust_region"]),
    ("multimodal", partial(run_regime, "multimodal"), ["restarts"]),
    ("noise", partial(run_regime, "noise"), ["repeats"]),
    ("parallel", partial(run_regime, "parallel"), ["pending"]),
    ("lcbench, epoch budget", run_with_epoch_budget, ["forecasts"]),
    ("rbv2_xgboost, time budget", run_with_time_budget, ["cost"]),
]


def main(selection: list[str]) -> None:
    """An empty `selection` means all components."""
    rows = []
    for label, run_experiment, all_components in EXPERIMENTS:
        components = [name for name in all_components if name in selection or not selection]
        if not components:
            continue
        full = run_experiment({})
        for component in components:
            ablated = run_experiment({"optimizer": {"without": [component]}})
            increase = RegretCurves({task: ablated[task] - full[task] for task in full})
            rows.append([component, label, increase.compute_mean(list(increase)).format_at(1)])
    print_table("Increase in log10 regret", ["without", "tasks", "increase"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Runs ten Optuna objectives unchanged: with TPESampler, with LehrSampler and through lehr.tune.

usage: python -m tools.bench.optuna_compatibility [--trials N] [--workers N] [NAME...]

Exits with status 1 if a trial fails, or if the best trial's value cannot be reproduced.
"""

import argparse
import math
import sys
import warnings
from collections import Counter
from typing import Any

import optuna

import lehr
from lehr.optuna import LehrPruner, LehrSampler
from tools.bench.common import TEMP_DIRECTORY, print_table
from tools.bench.optuna_objectives import PROBLEMS, Problem


def run_in_optuna(problem: Problem, trial_count: int, **options: Any) -> optuna.Study:
    study = optuna.create_study(directions=problem.directions, **options)
    study.optimize(problem.function, n_trials=trial_count, catch=[Exception])
    return study


def run_in_lehr(problem: Problem, trial_count: int, worker_count: int) -> optuna.Study:
    goal = problem.directions if problem.directions[1:] else problem.directions[0]
    return lehr.tune(
        problem.function,
        goal=goal,
        trials=trial_count,
        workers=worker_count,
        folder=TEMP_DIRECTORY / problem.name,
        quiet=True,
    ).to_optuna()


def check_study(problem: Problem, study: optuna.Study, trial_count: int) -> tuple[bool, str]:
    """Returns whether the study is valid, and its best values and pruned trial count."""
    counts = Counter(trial.state.name for trial in study.trials)
    if counts["COMPLETE"] + counts["PRUNED"] != trial_count or not study.best_trials:
        return False, f"FAILED: {dict(counts)}"
    best = max(study.best_trials, key=lambda trial: trial.values[-1])
    result = problem.function(optuna.trial.FixedTrial(best.params, best.number))
    values = [float(value) for value in (result if isinstance(result, tuple) else [result])]
    if not all(math.isclose(a, b, rel_tol=1e-6) for a, b in zip(values, best.values, strict=True)):
        return False, f"FAILED: stored {best.values}, reproduced {values}"
    return True, ", ".join(f"{value:.4g}" for value in values) + f" ({counts['PRUNED']})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=25)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("names", nargs="*", metavar="NAME", help="objectives (default: all)")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")
    trial_count, rows, is_valid = arguments.trials, [], True
    for problem in PROBLEMS:
        if arguments.names and problem.name not in arguments.names:
            continue
        studies = [
            run_in_optuna(problem, trial_count, sampler=optuna.samplers.TPESampler(seed=1)),
            run_in_optuna(problem, trial_count, sampler=LehrSampler(seed=1), pruner=LehrPruner()),
            run_in_lehr(problem, trial_count, arguments.workers),
        ]
        results = [check_study(problem, study, trial_count) for study in studies]
        is_valid &= all(passed for passed, _ in results)
        goals = ", ".join(problem.directions)
        rows.append([f"`{problem.name}`", problem.library, goals, *(text for _, text in results)])
    print_table(
        f"Best value (and pruned trials) after {trial_count} trials with one seed",
        ["objective", "library", "goal", "`TPESampler`", "`LehrSampler`", "`lehr.tune`"],
        rows,
    )
    return 0 if is_valid else 1


if __name__ == "__main__":
    sys.exit(main())

"""Adapters that run other tuners with their default settings on a space in lehr's format.

Each tuner minimizes `objective`. An ordinal parameter becomes an integer index, which preserves the
order of its values.
"""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.search.task import Params, Space, is_active
from tools.bench.search.tasks import MAX_EPOCHS, SurrogateTask

Objective = Callable[[Params], float]
#: Takes the space, the objective, the trial count and the seed.
TunerFunction = Callable[[Space, Objective, int, int], None]


def get_numeric_range(spec: dict[str, Any]) -> tuple[Any, Any, bool, bool]:
    """Returns (low, high, is_log, is_integer) for a float, int or ordinal parameter."""
    if spec["type"] == "ordinal":
        return 0, len(spec["values"]) - 1, False, True
    return spec["low"], spec["high"], spec.get("log", False), spec["type"] == "int"


def decode_params(space: Space, get_raw_value: Callable[[str], Any]) -> Params:
    """Converts the values of a tuner to lehr's format, skipping inactive parameters."""
    params: Params = {}
    for name, spec in space.items():
        if not is_active(spec, params):
            continue
        value = get_raw_value(name)
        if spec["type"] == "ordinal":
            params[name] = spec["values"][int(value)]
        else:
            params[name] = {"choice": str, "int": int, "float": float}[spec["type"]](value)
    return params


def suggest_params(trial: Any, space: Space) -> Params:
    """`trial` is an Optuna or Rustuna trial."""

    def suggest_value(name: str) -> Any:
        if space[name]["type"] == "choice":
            return trial.suggest_categorical(name, space[name]["values"])
        low, high, is_log, is_integer = get_numeric_range(space[name])
        suggest_number = trial.suggest_int if is_integer else trial.suggest_float
        return suggest_number(name, low, high, log=is_log)

    return decode_params(space, suggest_value)


def create_optuna_study(sampler: str, seed: int, **options: Any) -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed), **options)


def make_optuna_tuner(sampler: str) -> TunerFunction:
    def run_optuna(space: Space, objective: Objective, trial_count: int, seed: int) -> None:
        study = create_optuna_study(sampler, seed)
        study.optimize(lambda trial: objective(suggest_params(trial, space)), trial_count)

    return run_optuna


def run_hyperopt_anneal(space: Space, objective: Objective, trial_count: int, seed: int) -> None:
    from hyperopt import anneal, fmin, hp

    def make_expression(name: str) -> Any:
        if space[name]["type"] == "choice":
            branches = [
                {name: value}
                | {
                    child: conditional[child]
                    for child in space
                    if value in space[child].get("when", {}).get(name, [])
                }
                for value in space[name]["values"]
            ]
            return hp.choice(name, branches)
        low, high, is_log, is_integer = get_numeric_range(space[name])
        bounds = (low - 0.499, high + 0.499) if is_integer else (low, high)
        distribution = getattr(hp, "q" * is_integer + "log" * is_log + "uniform")
        return distribution(name, *(map(math.log, bounds) if is_log else bounds), *[1] * is_integer)

    def evaluate_sample(sample: Params) -> float:
        for branch in [value for value in sample.values() if isinstance(value, dict)]:
            sample = sample | branch
        return objective(decode_params(space, sample.__getitem__))

    conditional = {name: make_expression(name) for name in space if "when" in space[name]}
    roots = {name: make_expression(name) for name in space if name not in conditional}
    random = np.random.default_rng(seed)
    fmin(evaluate_sample, roots, anneal.suggest, trial_count, rstate=random, verbose=False)


def run_smac(space: Space, objective: Objective, trial_count: int, seed: int) -> None:
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, Scenario

    config_space = cs.ConfigurationSpace(seed=seed)
    for name, spec in space.items():
        if spec["type"] == "choice":
            config_space.add(cs.Categorical(name, spec["values"]))
        else:
            low, high, is_log, is_integer = get_numeric_range(spec)
            config_space.add(
                (cs.Integer if is_integer else cs.Float)(name, (low, high), log=is_log)
            )
        for parent, values in spec.get("when", {}).items():
            config_space.add(cs.InCondition(config_space[name], config_space[parent], values))

    def evaluate_config(config: Any, seed: int = 0) -> float:
        return objective(decode_params(space, config.__getitem__))

    with tempfile.TemporaryDirectory() as directory:
        # deterministic=True prevents SMAC from spending trials on repeated configurations.
        scenario = Scenario(
            config_space,
            n_trials=trial_count,
            seed=seed,
            deterministic=True,
            output_directory=Path(directory),
        )
        HyperparameterOptimizationFacade(scenario, evaluate_config, logging_level=False).optimize()


def run_hebo(space: Space, objective: Objective, trial_count: int, seed: int) -> None:
    """HEBO does not support conditional parameters, so it also proposes inactive ones."""
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    def convert_spec(spec: dict[str, Any]) -> dict[str, Any]:
        if spec["type"] == "choice":
            return {"type": "cat", "categories": spec["values"]}
        low, high, is_log, is_integer = get_numeric_range(spec)
        type_name = [["num", "int"], ["pow", "pow_int"]][is_log][is_integer]
        return {"type": type_name, "lb": low, "ub": high}

    np.random.seed(seed)
    torch.manual_seed(seed)
    specs = [{"name": name} | convert_spec(spec) for name, spec in space.items()]
    tuner = HEBO(DesignSpace().parse(specs), scramble_seed=seed)
    for _ in range(trial_count):
        point = tuner.suggest()
        loss = objective(decode_params(space, point.iloc[0].__getitem__))
        tuner.observe(point, np.array([[loss]]))


#: For each tuner: the package whose version is the cache key, the tuner function, and the seed
#: count, which is 3 if one study takes more than 10 s.
TUNERS = {
    "Optuna TPE": ("optuna", make_optuna_tuner("TPESampler"), 20),
    "Hyperopt anneal": ("hyperopt", run_hyperopt_anneal, 20),
    "Optuna random": ("optuna", make_optuna_tuner("RandomSampler"), 20),
    "Optuna GP": ("optuna", make_optuna_tuner("GPSampler"), 10),
    "SMAC3": ("smac", run_smac, 3),
    "HEBO": ("HEBO", run_hebo, 3),
}

PRUNERS = ["MedianPruner", "HyperbandPruner", "SuccessiveHalvingPruner"]


def run_optuna_with_pruner(
    task: SurrogateTask, pruner: str, epoch_budget: int, seed: int
) -> list[tuple[Params, int]]:
    """Runs TPE for `epoch_budget` epochs. Returns the parameters and epoch count of each trial."""
    import optuna

    trials: list[tuple[Params, int]] = []

    def run_trial(trial: Any) -> float:
        params = suggest_params(trial, task.space)
        for epoch, loss in enumerate(task.predict_learning_curve(params), 1):
            trial.report(loss, epoch)
            if epoch < MAX_EPOCHS and trial.should_prune():
                break
        trials.append((params, epoch))
        if sum(epochs for _, epochs in trials) >= epoch_budget:
            trial.study.stop()
        if epoch < MAX_EPOCHS:
            raise optuna.TrialPruned
        return float(loss)

    # Hyperband assigns trials to brackets by a hash of the study name.
    options = {"pruner": getattr(optuna.pruners, pruner)(), "study_name": str(seed)}
    create_optuna_study("TPESampler", seed, **options).optimize(run_trial)
    return trials

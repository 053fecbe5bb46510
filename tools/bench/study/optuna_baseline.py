"""The baseline of the study benchmark: Optuna with PyTorch, on one thread with in-memory storage.

usage: python -m tools.bench.study.optuna_baseline MODEL SEED

Prints the trials as JSON. Times are CPU time, which never exceeds the wall time of one thread.
"""

import json
import sys
import time
from functools import lru_cache
from typing import Any

import optuna
import torch
from scipy.io import loadmat
from scipy.signal import resample_poly

from tools.bench.common import Json
from tools.bench.paper_settings import PAPER_SETTINGS
from tools.bench.recordings import read_table
from tools.bench.study.tasks import TASKS, TRIAL_COUNT, Task
from tools.bench.torch_trial import Dataset, augment_windows, compute_inputs, train_network

FEATURE_KEYS = "wavelet", "level", "dilution", "colouring", "noise"


def read_windows(task: Task) -> list[Dataset]:
    """Returns the raw windows and labels of the training and validation sets."""
    rows = read_table(task.table)
    classes = sorted({row["label"] for row in rows})
    partitions: list[list[Dataset]] = [[], []]
    for row in rows:
        contents = loadmat(row["file"])
        variables = {name: array for name, array in contents.items() if not name.startswith("__")}
        samples = variables[row.get("channels") or next(iter(variables))].ravel()
        resampled = resample_poly(samples, task.sample_rate, int(row["sample_rate"]))
        signal = torch.from_numpy(resampled).float()
        training_end, validation_end = round(0.6 * len(signal)), round(0.8 * len(signal))
        segments = [signal[:training_end], signal[training_end:validation_end]]
        for index, hop in enumerate((task.window // 16, task.window)):
            if not task.speeds or int(row["rpm"]) in task.speeds[index]:
                windows = (signal if task.speeds else segments[index]).unfold(0, task.window, hop)
                labels = torch.full((len(windows),), classes.index(row["label"]))
                partitions[index].append((windows, labels))
    return [
        (torch.cat([x for x, _ in partition]), torch.cat([y for _, y in partition]))
        for partition in partitions
    ]


def suggest_value(trial: optuna.Trial, name: str, spec: Json, params: Json) -> Any:
    """Samples the lehr parameter `spec`. `params` holds the values sampled so far."""
    if spec["type"] == "list":
        length_spec = spec["length"]
        if isinstance(length_spec, str):
            length = len(params[length_spec])
        else:
            length = trial.suggest_int(f"{name} length", length_spec["low"], length_spec["high"])
        return [suggest_value(trial, f"{name} {i}", spec["item"], params) for i in range(length)]
    if spec["type"] == "choice":
        return trial.suggest_categorical(name, spec["values"])
    if spec["type"] == "ordinal":
        return spec["values"][trial.suggest_int(name, 0, len(spec["values"]) - 1)]
    suggest_number = trial.suggest_int if spec["type"] == "int" else trial.suggest_float
    return suggest_number(name, spec["low"], spec["high"], log=spec.get("log", False))


def is_satisfied(constraint: str, params: Json) -> bool:
    try:
        return bool(eval(constraint.replace("^", "**"), {}, params))
    except IndexError:
        return True


def run_study(task: Task, definition: Json, seed: int) -> list[Json]:
    """As in lehr, a point that violates a constraint or has an invalid shape is not counted."""
    (training_windows, training_labels), (validation_windows, validation_labels) = read_windows(
        task
    )
    trials: list[Json] = []

    @lru_cache(maxsize=8)
    def make_datasets(wavelet: str, level: int, *augmentation: float) -> tuple[Dataset, Dataset]:
        settings = {"model": task.model, "wavelet": wavelet, "level": level}
        chunks = [
            compute_inputs(augment_windows(chunk, *augmentation), settings)
            for chunk in training_windows.split(256)
        ]
        training = torch.cat(chunks), training_labels
        return training, (compute_inputs(validation_windows, settings), validation_labels)

    def run_trial(trial: optuna.Trial) -> float:
        params: Json = {}
        for name, spec in definition["space"].items():
            params[name] = suggest_value(trial, name, spec, params)
        constraints = definition.get("constraints", [])
        if not all(is_satisfied(constraint, params) for constraint in constraints):
            raise optuna.TrialPruned
        record: Json = {"params": params, "state": "pruned", "value": None}
        start = time.process_time()

        def report_epoch(epoch: int, accuracy: float) -> None:
            now = time.process_time()
            record.update(epochs=epoch, seconds=now - start, ended=now)
            if epoch == 1:
                trials.append(record)
            trial.report(accuracy, epoch)
            if epoch < params["epochs"] and trial.should_prune():
                raise optuna.TrialPruned

        try:
            datasets = make_datasets(*map(params.get, FEATURE_KEYS))
            _, accuracy = train_network(
                PAPER_SETTINGS[task.model] | params, *datasets, report_epoch
            )
        except RuntimeError as error:
            # PyTorch has no exception type for a kernel that is larger than its input.
            if "Kernel size can't be greater" not in str(error):
                raise
            raise optuna.TrialPruned from error
        record.update(state="complete", value=accuracy)
        return accuracy

    study = optuna.create_study(
        study_name=f"{task.model} {seed}",
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.HyperbandPruner(1, definition["space"]["epochs"]["high"]),
    )
    while len(trials) < TRIAL_COUNT:
        study.optimize(run_trial, 1)
    return trials


def main(model: str, seed: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    [task] = (task for task in TASKS if task.model == model)
    print(json.dumps(run_study(task, task.load_definition(), seed)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

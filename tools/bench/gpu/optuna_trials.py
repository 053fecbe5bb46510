"""Trials per hour of Optuna with eager PyTorch on one GPU, on the points that lehr samples.

A whole trial takes many seconds, so each configuration runs for a fixed time and its step rate is
divided by the mean step count of a trial. Timing excludes imports, data loading, feature
computation and warm-up, which favors this baseline.
"""

import csv
import json
import math
import multiprocessing
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import optuna
import torch
from torch import Tensor

from tools.bench.common import Json
from tools.bench.gpu.tasks import CORE_COUNT, IS_DRY_RUN, MODELS, Rows, get_fixed_settings, get_task
from tools.bench.gpu.torch_steps import allow_tf32
from tools.bench.gpu.trials import GPU_TRIAL_COUNT, start_random_study
from tools.bench.paper_settings import PAPER_SETTINGS
from tools.bench.torch_trial import Dataset, augment_windows, compute_inputs, train_network

DEVICE = "cpu" if IS_DRY_RUN else "cuda"
MEASUREMENT_SECONDS = 0.2 if IS_DRY_RUN else 3
#: Pairs of the process count and Optuna's `n_jobs` in each process.
CONFIGURATIONS = (
    [(1, 1), (1, 2)] if IS_DRY_RUN else [(1, 4), (1, 8), (8, 1), (min(CORE_COUNT, 32), 1)]
)


@cache
def load_windows(model: str) -> list[Dataset]:
    """Returns the training and validation windows, with the same split as in lehr."""
    data = get_task(model)["data"]
    table, window, split = Path(data["recordings"]), data["window"], data["split"]
    hops = get_fixed_settings(model).get("hop", window // 16), window
    with table.open() as file:
        rows = list(csv.DictReader(file))
    labels = sorted({row["label"] for row in rows})
    min_sample_rate = min(int(row["sample_rate"]) for row in rows)
    partitions: list[list[tuple[Tensor, Tensor]]] = [[], []]
    for row in rows:
        samples = torch.from_numpy(np.load(table.with_name(row["file"]))).float()
        samples = samples[:: int(row["sample_rate"]) // min_sample_rate]
        for index, (name, start, end) in enumerate([("train", 0, 0.6), ("validation", 0.6, 0.8)]):
            if split["by"] == "time":
                segment = samples[round(start * len(samples)) : round(end * len(samples))]
            elif int(row["rpm"]) in split[name]:
                segment = samples
            else:
                continue
            windows = segment.unfold(0, window, hops[index])
            partitions[index].append(
                (windows, torch.full((len(windows),), labels.index(row["label"])))
            )
    return [
        (
            torch.cat([x for x, _ in partition]).to(DEVICE),
            torch.cat([y for _, y in partition]).to(DEVICE),
        )
        for partition in partitions
    ]


def measure_step_rate(model: str, points: list[Json], job_count: int, seconds: float) -> float:
    torch.set_num_threads(1)
    allow_tf32()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    (windows, labels), (validation_windows, validation_labels) = load_windows(model)
    step_rates: list[float] = []
    start_barrier = threading.Barrier(job_count)

    def run_trial(trial: optuna.Trial) -> float:
        settings = points[trial.number] | {"epochs": 10**6}
        augmented = augment_windows(
            windows, *(settings[key] for key in ("dilution", "colouring", "noise"))
        )
        training = compute_inputs(augmented, settings), labels
        validation = compute_inputs(validation_windows, settings), validation_labels
        step_times: list[float] = []

        def count_step() -> None:
            if not step_times:
                start_barrier.wait()
            step_times.append(time.perf_counter())
            if step_times[-1] - step_times[0] > seconds:
                raise TimeoutError

        with suppress(TimeoutError):
            train_network(settings, training, validation, on_step=count_step)
        step_rates.append((len(step_times) - 1) / (step_times[-1] - step_times[0]))
        return 0

    optuna.create_study().optimize(run_trial, n_trials=job_count, n_jobs=job_count)
    return sum(step_rates)


def sample_points(model: str) -> list[Json]:
    """Runs lehr with a large `hop`, which shortens the trials but does not affect the points."""
    study = start_random_study(model, "cpu", GPU_TRIAL_COUNT, {"hop": 10**6}).wait()
    fixed = PAPER_SETTINGS[model] | get_fixed_settings(model)
    return [
        fixed | json.loads(row["params"]) for row in study.run_query("SELECT params FROM trials")
    ]


def run_optuna_trials() -> Rows:
    process_count = max(count for count, _ in CONFIGURATIONS)
    with multiprocessing.get_context("spawn").Pool(process_count) as pool:
        for model in MODELS:
            points = sample_points(model)
            window_count = len(load_windows(model)[0][1])
            mean_steps = np.mean(
                [
                    point["epochs"] * math.ceil(window_count / point["batch_size"])
                    for point in points
                ]
            )
            warm_up_jobs = [
                (model, points[i:], 1, MEASUREMENT_SECONDS / 10) for i in range(process_count)
            ]
            pool.starmap(measure_step_rate, warm_up_jobs, 1)
            for count, job_count in CONFIGURATIONS:
                jobs = [(model, points[i:], job_count, MEASUREMENT_SECONDS) for i in range(count)]
                rate = sum(pool.starmap(measure_step_rate, jobs, 1))
                yield {
                    "model": model,
                    "processes": count,
                    "n_jobs": job_count,
                    "steps_per_second": rate,
                    "trials_per_hour": float(3600 * rate / mean_steps),
                }

"""Trials per hour of `lehr run` on random points of the default spaces, without pruning.

Each device runs a prefix of the same sequence of points. `trials_per_hour` is based on the wall
time of the command. `steady_trials_per_hour` is the worker count divided by the mean trial
duration, so it excludes startup, idle workers at the end and the test evaluation.
"""

import importlib.util
import os
import resource
import statistics
from pathlib import Path

from tools.bench.common import BIN_DIRECTORY, Json
from tools.bench.gpu.tasks import (
    CORE_COUNT,
    IS_DRY_RUN,
    KIT_DIRECTORY,
    MODELS,
    Rows,
    Study,
    parse_device,
    start_study,
)

GPU_TRIAL_COUNT = 4 if IS_DRY_RUN else 128


def start_random_study(
    model: str,
    device: str,
    trial_count: int,
    trainer_overrides: Json | None = None,
    bin_directory: Path = BIN_DIRECTORY,
) -> Study:
    overrides = {"optimizer": "random", "confirm": False, "prune": False}
    overrides |= {"budget": {"trials": trial_count}}
    return start_study(
        model, device, overrides, {"refit": False} | (trainer_overrides or {}), bin_directory
    )


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_trials(
    model: str, device: str, trial_count: int, bin_directory: Path = BIN_DIRECTORY
) -> Json:
    cpu_seconds = get_child_cpu_seconds()
    study = start_random_study(model, device, trial_count, bin_directory=bin_directory).wait()
    cpu_seconds = get_child_cpu_seconds() - cpu_seconds
    trials = study.run_query("SELECT state, worker, seconds, steps, message FROM results")
    assert {trial["state"] for trial in trials} == {"complete"}, trials
    worker_count = len({trial["worker"] for trial in trials})
    trial_seconds = [trial["seconds"] for trial in trials]
    step_count = sum(trial["steps"] for trial in trials)
    return {
        "model": model,
        "device": parse_device(study.output),
        "trials": len(trials),
        "workers": worker_count,
        "seconds": study.seconds,
        "trials_per_hour": 3600 * len(trials) / study.seconds,
        "steady_trials_per_hour": 3600 * worker_count / statistics.mean(trial_seconds),
        "mean_steps": step_count / len(trials),
        "host_microseconds_per_step": 1e6 * cpu_seconds / step_count,
        "trial_seconds": [round(seconds, 2) for seconds in trial_seconds],
    }


def run_trials() -> Rows:
    return (measure_trials(model, "cuda", GPU_TRIAL_COUNT) for model in MODELS)


def run_cpu_trials() -> Rows:
    trial_count = min(2 * CORE_COUNT, GPU_TRIAL_COUNT)
    return (measure_trials(model, "cpu", trial_count) for model in MODELS)


def run_libtorch_trials() -> Rows:
    if IS_DRY_RUN or not (KIT_DIRECTORY / "libtorch").is_dir():
        yield {"skipped": "requires a GPU and a kit built with the PyTorch wheel"}
        return
    spec = importlib.util.find_spec("torch")
    assert spec
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(
        [str(Path(str(spec.origin)).with_name("lib")), os.environ.get("LD_LIBRARY_PATH", "")]
    ).rstrip(os.pathsep)
    for model in MODELS:
        yield measure_trials(model, "cuda", CORE_COUNT, KIT_DIRECTORY / "libtorch")

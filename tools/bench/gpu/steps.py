"""Training steps per second on one GPU, summed over concurrent trials, with the paper settings."""

import json
import subprocess
from collections.abc import Iterable

from tools.bench.common import BIN_DIRECTORY, Json
from tools.bench.gpu.tasks import IS_DRY_RUN, Rows
from tools.bench.paper_settings import PAPER_SETTINGS

CLASS_COUNTS = {"wpt_cnn": 12, "wdcnn": 4, "capsule": 4}
TRIAL_COUNTS = [1, 2] if IS_DRY_RUN else [1, 16, 32]
MEASUREMENT_SECONDS = 0.01 if IS_DRY_RUN else 0.2
TINY_SETTINGS: Json = {
    "window": 128,
    "kernels": [3],
    "filters": [8],
    "decoder": [8],
    "batch_size": 2,
}

TUNING_OPTIONS: list[Json] = [
    {},
    {"launch_mode": "graph"},
    {"max_tile_columns": 16},
    {"depth_tiles_per_warp": 4},
    {"depth_tiles_per_warp": 16},
    {"windows_per_thread": 1},
    {"windows_per_thread": 4},
    {"is_precise": True},
]


def get_settings(model: str) -> Json:
    return PAPER_SETTINGS[model] | (TINY_SETTINGS if IS_DRY_RUN else {})


def run_jobs(jobs: Iterable[Json]) -> Rows:
    """Sends each job to `lehr-time-gpu`, with the settings and class count of job["model"]."""
    with subprocess.Popen(
        [BIN_DIRECTORY / "lehr-time-gpu"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as timer:
        assert timer.stdout
        for job in jobs:
            settings = get_settings(job["model"])
            sizes = {"classes": CLASS_COUNTS[job["model"]], "steps": 2 if IS_DRY_RUN else 128}
            request = (
                {"what": "steps", "settings": settings, "seconds": MEASUREMENT_SECONDS}
                | sizes
                | job
            )
            print(json.dumps(request), file=timer.stdin, flush=True)
            yield job | json.loads(timer.stdout.readline())


def run_steps() -> Rows:
    return run_jobs(
        {"model": model, "trials": count} for model in CLASS_COUNTS for count in TRIAL_COUNTS
    )


def run_tuning() -> Rows:
    return run_jobs(
        {"model": model, "trials": count} | options
        for model in CLASS_COUNTS
        for options in TUNING_OPTIONS
        for count in (TRIAL_COUNTS[0], TRIAL_COUNTS[-2])
    )


def run_profile() -> Rows:
    return run_jobs({"what": "profile", "model": model} for model in CLASS_COUNTS)


def run_pytorch_steps() -> Rows:
    # Importing PyTorch takes seconds, and the other parts in this module do not need it.
    from tools.bench.gpu.torch_steps import measure_step_rates

    for model, class_count in CLASS_COUNTS.items():
        settings = get_settings(model)
        device = "cpu" if IS_DRY_RUN else "cuda"
        rates = measure_step_rates(settings, class_count, TRIAL_COUNTS, MEASUREMENT_SECONDS, device)
        for count, rate in rates.items():
            yield {"model": model, "trials": count, "steps_per_second": rate}

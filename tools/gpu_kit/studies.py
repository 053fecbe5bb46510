"""The GPU kit's end-to-end studies: resume after SIGKILL, accuracy per device, `device: auto`."""

import time
from contextlib import suppress

from tools.bench.common import Json, run_cli
from tools.bench.gpu.tasks import (
    IS_DRY_RUN,
    MODELS,
    Rows,
    Study,
    get_task,
    parse_device,
    start_study,
)

FINISHED_TRIALS_QUERY = (
    "SELECT number, params, value FROM trials WHERE state IN ('complete', 'pruned')"
    " AND outcome_code IS NOT 'paused'"
)


def kill_after_trials(study: Study, trial_count: int) -> list[Json]:
    """Kills the runner once `trial_count` trials have finished, and returns the finished trials."""
    while study.process.poll() is None:
        with suppress(RuntimeError):  # The database may not exist yet.
            if len(finished := study.run_query(FINISHED_TRIALS_QUERY)) >= trial_count:
                study.process.kill()
                study.process.wait()
                return finished
        time.sleep(0.02)
    raise RuntimeError(f"lehr exited before {trial_count} trials finished: {study.wait().output}")


def run_studies() -> Rows:
    """Kills and resumes a default study: annealing, pruning, confirmation and test evaluation."""
    trial_count = 12 if IS_DRY_RUN else 48
    for model in MODELS:
        study = start_study(model, "cuda", {"budget": {"trials": trial_count}})
        before_kill = kill_after_trials(study, trial_count // 3)
        run_cli("resume", study.directory)
        seconds = time.perf_counter() - study.start_time
        after_resume = study.run_query(FINISHED_TRIALS_QUERY)
        assert len(after_resume) == trial_count, study.run_query(
            "SELECT state, message FROM trials"
        )
        assert all(trial in after_resume for trial in before_kill)
        yield {
            "model": model,
            "data": get_task(model)["source"],
            "trials": trial_count,
            "trials_before_kill": len(before_kill),
            "seconds": seconds,
            "test_accuracy": study.read_best()["test"]["accuracy"],
        }


def run_accuracy() -> Rows:
    """Trains the start point of each default space on the CPU and the GPU, with the same seeds."""
    seeds = range(1, 3 if IS_DRY_RUN else 6)
    studies = {
        (model, device): [
            start_study(
                model,
                device,
                {"seed": seed, "budget": {"trials": 1}, "workers": 1, "confirm": False},
                {"refit": False},
            )
            for seed in seeds
        ]
        for device in ("cpu", "cuda")
        for model in MODELS
    }
    for (model, device), runs in studies.items():
        accuracies = [study.wait().read_best()["test"]["accuracy"] for study in runs]
        yield {"model": model, "device": device, "test_accuracy": accuracies}


def run_automatic_device() -> Rows:
    """Reports the device used for a study too short to need a GPU, and for a long study."""
    short_study = {"budget": {"trials": 2}, "confirm": False}
    for device in "cpu", "auto", "cuda":
        study = start_study("capsule", device, short_study, {"epochs": 3}).wait()
        used_device = parse_device(study.output)
        yield {"study": "short", "device": device, "used": used_device, "seconds": study.seconds}
    study_file = study.directory.with_name("study.yaml")
    start = time.perf_counter()
    output = run_cli("check", study_file, "--set=trainer.device=auto", "--set=budget.trials=1000")
    used_device = parse_device(output)
    yield {"study": "long", "used": used_device, "check_seconds": time.perf_counter() - start}

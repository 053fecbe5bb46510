"""Runs the lehr and Optuna studies on one core each, and retrains their best trials on new seeds.

Results are cached in build/bench/study, so an interrupted benchmark resumes. The key `ended` of a
trial is the time in seconds from the start of the tuner's process to the end of that trial.
"""

import hashlib
import json
import os
import queue
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from tools.bench.common import BIN_DIRECTORY, Json, read_cli_json
from tools.bench.study.tasks import RESULTS_DIRECTORY, TRIAL_COUNT, Task, run_or_resume_study

NEW_SEED_COUNT = 3
LEHR_TIMEOUT_SECONDS = 100
NO_INITIAL_POINTS_TIMEOUT_SECONDS = 40
Job = TypeVar("Job")
Result = TypeVar("Result")


def map_on_cores(function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Runs `jobs` on one pinned thread per core. Subprocesses inherit their thread's affinity."""
    cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    with ThreadPoolExecutor(
        cores.qsize(), initializer=lambda: os.sched_setaffinity(0, {cores.get()})
    ) as pool:
        return list(pool.map(function, jobs))


def load_or_compute(task: Task, name: str, compute: Callable[[], list[Json]]) -> list[Json]:
    path = RESULTS_DIRECTORY / task.model / f"{name}.json"
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return list(json.loads(path.read_text()))


def run_baseline(task: Task, seed: int) -> list[Json]:
    command = [sys.executable, "-m", "tools.bench.study.optuna_baseline", task.model, str(seed)]
    return load_or_compute(
        task, f"optuna-{seed}", lambda: json.loads(subprocess.check_output(command))
    )


def run_lehr(task: Task, seed: int) -> list[Json]:
    return run_with_timeout(LEHR_TIMEOUT_SECONDS, task, f"lehr-{seed}", {"seed": seed})


def run_without_initial_points(task: Task, seed: int) -> list[Json]:
    """Runs lehr on the default space, without its start point and its other initial points."""
    definition = task.load_definition()
    space = {name: spec | {"start": None} for name, spec in definition["space"].items()}
    overrides = {"seed": seed, "space": space, "constraints": definition.get("constraints")}
    name = f"no-initial-points-{seed}"
    return run_with_timeout(NO_INITIAL_POINTS_TIMEOUT_SECONDS, task, name, overrides)


def read_ended_trial_numbers(directory: Path) -> list[int]:
    """Reads study.db in-process, because `lehr query` would take CPU time from the study."""
    uri = f"{(directory / 'study.db').absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            rows = database.execute("SELECT number FROM trials WHERE state != 'running'")
            return [number for (number,) in rows]
    except sqlite3.OperationalError:  # The database or its schema does not exist yet.
        return []


def measure_end_times(timeout_seconds: int, study: Json, directory: Path) -> dict[int, float]:
    """Runs `study` and returns the wall time, including startup, at which each trial ended."""
    command = ["timeout", str(timeout_seconds), str(BIN_DIRECTORY / "lehr"), "run", "-"]
    end_times: dict[int, float] = {}
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--out", str(directory)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as runner:
        assert runner.stdin
        assert runner.stderr
        with runner.stdin:
            json.dump(study, runner.stdin)
        # The runner prints a line after it commits a trial. Only the line's arrival time is used.
        for _ in runner.stderr:
            for number in read_ended_trial_numbers(directory):
                end_times.setdefault(number, time.perf_counter() - start)
    return end_times


def run_with_timeout(timeout_seconds: int, task: Task, name: str, overrides: Json) -> list[Json]:
    """Returns the trials of a study that is terminated externally, so it has no time budget."""
    directory = RESULTS_DIRECTORY / task.model / name

    def run_study() -> list[Json]:
        shutil.rmtree(directory, ignore_errors=True)
        study = {"trainer": task.make_trainer_config(), "budget": {"trials": TRIAL_COUNT}}
        end_times = measure_end_times(timeout_seconds, study | overrides, directory)
        sql = "SELECT trial, count(*) AS epochs FROM steps WHERE repeat = 0 GROUP BY trial"
        epochs = {row["trial"]: row["epochs"] for row in read_cli_json("query", directory, sql)}
        return [
            trial | {"ended": end_times[trial["number"]], "epochs": epochs[trial["number"]]}
            for trial in read_cli_json("trials", directory)
            if trial["number"] in end_times and trial["number"] in epochs
        ]

    return load_or_compute(task, name, run_study)


def list_incumbents(trials: list[Json]) -> list[Json]:
    """Returns each trial that was the best so far. Only lehr's trials have tie-breaking metrics."""

    def get_ranking_key(trial: Json) -> tuple[float, ...]:
        metrics = trial.get("metrics", {"robustness": 0, "parameters": 0, "loss": 0})
        return trial["value"], metrics["robustness"], -metrics["parameters"], -metrics["loss"]

    incumbents: list[Json] = []
    for trial in trials:
        if trial["state"] == "complete" and (
            not incumbents or get_ranking_key(trial) > get_ranking_key(incumbents[-1])
        ):
            incumbents.append(trial)
    return incumbents


def evaluate_on_new_seeds(task: Task, seed: int, trial: Json) -> Json:
    """Retrains the parameters of `trial` with lehr on NEW_SEED_COUNT seeds.

    Returns `trial` with the keys `validation` (mean accuracy), `test` (accuracy) and `lehr_seconds`
    (duration of the slowest training run).
    """
    digest = hashlib.sha256(json.dumps([seed, trial["params"]]).encode()).hexdigest()[:12]
    directory = RESULTS_DIRECTORY / task.model / "retrained" / digest
    study = {
        "trainer": task.make_trainer_config() | trial["params"] | {"refit": False},
        "space": {},
        "seed": 1000 + seed,
        "confirm": {"top": 1, "seeds": NEW_SEED_COUNT - 1},
    }
    run_or_resume_study(directory, study)
    sql = "SELECT avg(value) AS validation, max(seconds) AS lehr_seconds FROM runs"
    [aggregates] = read_cli_json("query", directory, sql)
    test_accuracy = read_cli_json("best", directory)["test"]["accuracy"]
    return trial | dict(aggregates) | {"test": test_accuracy}

"""Soak test: kills runners and workers at random times, and compares each resumed study with an
uninterrupted one.

`tools/dev soak [KILLS [SEED]]` runs this script, and test_resume.py runs a short version.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import BIN_DIRECTORY, CliDriver, is_process_alive, wait_until
from study_factories import make_trainer_study, make_worker_study, strip_timing

CONFIRM = {"top": 2, "seeds": 2}
FINISHED_RUN_PATTERN = re.compile(r"^trial (\d+)(?: repeat (\d+))? (?:complete|pruned)", re.M)


def find_processes(working_directory):
    """Returns the executable's name, by pid, of each live process in `working_directory`."""
    executable_names = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == working_directory and is_process_alive(process.name):
                executable_names[int(process.name)] = (process / "exe").readlink().name
    return executable_names


def read_finished_runs(cli):
    """Returns the finished runs' CSV rows by (trial, repeat); none if the study does not exist."""
    sql = "SELECT * FROM runs WHERE state IN ('complete', 'pruned', 'failed')"
    sql += " AND outcome_code IS NOT 'paused'"
    rows = cli.run_unchecked("query", "out", sql, "--format", "csv").stdout.splitlines()
    return {tuple(row.split(",")[:2]): row for row in rows[1:]}


def get_phase(cli, finished_runs, trial_budget):
    if cli.run_unchecked("status", "out").returncode != 0:
        return "creation"
    if len(finished_runs) < trial_budget:
        return "search"
    repeat_count = sum(repeat != "0" for _, repeat in finished_runs)
    return "repeats" if repeat_count < CONFIRM["top"] * CONFIRM["seeds"] else "test"


def read_results(cli, out):
    """Returns the results that kills must not change."""
    best = cli.read_best(out)
    model_path = cli.directory / out / "model.safetensors"
    return {
        "trials": strip_timing(cli.read_trials(out)),
        "best_trial": best["number"],
        "repeats": strip_timing(best["repeats"]),
        "model": model_path.read_bytes() if model_path.exists() else None,
    }


def kill_random_process(cli, rng, max_delay_seconds):
    """Starts the study, and after a random delay kills the runner, a worker or both.

    Returns the kill target, or None if the study finished first, and the runner's stderr.
    """
    runner = cli.start_study()
    with suppress(subprocess.TimeoutExpired):
        runner.wait(max_delay_seconds * rng.random() ** 3)
    target = rng.choice(["runner", "worker", "both"]) if runner.poll() is None else None
    # The process reaper is a fork of the runner, so its executable is `lehr` too.
    worker_pids = [pid for pid, name in find_processes(cli.directory).items() if name != "lehr"]
    if target in ("worker", "both") and worker_pids:
        with suppress(ProcessLookupError):
            os.kill(rng.choice(worker_pids), signal.SIGKILL)
    elif target:
        target = "runner"
    if target == "worker":
        # Gives the runner time to recover before a graceful shutdown.
        time.sleep(max_delay_seconds * rng.random() / 4)
    runner.send_signal(signal.SIGTERM if target == "worker" else signal.SIGKILL)
    stderr = runner.communicate()[1]
    assert runner.returncode in (0, 130, -signal.SIGKILL, -signal.SIGTERM), stderr
    wait_until(lambda: not find_processes(cli.directory))
    return target, stderr


def assert_runs_durable(previous_runs, finished_runs, stderr):
    assert previous_runs.items() <= finished_runs.items(), "a finished run was lost or modified"
    printed_ids = [(trial, repeat or "0") for trial, repeat in FINISHED_RUN_PATTERN.findall(stderr)]
    assert set(printed_ids) <= finished_runs.keys(), "a run was printed as finished, but not stored"
    assert len(set(printed_ids) - previous_runs.keys()) == len(printed_ids), "a run finished twice"


def make_random_study(backend, recordings_path, rng):
    overrides = {"seed": rng.randrange(1000), "workers": rng.choice([1, 2, 3]), "confirm": CONFIRM}
    overrides["reproducible"] = overrides["workers"] > 1
    if backend == "worker":
        return make_worker_study("steps=8", "max_sleep=0.003", **overrides)
    trainer = {"epochs": 4, "checkpoint": "1ms", "refit": True, "device": "cpu"}
    return make_trainer_study(recordings_path, trainer, **overrides)


def run_soak_test(directory, backend, recordings_path, min_kill_count, seed):
    """Returns the number of kills by (target, phase that the study was in)."""
    cli, rng, kill_counts = CliDriver(directory), random.Random(seed), Counter()
    while kill_counts.total() < min_kill_count:
        study = make_random_study(backend, recordings_path, rng)
        cli.write_study(**study)
        start_time = time.monotonic()
        stderr = cli.run_study(out="uninterrupted").stderr
        study_seconds = time.monotonic() - start_time
        assert FINISHED_RUN_PATTERN.search(stderr), f"the progress format has changed: {stderr}"

        previous_runs = {}
        while True:
            target, stderr = kill_random_process(cli, rng, study_seconds)
            finished_runs = read_finished_runs(cli)
            assert_runs_durable(previous_runs, finished_runs, stderr)
            previous_runs = finished_runs
            if not target:
                break
            kill_counts[target, get_phase(cli, finished_runs, study["budget"]["trials"])] += 1
        assert read_results(cli, "out") == read_results(cli, "uninterrupted"), study
        for out in ("out", "uninterrupted"):
            shutil.rmtree(directory / out)
        cli.kill_processes()
    return kill_counts


def main(kill_count=1000, seed=1):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory).resolve()
        subprocess.run([BIN_DIRECTORY / "lehr-simulate", directory / "data"], check=True)
        recordings_path = directory / "data/recordings.csv"
        for backend in ("worker", "trainer"):
            kill_counts = run_soak_test(directory, backend, recordings_path, kill_count // 2, seed)
            print(f"{backend}: {kill_counts.total()} kills; all results match uninterrupted runs")
            for (target, phase), count in sorted(kill_counts.items()):
                print(f"  {target:7} {phase:9} {count}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

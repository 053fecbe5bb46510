"""Factories for small study definitions, and functions that read back what a study did."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from harness import REPOSITORY_ROOT
from scipy.io import loadmat

STUDY_SCHEMA = json.loads((REPOSITORY_ROOT / "docs/study.schema.json").read_text())
EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "studies/examples"
FIXTURES_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures"

FLOAT_SPACE = {"x": {"type": "float", "low": -1, "high": 1}}
#: Contains what a shell, a placeholder expander or an option parser would interpret.
METACHARACTER_TEXT = """a 'b' "c" $(touch d) `e` \\ {seed} é\n-f; #"""
#: A value for `per_trial.time` that a trivial trial, which takes milliseconds, never reaches.
TRIAL_TIMEOUT = "2s"

SIMULATED_CLASSES = ["healthy", "outer", "inner", "ball"]
RPM_SPLIT = {"by": "rpm", "train": [1700], "validation": [1750], "test": [1800]}


def load_yaml(text):
    """Parses YAML and reads 1e-3 as a number, as lehr and editors do. PyYAML gives a string."""
    return yaml.safe_load(re.sub(r"(?<![\w.])(\d+)(e-\d+)", r"\1.0\2", text))


def make_worker_study(*worker_options, **overrides):
    """Returns a study that runs worker.py with `worker_options`."""
    return {
        "objective": {"metric": "loss", "goal": "minimize"},
        "budget": {"trials": 20},
        "space": FLOAT_SPACE,
        "worker": [sys.executable, str(Path(__file__).with_name("worker.py")), *worker_options],
    } | overrides


def make_command_study(command, **overrides):
    return {
        "objective": {"goal": "minimize"},
        "budget": {"trials": 3},
        "space": FLOAT_SPACE,
        "command": command,
    } | overrides


def make_shell_study(script, *arguments, **overrides):
    """Returns a study that runs `script` in sh, with `arguments` as $1, $2 and so on."""
    return make_command_study(["sh", "-c", script, "sh", *arguments]) | overrides


def make_trainer_study(recordings_path, trainer_overrides=None, **overrides):
    data = {"recordings": str(recordings_path), "window": 1024, "hop": 512}
    return {
        "budget": {"trials": 4},
        "workers": 2,
        "space": {"learning_rate": {"type": "float", "low": 1e-3, "high": 1e-2, "log": True}},
        "trainer": {"model": "wdcnn", "epochs": 2, "kernels": [3, 3], "data": data}
        | (trainer_overrides or {}),
    } | overrides


def get_simulated_path(simulated_recordings, label, rpm=1800):
    return simulated_recordings.parent / f"simulated_{label}_{rpm}.mat"


def list_test_paths(simulated_recordings):
    """Returns the recordings in the test part of RPM_SPLIT."""
    return [get_simulated_path(simulated_recordings, label) for label in SIMULATED_CLASSES]


def load_simulated_samples(simulated_recordings, label, rpm=1800):
    return loadmat(get_simulated_path(simulated_recordings, label, rpm))["simulated"].ravel()


def assert_predict_reproduces_test(cli, test_paths, *predict_options):
    """Asserts that the saved model gives the stored confusion matrix and accuracy.

    `test_paths` holds the test recording of each of SIMULATED_CLASSES, in that order.
    """
    rows = cli.read_json("predict", "out", *test_paths, "--windows", *predict_options)
    counts = Counter((row["file"], row["label"]) for row in rows)
    confusion = [[counts[str(path), label] for label in SIMULATED_CLASSES] for path in test_paths]
    best = cli.read_best()
    assert confusion == best["diagnosis"]["confusion"]
    assert np.trace(confusion) / len(rows) == pytest.approx(best["test"]["accuracy"])


def read_worker_requests(cli):
    """Returns the requests that worker.py has logged, without a partially written last line."""
    path = cli.directory / "requests"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def release_blocked_trials(cli):
    """Creates the file `unblock`, for which `block_at` in worker.py and some scripts wait."""
    (cli.directory / "unblock").touch()


def read_first_log_line(cli, trial_number=0):
    """Parses the first line of a trial's log as JSON."""
    log = (cli.directory / f"out/trials/{trial_number}/log.txt").read_text()
    return json.loads(log.splitlines()[0])


def read_states(cli, out="out"):
    return [trial["state"] for trial in cli.read_trials(out)]


def read_outcomes(cli, out="out"):
    """Returns (state, outcome_code) for each trial."""
    return [(trial["state"], trial["outcome_code"]) for trial in cli.read_trials(out)]


def read_stop_code(cli, out="out"):
    return cli.read_status(out)["stop_code"]


def strip_timing(trials):
    """Returns the records without the keys that depend on scheduling or on the clock."""
    timing_keys = ("worker", "started", "seconds")
    return [
        {key: value for key, value in trial.items() if key not in timing_keys} for trial in trials
    ]

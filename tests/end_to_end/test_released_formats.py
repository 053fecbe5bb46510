"""Studies that released versions stored must open with all their data, migrate and resume.

The fixtures were created in the directory /project and must never be regenerated.
test_storage.py covers study-1.db and study-2.db.
"""

import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from harness import BIN_DIRECTORY, TIMEOUT_SECONDS
from study_factories import FIXTURES_DIRECTORY

CURRENT_SCHEMA_VERSION = 4
PYTHON_FIXTURE_DIRECTORY = FIXTURES_DIRECTORY / "python-study-2"
PYTHON_STUDY = "runs/objective"

#: The excluded trials of study-2-finished.db.
EXCLUSION_CODES = (
    dict.fromkeys([0, 1, 2, 3, 4], "program_changed")
    | dict.fromkeys([6, 7, 16, 19], "removed_parameter")
    | dict.fromkeys([8, 12, 14, 15, 18], "missing_parameter")
    | dict.fromkeys([10, 11], "outside_space")
)


def install_database(cli, fixture_name):
    """Copies a fixture to out/study.db, writes its study file, and returns the database's path."""
    (cli.directory / "out").mkdir()
    path = cli.directory / "out/study.db"
    shutil.copy(FIXTURES_DIRECTORY / fixture_name, path)
    [study] = cli.run_query("SELECT source FROM study")
    (cli.directory / "study.yaml").write_text(study["source"])
    return path


def read_schema_version(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def collect_codes(trials, key):
    return {trial["number"]: trial[key] for trial in trials if trial[key]}


def test_finished_schema_2_study_is_readable_with_backfilled_codes(cli):
    path = install_database(cli, "study-2-finished.db")
    trials = cli.read_trials()
    assert len(trials) == 24
    assert collect_codes(trials, "exclusion_code") == EXCLUSION_CODES
    assert trials[10]["set_aside"] == "it lies outside the space"
    failed_codes = dict.fromkeys([0, 1, 2, 3, 4, 7], "unknown")
    violation_codes = dict.fromkeys([6, 23], "limit_violated")
    assert collect_codes(trials, "outcome_code") == failed_codes | violation_codes
    rows = cli.run_query("SELECT number, exclusion_code FROM results")
    assert collect_codes(rows, "exclusion_code") == EXCLUSION_CODES

    status = cli.read_status()
    assert (status["state"], status["stop_code"]) == ("finished", "trial_budget")
    assert status["ending"] == "the budget of trials is spent"
    assert cli.read_best()["number"] == 20

    cli("resume", "out")
    assert path.read_bytes() == (FIXTURES_DIRECTORY / "study-2-finished.db").read_bytes()


def test_finished_schema_2_study_migrates_and_resumes_with_larger_budget(cli):
    path = install_database(cli, "study-2-finished.db")
    original_trials = cli.read_trials()
    cli.run_study("--trials", 30)
    trials = cli.read_trials()
    assert trials[:24] == original_trials
    assert [trial["state"] for trial in trials[24:]] == ["complete"] * 6
    assert collect_codes(trials, "exclusion_code") == EXCLUSION_CODES
    assert cli.read_status()["stop_code"] == "trial_budget"
    assert read_schema_version(path) == CURRENT_SCHEMA_VERSION


def test_schema_3_study_is_readable_and_resumable(cli):
    """The fixture ran four trials, and was then extended to six with a narrower range."""
    path = install_database(cli, "study-3.db")
    assert read_schema_version(path) == 3
    original_trials = cli.read_trials()
    assert collect_codes(original_trials, "outcome_code") == {1: "nonzero_exit", 2: "non_finite"}
    assert collect_codes(original_trials, "exclusion_code") == {3: "outside_space"}
    assert cli.read_status()["stop_code"] == "trial_budget"

    cli.run_study("--trials", 8)
    trials = cli.read_trials()
    assert trials[:6] == original_trials
    assert [trial["state"] for trial in trials[6:]] == ["complete"] * 2
    assert read_schema_version(path) == CURRENT_SCHEMA_VERSION
    assert (trials[0]["distributions"], trials[0]["user_attrs"]) == (None, {})
    rows = cli.run_query("SELECT trial FROM runs WHERE start_time IS NOT NULL ORDER BY trial")
    assert [row["trial"] for row in rows] == [6, 7]


def test_schema_4_dynamic_study_is_readable_and_resumable(cli):
    """The fixture was killed in trial 6, between its two requests."""
    path = install_database(cli, "study-4.db")
    assert read_schema_version(path) == 4
    original_trials = cli.read_trials()
    assert [trial["state"] for trial in original_trials] == ["complete"] * 6 + ["interrupted"]
    assert original_trials[0]["distributions"]["x"] == {"type": "float", "low": 0, "high": 1}
    assert original_trials[0]["user_attrs"] == {"shell": "sh"}
    assert list(original_trials[6]["params"]) == ["x"]

    cli.run_study()
    trials = cli.read_trials()
    assert trials[:6] == original_trials[:6]
    assert [trial["state"] for trial in trials[6:]] == ["complete"] * 2
    assert trials[6]["value"] == trials[6]["params"]["x"] == original_trials[6]["params"]["x"]
    assert cli.run_query("SELECT count(n) AS count FROM results") == [{"count": 8}]


@pytest.fixture
def python_study_trials(cli):
    """Installs the stored `lehr.tune` study with this machine's paths, and returns its trials."""
    if sys.version_info[:2] != (3, 13):
        pytest.skip("the fixture's pickle and fingerprint contain Python 3.13 bytecode")
    study_directory = cli.directory / PYTHON_STUDY
    shutil.copytree(PYTHON_FIXTURE_DIRECTORY, study_directory)
    shutil.move(study_directory / "tune.py", cli.directory)
    with closing(sqlite3.connect(study_directory / "study.db")) as database, database:
        database.execute(
            "UPDATE study SET folder = ?, definition = replace(definition, ?, ?)",
            [str(cli.directory), "/project/env/bin/python", sys.executable],
        )
    # The file has two pickles: sys.path, which is replaced, and the function, which is kept.
    [pickle_path] = study_directory.glob("function-*.pickle")
    with pickle_path.open("rb") as file:
        pickle.load(file)
        function_bytes = file.read()
    pickle_path.write_bytes(pickle.dumps(list(map(os.path.abspath, sys.path))) + function_bytes)
    cli.env["PYTHONPATH"] = str(BIN_DIRECTORY.parent / "python")

    trials = cli.read_trials(PYTHON_STUDY)
    assert len(trials) == 8
    assert [trial["state"] for trial in trials[2:5]] == ["pruned", "complete", "failed"]
    return trials


def assert_python_study_has_resumed(cli, original_trials):
    """The expected results follow from the function in the fixture's tune.py."""
    trials = cli.read_trials(PYTHON_STUDY)
    assert trials[:8] == original_trials
    assert [trial["state"] for trial in trials[8:]] == ["complete", "pruned", "failed", "complete"]
    assert trials[10]["outcome_code"] == "program_error"
    assert trials[11]["value"] == 2 * abs(trials[11]["params"]["x"] - 0.25)
    assert cli.run_query("SELECT text FROM changes", PYTHON_STUDY) == []


def test_python_study_resumes_from_stored_pickle(cli, python_study_trials):
    cli("resume", PYTHON_STUDY, "--trials", 12)
    assert_python_study_has_resumed(cli, python_study_trials)


def test_python_study_resumes_from_script_with_same_fingerprint(cli, python_study_trials):
    subprocess.run(
        [sys.executable, "tune.py", "12"],
        cwd=cli.directory,
        env=cli.env,
        check=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert_python_study_has_resumed(cli, python_study_trials)
    pickle_names = [path.name for path in (cli.directory / PYTHON_STUDY).glob("*.pickle")]
    assert pickle_names == ["function-f1e861b1ad39.pickle"]

"""The inputs that lehr watches by default, and projects that are copied or moved."""

import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from harness import TIMEOUT_SECONDS, wait_until
from study_factories import (
    make_command_study,
    make_shell_study,
    make_trainer_study,
    release_blocked_trials,
)

import lehr

TUNE_SCRIPT = """
import sys
import lehr
import model

def objective(trial):
    import lazy
    return model.OFFSET + lazy.OFFSET

space = {"x": {"type": "float", "low": 0, "high": 1}}
lehr.tune(objective, space, goal="minimize", trials=int(sys.argv[1]), name="objective")
"""


def read_values(cli, out="out"):
    return [trial["value"] for trial in cli.read_trials(out)]


@pytest.fixture
def project(cli):
    """Makes the subdirectory `original` the working directory of `cli`, and returns it."""
    cli.directory /= "original"
    cli.directory.mkdir()
    return cli.directory


def run_tune_script(cli, trial_count):
    cli.env["PYTHONPATH"] = str(Path(lehr.__file__).parents[1])
    return subprocess.run(
        [sys.executable, "-B", "tune.py", str(trial_count)],
        cwd=cli.directory,
        env=cli.env,
        capture_output=True,
        text=True,
        check=False,
        timeout=TIMEOUT_SECONDS,
    )


@pytest.fixture
def python_project(cli, project):
    (project / "tune.py").write_text(TUNE_SCRIPT)
    (project / "model.py").write_text("OFFSET = 1")
    (project / "lazy.py").write_text("OFFSET = 0")
    result = run_tune_script(cli, 2)
    assert result.returncode == 0, result.stderr
    return project


def test_edited_input_is_rejected_but_existing_output_is_not(cli):
    (cli.directory / "offset.txt").write_text("1")
    (cli.directory / "calls.txt").write_text("from an earlier run\n")
    cli.write_study(**make_shell_study('echo x >> "$2"; cat "$1"', "offset.txt", "calls.txt"))
    cli.run_study()
    (cli.directory / "calls.txt").write_text("")
    cli.run_study("--trials", 4)
    cli("resume", "out", "--trials", 5)

    (cli.directory / "offset.txt").write_text("2")
    stderr = cli.run_study("--trials", 6, exit_code=2).stderr
    assert "offset.txt has changed" in stderr
    assert "calls.txt" not in stderr
    assert read_values(cli) == [1] * 5


def test_config_edited_during_first_trial_stops_study_without_mixing_results(cli):
    (cli.directory / "settings.txt").write_text("1")
    script = 'cat "$1"; touch ready; until [ -e unblock ]; do sleep 0.01; done'
    cli.write_study(**make_shell_study(script, "settings.txt", budget={"trials": 9}))
    runner = cli.start_study()
    wait_until((cli.directory / "ready").exists)
    (cli.directory / "edited").write_text("22")
    (cli.directory / "edited").rename(cli.directory / "settings.txt")
    release_blocked_trials(cli)
    assert "settings.txt has changed while the study was running" in runner.communicate()[1]
    assert [value for value in read_values(cli) if value is not None] == [1]

    (cli.directory / "settings.txt").write_text("1")
    cli("resume", "out")
    assert read_values(cli) == [1] * 9


def test_watching_the_project_directory_ignores_the_study_file_and_study_directory(cli):
    (cli.directory / "notes.txt").write_text("")
    for trial_count in (2, 3):
        cli.write_study(**make_shell_study("echo 1", watch=["."], budget={"trials": trial_count}))
        cli.run_study()
    cli("resume", "out", "--trials", 4)

    (cli.directory / "notes.txt").unlink()
    assert "notes.txt was removed" in cli.run_study("--trials", 5, exit_code=2).stderr
    cli.run_study("--trials", 5, "--same-program")
    cli.run_study("--trials", 6)
    assert read_values(cli) == [1] * 6


def test_changed_environment_variable_is_reported_without_its_value(cli):
    cli.write_study(**make_shell_study("echo 1", env={"TOKEN": "first-secret"}))
    cli.run_study()
    stderr = cli.run_study("--set", "env.TOKEN=second-secret", exit_code=2).stderr
    assert "env.TOKEN has changed" in stderr
    assert "-secret" not in stderr


def test_every_command_uses_the_files_of_a_copied_project(cli, project):
    (project / "train.sh").write_text("echo 1")
    cli.write_study(**make_command_study(["sh", "train.sh", "{x}"]))
    cli.run_study()
    copy = shutil.copytree(project, project.with_name("copy"))
    (copy / "train.sh").write_text("echo 2")

    assert f"# {copy}\n" in cli("best", copy / "out", "--format", "yaml").stdout
    assert [row["value"] for row in cli.read_json("rerun", copy / "out", 0)] == [1, 2]
    assert "train.sh has changed" in cli("resume", copy / "out", "--trials", 4, exit_code=2).stderr
    cli("branch", copy / "out", "--trials", 1)
    assert read_values(cli, copy / "out-2") == [2]
    cli("resume", copy / "out", "--trials", 4, "--same-program")
    assert read_values(cli, copy / "out") == [1, 1, 1, 2]


def test_moved_trainer_study_finds_recordings_with_absolute_path(
    cli, project, simulated_recordings
):
    table_path = shutil.copytree(simulated_recordings.parent, project / "data") / "recordings.csv"
    cli.write_study(**make_trainer_study(table_path, confirm=False, budget={"trials": 1}))
    cli.run_study()
    cli.directory = project.rename(project.with_name("moved"))

    assert (
        str(cli.directory / "data/recordings.csv") in cli("best", "out", "--format", "yaml").stdout
    )
    cli("resume", "out", "--trials", 2)
    assert cli.read_status()["complete"] == 2
    assert cli.read_json("predict", "out", "data/simulated_ball_1800.mat")


@pytest.mark.parametrize("module_file", ["model.py", "lazy.py"])
def test_python_study_rejects_edited_local_module(cli, python_project, module_file):
    (python_project / module_file).write_text("OFFSET = 50")
    assert f"{module_file} has changed" in run_tune_script(cli, 3).stderr
    assert read_values(cli, "runs/objective") == [1, 1]


def convert_to_released_format(study_directory):
    """Removes the watched modules, and stores sys.path without the working directory."""
    with closing(sqlite3.connect(study_directory / "study.db")) as database, database:
        database.execute("DELETE FROM data_files")
        database.execute("UPDATE study SET definition = json_remove(definition, '$.watch')")
    [pickle_path] = study_directory.glob("function-*.pickle")
    with pickle_path.open("rb") as file:
        contents = pickle.dumps(pickle.load(file)["path"]) + file.read()
    pickle_path.write_bytes(contents)


@pytest.mark.parametrize("is_released_format", [False, True])
def test_copied_python_study_imports_its_own_modules(cli, python_project, is_released_format):
    if is_released_format:
        convert_to_released_format(python_project / "runs/objective")
    cli.directory = shutil.copytree(python_project, python_project.with_name("copy"))
    (python_project / "model.py").write_text("OFFSET = 50")
    for trial_count in (3, 4):
        cli("resume", "runs/objective", "--trials", trial_count)
    assert read_values(cli, "runs/objective") == [1] * 4

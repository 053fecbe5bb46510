"""Files that lehr must not overwrite, failed writes, permissions, and a missing model."""

import csv
import os
import resource
import shutil
import stat

import pytest
from harness import TIMEOUT_SECONDS
from study_factories import make_command_study, make_shell_study, make_trainer_study
from test_storage import drop_dac_override, start_blocked_runner


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_deleted_directory_stops_runner_during_a_trial(cli):
    runner = start_blocked_runner(cli, 1)
    shutil.rmtree(cli.directory / "out", ignore_errors=True)
    stderr = runner.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert runner.returncode == 1
    assert "was deleted" in stderr
    assert "lehr resume" not in stderr


@pytest.mark.parametrize("name", ["trials/0/log.txt", "reruns/0/notes.txt", "model.safetensors"])
def test_new_study_refuses_directory_with_conflicting_file(cli, simulated_recordings, name):
    path = cli.directory / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text("user data")
    cli.write_study(**make_trainer_study(simulated_recordings))
    top_level_name = name.split("/")[0]
    assert f"out/{top_level_name} already exists" in cli.run_study(exit_code=2).stderr
    assert os.listdir(cli.directory / "out") == [top_level_name]
    assert path.read_text() == "user data"


def test_report_replaces_only_an_earlier_report(cli):
    cli.write_study(**make_command_study(["echo", "{x}"]))
    user_paths = [cli.directory / name for name in ("index.html", "report.html.part")]
    for path in user_paths:
        path.write_text("user data")
    cli.run_study(out=".")
    for _ in range(2):
        cli("report", ".")
    assert "not written by lehr" in cli("report", ".", "--out", "index.html", exit_code=2).stderr
    assert [path.read_text() for path in user_paths] == ["user data"] * 2


def test_missing_or_replaced_model_is_trained_again(cli, simulated_recordings):
    study = make_trainer_study(simulated_recordings, {"epochs": 1}, budget={"trials": 1})
    cli.write_study(**study, confirm=False)
    cli.run_study()
    path = cli.directory / "out/model.safetensors"
    original_bytes, original_best = path.read_bytes(), cli.read_best()

    path.unlink()
    shutil.rmtree(cli.directory / "out/trials")
    assert "model.safetensors is missing" in cli("status", "out").stderr
    cli("resume", "out")
    assert path.read_bytes() == original_bytes

    path.write_text("user data")
    assert "is not the model" in cli("export", "out", "--onnx", "a.onnx", exit_code=2).stderr
    cli.run_study()
    assert path.read_bytes() == original_bytes
    assert path.with_name("model-replaced.safetensors").read_text() == "user data"
    assert cli.read_best() == original_best

    for _ in range(2):
        cli("export", "out", "--onnx", "a.onnx")
    (cli.directory / "b.onnx").write_text("user data")
    assert "not written by lehr" in cli("export", "out", "--onnx", "b.onnx", exit_code=2).stderr


def test_failed_write_to_stdout_is_an_error(cli):
    cli.write_study(**make_command_study(["echo", "{x}"], optimizer="random"))
    cli.run_study("--trials", 40)
    commands = [["--help"], ["status", "out"], ["best", "out", "--format", "yaml"]]
    commands += [["trials", "out", "--format", name] for name in ("table", "json", "csv")]
    for redirection in (">/dev/full", ">&-"):
        cli.command_prefix = ["sh", "-c", f'exec "$@" {redirection}', "sh"]
        for command in commands:
            assert "cannot write to standard output" in cli(*command, exit_code=1).stderr


def test_file_size_limit_is_an_error_and_leaves_no_partial_file(cli):
    cli.write_study(**make_command_study(["echo", "{x}"], optimizer="random"))
    cli.run_study()
    cli.preexec_fn = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert "out/report.html: File too large" in cli("report", "out", exit_code=1).stderr
    assert not list(cli.directory.glob("out/report*"))
    assert "study.db: write failed" in cli.run_study("--trials", 9999, exit_code=1).stderr
    cli.preexec_fn = None
    assert cli.read_status()["complete"] >= 3


def test_files_are_no_more_readable_than_the_study_file(cli):
    cli.preexec_fn = lambda: os.umask(0o022)
    cli.write_study(**make_shell_study("echo $TOKEN $1; echo 1", "{x}", env={"TOKEN": "example"}))
    study_path = cli.directory / "study.yaml"
    study_path.chmod(0o644)
    cli.run_study()
    assert get_mode(cli.directory / "out/study.db") == 0o644

    study_path.chmod(0o600)
    cli.run_study("--trials", 4)
    cli("rerun", "out", 0)
    cli("branch", "out", "--out", "branch")
    paths = [*cli.directory.glob("*/study.db*"), *cli.directory.glob("*/trials")]
    paths.append(cli.directory / "out/reruns")
    assert len(paths) >= 5
    assert [path for path in paths if get_mode(path) & 0o077] == []


def test_unwritable_wal_files_do_not_block_the_owner(cli):
    """Another account's SQLite client leaves such files."""
    runner = start_blocked_runner(cli, 3, budget={"trials": 5})
    runner.kill()
    runner.wait()
    for suffix in ("wal", "shm"):
        (cli.directory / f"out/study.db-{suffix}").chmod(0o444)
    finished_trials = cli.read_trials()[:3]
    (cli.directory / "unblock").touch()
    cli.preexec_fn = drop_dac_override
    cli("resume", "out")
    assert cli.read_trials()[:3] == finished_trials
    assert cli.read_status()["complete"] == 5


def test_output_distinguishes_parameters_from_built_in_columns(cli):
    large_integer = 2**53 + 1
    space = {"seed": {"type": "choice", "values": [large_integer]}}
    cli.write_study(**make_shell_study("echo 1", "{seed}", space=space))
    cli.run_study()
    (row,) = csv.DictReader(cli("trials", "out", "--format", "csv").stdout.splitlines())
    assert "seed" not in row
    assert row["params.seed"] == str(large_integer)
    (record,) = cli.read_json("trials", "out", "--columns", "seed,trial.seed")
    assert record == {"seed": large_integer, "trial.seed": int(row["trial.seed"])}
    assert str(large_integer) in cli("trials", "out").stdout


def test_status_counts_add_up(cli):
    runner = start_blocked_runner(cli, 2)
    runner.kill()
    runner.wait()
    assert "2 of 20: 2 complete; not counted: 1 interrupted" in cli("status", "out").stdout


def test_status_says_that_repeats_selected_the_trial(cli):
    script = "case $LEHR_TRIAL_DIR in */0) echo 1;; */0-repeat-*) echo 9;; *) echo 2;; esac"
    confirm = {"top": 2, "seeds": 2}
    cli.write_study(**make_shell_study(script, "{x}", budget={"trials": 2}, confirm=confirm))
    cli.run_study()
    stdout = cli("status", "out").stdout
    assert "selected    trial 1, value 2; chosen by its repeats on new seeds (mean 2)" in stdout
    assert "best run    trial 0, value 1" in stdout

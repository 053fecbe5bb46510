"""Studies that are resumed after their search space, program or recordings have changed."""

import shutil
import sys

import pytest
from harness import wait_until
from study_factories import (
    FLOAT_SPACE,
    make_command_study,
    make_shell_study,
    make_trainer_study,
    make_worker_study,
    read_worker_requests,
    release_blocked_trials,
)

Y_PARAMETER = {"type": "int", "low": 1, "high": 3}


def list_included_trials(cli):
    trials = cli.read_trials()
    assert all(bool(trial["set_aside"]) == bool(trial["exclusion_code"]) for trial in trials)
    return [trial for trial in trials if not trial["exclusion_code"]]


def read_exclusion_codes(cli):
    return [trial["exclusion_code"] for trial in cli.read_trials()]


def test_wider_range_and_new_choice_keep_every_trial(cli):
    space = FLOAT_SPACE | {"kind": {"type": "choice", "values": ["a", "b"]}}
    cli.write_study(**make_worker_study("steps=6", space=space))
    cli.run_study()
    original_trials = cli.read_trials()
    overrides = ["--set", "space.x.high=50", "--set", "space.kind.values=[c, b, a]"]
    stderr = cli.run_study("--trials", 40, *overrides).stderr
    assert "changed: space.x.high: was 1, is now 50" in stderr
    assert "20 of 20 trials included" in stderr
    assert list_included_trials(cli)[:20] == original_trials
    assert "c" in {trial["params"]["kind"] for trial in cli.read_trials()}
    assert len(read_worker_requests(cli)) == 40
    assert {row["trial"] for row in cli.run_query("SELECT trial FROM changes")} == {20}


@pytest.mark.parametrize("optimizer", ["anneal", "classic", "random"])
def test_narrower_range_excludes_trials_until_widened_again(cli, optimizer):
    cli.write_study(**make_worker_study("steps=6", optimizer=optimizer))
    cli.run_study("--set", "queue={x: 0.3}")
    stderr = cli.run_study("--trials", 30, "--set", "space.x.high=0").stderr
    assert "excluded because the point is outside the search space" in stderr
    trials = cli.read_trials()
    assert list_included_trials(cli) == [trial for trial in trials if trial["params"]["x"] <= 0]
    assert set(read_exclusion_codes(cli)) == {None, "outside_space"}
    assert cli.read_best()["params"]["x"] <= 0

    cli.run_study("--trials", 31)
    assert (len(list_included_trials(cli)), cli.read_best()["number"]) == (31, 0)


def test_new_parameter_excludes_trials_until_previous_value_is_given(cli):
    cli.write_study(**make_shell_study("echo $1", "{x}"))
    cli.run_study()
    space = FLOAT_SPACE | {"y": Y_PARAMETER}
    cli.write_study(**make_shell_study("echo $1", "{x}", "--y", "{y}", space=space))
    assert (
        "3 excluded because the value of parameter y is unknown"
        in cli.run_study("--trials", 4).stderr
    )
    assert read_exclusion_codes(cli) == ["missing_parameter"] * 3 + [None]
    assert cli.read_best()["number"] == 3

    cli.run_study("--trials", 5, "--set", "space.y.was=2")
    assert [trial["params"]["y"] for trial in list_included_trials(cli)[:3]] == [2, 2, 2]


def test_literal_argument_can_become_parameter_if_previous_value_is_given(cli):
    cli.write_study(**make_shell_study("echo $1", "{x}", "--y", "2"))
    cli.run_study()
    space = FLOAT_SPACE | {"y": Y_PARAMETER}
    cli.write_study(**make_shell_study("echo $1", "{x}", "--y", "{y}", space=space))
    assert "command: was" in cli.run_study(exit_code=2).stderr

    cli.run_study("--trials", 5, "--set", "space.y.was=2")
    assert [trial["params"]["y"] for trial in list_included_trials(cli)[:3]] == [2, 2, 2]


def test_removed_parameter_excludes_trials(cli):
    cli.write_study(**make_worker_study(space=FLOAT_SPACE | {"y": Y_PARAMETER}))
    cli.run_study("--trials", 3)
    cli.write_study(**make_worker_study())
    cli.run_study("--trials", 4)
    assert read_exclusion_codes(cli) == ["removed_parameter"] * 3 + [None]


def test_trainer_backfills_new_parameters_and_retrains_deleted_model(cli, simulated_recordings):
    study = make_trainer_study(simulated_recordings, confirm=False)
    cli.write_study(**study)
    cli.run_study()
    del study["trainer"]["epochs"]
    study["space"] |= {
        "epochs": {"type": "int", "low": 1, "high": 3},
        "batch_size": {"type": "ordinal", "values": [32, 64]},
    }
    cli.write_study(**study)
    cli.run_study("--trials", 5)
    backfilled = [trial["params"] for trial in list_included_trials(cli)[:4]]
    assert [(params["epochs"], params["batch_size"]) for params in backfilled] == [(2, 32)] * 4

    # Narrows the space to one trial whose weights were deleted because it was not the best.
    trial = next(
        trial
        for trial in cli.read_trials()
        if not (cli.directory / f"out/trials/{trial['number']}").exists()
    )
    study["space"] = {
        name: {"type": "choice", "values": [value]} for name, value in trial["params"].items()
    }
    cli.write_study(**study)
    cli.run_study("--trials", 5)
    best = cli.read_best()
    assert best["number"] == trial["number"]
    assert "test" in best


@pytest.fixture
def finished_script_study(cli):
    """Eight trials of train.py. The study watches model.py; notes.txt is its log."""
    (cli.directory / "model.py").write_text("SIZE = 1")
    (cli.directory / "train.py").write_text("import sys; print(abs(float(sys.argv[1]) - 0.5))")
    (cli.directory / "notes.txt").write_text("output")
    command = [sys.executable, "train.py", "{x}", "--log", "notes.txt"]
    cli.write_study(**make_command_study(command, watch=["model.py"], budget={"trials": 8}))
    cli.run_study()


@pytest.mark.usefixtures("finished_script_study")
@pytest.mark.parametrize("file_name", ["train.py", "model.py"])
def test_edited_script_is_rejected_without_same_program_flag(cli, file_name):
    (cli.directory / "notes.txt").write_text("new output")
    cli("resume", "out", "--trials", 9)
    with open(cli.directory / file_name, "a") as file:
        file.write("  # A comment.")
    stderr = cli("resume", "out", "--trials", 10, exit_code=2).stderr
    assert f"{file_name} has changed" in stderr
    assert "--same-program" in stderr
    cli("resume", "out", "--trials", 10, "--same-program")
    cli("resume", "out", "--trials", 11)
    assert len(list_included_trials(cli)) == 11


@pytest.mark.usefixtures("finished_script_study")
def test_branch_starts_from_best_trials_and_preserves_source_study(cli):
    original_trials = cli.read_trials()
    (cli.directory / "train.py").write_text("print(7)")
    cli("branch", "out/")
    cli("branch", "out", "study.yaml", "--trials", 2)
    assert cli.read_trials() == original_trials
    assert [trial["value"] for trial in cli.read_trials("out-2")] == [7] * 8
    assert cli.read_trials("out-3")[0]["params"] == cli.read_best()["params"]
    cli.run_study("--trials", 3, out="out-3")


def test_script_edited_during_study_aborts_before_next_trial(cli):
    script = "touch ready; until [ -e unblock ]; do sleep 0.01; done; echo 1"
    (cli.directory / "train.sh").write_text(script)
    cli.write_study(**make_command_study(["sh", "train.sh"]))
    runner = cli.start_study()
    wait_until((cli.directory / "ready").exists)
    (cli.directory / "edited.sh").write_text("echo 2")
    (cli.directory / "edited.sh").rename(cli.directory / "train.sh")
    release_blocked_trials(cli)
    assert "train.sh has changed while the study was running" in runner.communicate()[1]
    assert [trial["value"] for trial in cli.read_trials()] == [1]


def test_changed_recordings_reject_resume_but_allow_branch(cli, simulated_recordings):
    data_directory = shutil.copytree(simulated_recordings.parent, cli.directory / "data")
    table_path = data_directory / "recordings.csv"
    cli.write_study(**make_trainer_study(table_path, confirm=False))
    cli.run_study()
    table_path.write_text("\n".join(table_path.read_text().splitlines()[:-1]))
    stderr = cli("resume", "out", "--trials", 5, "--same-program", exit_code=2).stderr
    assert "data: recordings.csv has changed" in stderr
    cli("branch", "out", "--trials", 1)
    assert cli.read_trials("out-2")[0]["params"] == cli.read_best()["params"]

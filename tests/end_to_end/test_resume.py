"""Resuming studies after a kill or a signal, restoring checkpoints, and rerunning a trial."""

import signal

import pytest
from harness import is_process_alive, wait_until
from soak import run_soak_test
from study_factories import (
    make_trainer_study,
    make_worker_study,
    read_states,
    read_stop_code,
    read_worker_requests,
    release_blocked_trials,
    strip_timing,
)


def start_blocked_runner(cli, block_at):
    """Starts the study, and waits for the run that worker.py's option `block_at` names."""
    runner = cli.start_study()
    if block_at == "repeat":
        cli.wait_for_row("SELECT 1 FROM runs WHERE repeat > 0")
    else:
        cli.wait_for_row(f"SELECT 1 FROM trials WHERE number = {block_at}")
    return runner


def read_finished_trials(cli):
    """Clears `accepted`, which in a reproducible study can be set after the trial has finished."""
    return [
        trial | {"accepted": None}
        for trial in cli.read_trials()
        if trial["state"] not in ("running", "interrupted")
    ]


@pytest.mark.parametrize("block_at", ["0", "13", "repeat"])
@pytest.mark.parametrize("worker_count", [1, 3])
def test_killed_and_resumed_study_matches_uninterrupted_study(cli, worker_count, block_at):
    options = ["steps=8", "max_sleep=0.003", f"block_at={block_at}"]
    overrides = {"workers": worker_count, "reproducible": worker_count > 1, "confirm": True}
    cli.write_study(**make_worker_study(*options, **overrides))
    runner = start_blocked_runner(cli, block_at)
    runner.kill()
    runner.wait()
    wait_until(
        lambda: not any(is_process_alive(request["pid"]) for request in read_worker_requests(cli))
    )
    trials_before_kill, request_count = read_finished_trials(cli), len(read_worker_requests(cli))
    assert cli.read_status()["state"] == "interrupted"
    assert read_stop_code(cli) is None
    assert "running" not in read_states(cli)

    release_blocked_trials(cli)
    cli("resume", "out")
    finished_trials = read_finished_trials(cli)
    assert all(trial in finished_trials for trial in trials_before_kill)
    new_requests = read_worker_requests(cli)[request_count:]
    resumed_numbers = {request["trial"] for request in new_requests if "repeat" not in request}
    assert resumed_numbers.isdisjoint(trial["number"] for trial in trials_before_kill)

    cli.run_study(out="uninterrupted")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("uninterrupted"))
    assert "pruned" in read_states(cli)
    assert cli.read_best()["number"] == cli.read_best("uninterrupted")["number"]


def test_trial_printed_as_finished_survives_kill(cli):
    cli.write_study(
        **make_worker_study("steps=1", "max_sleep=0.004", workers=3, budget={"trials": 1500})
    )
    for line_count in (1, 7, 60, 2, 150):
        runner = cli.start_study()
        runner.stderr.readline()  # The header precedes the "trial N ..." lines.
        printed_numbers = {int(runner.stderr.readline().split()[1]) for _ in range(line_count)}
        runner.kill()
        runner.wait()
        assert printed_numbers <= {trial["number"] for trial in read_finished_trials(cli)}
    cli("resume", "out")
    trials = cli.read_trials()
    assert [trial["number"] for trial in trials] == list(range(1500))
    assert {trial["state"] for trial in trials} == {"complete"}
    points = [trial["params"]["x"] for trial in trials if trial["generator"] != "repeat"]
    assert len(set(points)) == len(points) >= 1499


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_interrupts_trial_and_resume_reruns_it(cli, signal_number):
    cli.write_study(**make_worker_study("block_at=4"))
    runner = start_blocked_runner(cli, "4")
    assert "already running" in cli("resume", "out", exit_code=2).stderr
    runner.send_signal(signal_number)
    assert "lehr resume out" in runner.communicate()[1]
    assert runner.returncode == 130
    interrupted = cli.read_trials()[-1]
    assert (interrupted["number"], interrupted["state"]) == (4, "interrupted")

    release_blocked_trials(cli)
    cli("resume", "out")
    resumed = cli.read_trials()[4]
    assert resumed["state"] == "complete"
    assert (resumed["params"], resumed["seed"]) == (interrupted["params"], interrupted["seed"])


def test_trial_budget_is_cumulative_and_finished_study_is_unchanged_by_resume(cli):
    cli.write_study(**make_worker_study())
    cli.run_study("--trials", 5)
    status = cli.read_status()
    assert status["stop_code"] == "trial_budget"
    cli("resume", "out")
    cli.run_study("--trials", 5)
    assert cli.read_status() == status
    cli("resume", "out", "--trials", 8, "--workers", 2)
    cli("resume", "out", "--trials", 3)
    assert sorted(request["trial"] for request in read_worker_requests(cli)) == list(range(8))


@pytest.mark.parametrize(
    ("override", "expected_message"),
    [
        ("seed=2", "seed: was 1, is now 2"),
        ("objective.goal=maximize", "objective.goal"),
        ("worker=[cat]", 'is now ["cat"]'),
    ],
)
def test_incompatible_change_is_rejected_and_database_is_unchanged(cli, override, expected_message):
    cli.write_study(**make_worker_study())
    cli.run_study("--trials", 2)
    database_path = cli.directory / "out/study.db"
    original_bytes = database_path.read_bytes()
    assert expected_message in cli.run_study("--set", override, exit_code=2).stderr
    assert database_path.read_bytes() == original_bytes


def test_different_seed_gives_different_trials(cli):
    cli.write_study(**make_worker_study())
    cli.run_study()
    cli.run_study("--seed", 2, out="seed_2")
    assert cli.read_trials()[1]["params"] != cli.read_trials("seed_2")[1]["params"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "sgd", "schedule": "cosine", "noise": 0.5},
        {"model": "capsule", "kernels": [3], "decoder": [16]},
        {"model": "wpt_cnn", "refit": True},
    ],
    ids=["default", "sgd_with_noise", "capsule", "refit"],
)
def test_training_resumed_from_checkpoint_gives_same_model(cli, simulated_recordings, settings):
    trainer = {"epochs": 40, "checkpoint": "1ms", "device": "cpu"} | settings
    cli.write_study(**make_trainer_study(simulated_recordings, trainer, space={}, workers=1))
    cli.run_study(out="uninterrupted")
    for run_directory in ["trials/0", "trials/test"] if "refit" in settings else ["trials/0"]:
        runner = cli.start_study()
        wait_until((cli.directory / "out" / run_directory / "checkpoint.safetensors").exists)
        runner.kill()
        runner.wait()

    cli("resume", "out")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("uninterrupted"))
    assert len(cli.read_json("show", "out", 0)["steps"]) == 40
    expected_model = (cli.directory / "uninterrupted/model.safetensors").read_bytes()
    assert (cli.directory / "out/model.safetensors").read_bytes() == expected_model
    assert list(cli.directory.rglob("checkpoint*")) == []


def test_rerun_reproduces_trial_without_modifying_study(cli, simulated_recordings):
    cli.write_study(**make_trainer_study(simulated_recordings, {"device": "cpu"}, confirm=False))
    cli.run_study()
    original_trials = cli.read_trials()
    stored_row, rerun_row = cli.read_json("rerun", "out", 2)
    assert stored_row["metrics"] == rerun_row["metrics"] == original_trials[2]["metrics"]
    assert (cli.directory / "out/reruns/2/model.safetensors").exists()
    assert cli.read_trials() == original_trials


@pytest.mark.parametrize("backend", ["worker", "trainer"])
@pytest.mark.soak
def test_random_kills_do_not_change_results(tmp_path, simulated_recordings, backend):
    kill_counts = run_soak_test(tmp_path, backend, simulated_recordings, min_kill_count=25, seed=1)
    assert kill_counts.total() >= 25

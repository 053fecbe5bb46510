"""Pausing and resuming trials: a worker, a Python objective and the built-in trainer."""

import json
import sys
from pathlib import Path

import pytest
from harness import wait_until
from pausing_worker import STEP_COUNT, compute_next_loss
from study_factories import make_trainer_study, make_worker_study, strip_timing

import lehr

PRUNE_SETTINGS = {"risk": 0.2, "max_paused": 3}
RESUMED_QUERY = "SELECT trial FROM pauses WHERE resume_index IS NOT NULL"
STEPS_QUERY = "SELECT trial, position, step, value FROM steps WHERE repeat = 0 ORDER BY 1, 2"


def make_pausing_study(**overrides):
    worker = [sys.executable, str(Path(__file__).with_name("pausing_worker.py"))]
    return make_worker_study(worker=worker, budget={"trials": 16}, prune=PRUNE_SETTINGS) | overrides


def read_curves(cli, out="out"):
    curves = {}
    for row in cli.run_query(STEPS_QUERY, out):
        assert row["step"] == row["position"] + 1
        curves.setdefault(row["trial"], []).append(row["value"])
    return curves


def list_checkpoints(cli):
    return list(cli.directory.glob("out/trials/*/pause_checkpoint"))


def test_resumed_worker_continues_its_curve_and_no_trial_stays_paused(cli):
    cli.write_study(**make_pausing_study())
    assert " paused: loss " in cli.run_study().stderr
    assert cli.run_query(RESUMED_QUERY)
    trials, curves = cli.read_trials(), read_curves(cli)
    assert len(trials) == 16
    for trial in trials:
        loss, curve = 1.5, curves[trial["number"]]
        for step, value in enumerate(curve, 1):
            loss = compute_next_loss(loss, trial["params"]["x"], trial["number"], step)
            assert value == loss
        assert trial["state"] == ("complete" if len(curve) == STEP_COUNT else "pruned")
        assert (trial["value"], trial["outcome_code"]) == (loss, None)
    assert not list_checkpoints(cli)


@pytest.mark.parametrize("worker_count", [1, 3])
def test_kill_during_resumed_trial_does_not_change_the_study(cli, worker_count):
    cli.write_study(**make_pausing_study(workers=worker_count, reproducible=worker_count > 1))
    cli.run_study(out="expected")
    assert cli.run_query(RESUMED_QUERY, "expected")
    (cli.directory / "block").touch()
    runner = cli.start_study()
    wait_until((cli.directory / "blocked").exists)
    cli.wait_for_row(RESUMED_QUERY)
    runner.kill()
    runner.wait()
    assert 1 <= len(list_checkpoints(cli)) <= 3 + worker_count
    (cli.directory / "block").unlink()
    cli("resume", "out")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("expected"))
    assert read_curves(cli) == read_curves(cli, "expected")


def test_max_paused_0_prunes_without_pausing(cli):
    cli.write_study(**make_pausing_study(prune=PRUNE_SETTINGS | {"max_paused": 0}))
    cli.run_study()
    assert "pruned" in [trial["state"] for trial in cli.read_trials()]
    assert not cli.run_query("SELECT * FROM pauses")


def test_python_objective_continues_from_its_checkpoint(cli):
    def train_model(trial):
        last_step, loss = trial.load_checkpoint() or (0, 1.5)
        for step in range(last_step + 1, STEP_COUNT + 1):
            loss = compute_next_loss(loss, trial["x"], trial.number, step)
            metrics = {"value": loss, "first_step": last_step + 1}
            trial.report(metrics, steps=STEP_COUNT, checkpoint=(step, loss))
        return loss

    space = {"x": {"type": "float", "low": -1, "high": 1}}
    lehr.tune(
        train_model,
        space,
        goal="minimize",
        trials=16,
        folder=cli.directory / "out",
        prune=PRUNE_SETTINGS,
    )
    resumed = cli.run_query(
        "SELECT step, metrics FROM pauses JOIN runs USING (trial) WHERE resume_index IS NOT NULL"
    )
    assert resumed
    assert all(json.loads(row["metrics"])["first_step"] == row["step"] + 1 for row in resumed)
    assert max(map(len, read_curves(cli).values())) == STEP_COUNT
    assert not list_checkpoints(cli)


def test_paused_network_reaches_the_metrics_of_an_uninterrupted_training(cli, simulated_recordings):
    settings = {
        "epochs": 6,
        "schedule": "cosine",
        "first_filters": 4,
        "filters": [4, 4],
        "dense": 8,
    }
    study = make_trainer_study(simulated_recordings, settings | {"device": "cpu"}, workers=1)
    study["trainer"]["data"]["hop"] = 8192
    study |= {"optimizer": "random", "budget": {"trials": 12}, "confirm": False}
    cli.write_study(**study, objective={"metric": "loss", "goal": "minimize"}, prune=PRUNE_SETTINGS)
    cli.run_study()
    resumed_numbers = [row["trial"] for row in cli.run_query(RESUMED_QUERY)]
    assert resumed_numbers
    assert not list_checkpoints(cli)
    cli.write_study(**study, objective={"metric": "loss", "goal": "minimize"}, prune=False)
    cli.run_study(out="expected")
    curves, expected_curves = read_curves(cli), read_curves(cli, "expected")
    for number in resumed_numbers:
        assert curves[number] == expected_curves[number][: len(curves[number])]

"""Studies that run a persistent `worker`: the protocol, worker faults, pruning and repeats."""

import sys

import pytest
from study_factories import (
    EXAMPLES_DIRECTORY,
    FLOAT_SPACE,
    make_worker_study,
    read_outcomes,
    read_stop_code,
    read_worker_requests,
    release_blocked_trials,
)


def make_faulty_study(fault):
    """Returns a study of 12 trials that all inject `fault`."""
    space = FLOAT_SPACE | {"fault": {"type": "choice", "values": [fault]}}
    return make_worker_study(space=space, budget={"trials": 12})


def test_workers_run_concurrently_and_persist_across_trials(cli):
    cli.write_study(**make_worker_study("steps=2", "block_at=0", workers=3, prune=False))
    runner = cli.start_study()
    cli.wait_for_row(
        "SELECT 1 FROM trials WHERE state = 'complete' GROUP BY state HAVING count(*) = 19"
    )
    assert cli.read_status()["running"] == 1
    release_blocked_trials(cli)
    assert runner.wait() == 0
    requests = read_worker_requests(cli)
    assert len({request["pid"] for request in requests}) == 3
    assert len({request["seed"] for request in requests}) == 20
    for number in range(20):
        assert (cli.directory / f"out/trials/{number}/log.txt").read_text() == f"trial {number}\n"
    assert cli.run_query("SELECT count(*) AS n FROM steps") == [{"n": 40}]


def test_each_worker_fault_fails_only_its_trial(cli):
    failures_by_fault = {
        "none": None,
        "sigkill": (
            "killed",
            "killed by signal 9 (Killed): about to crash (4 times); it may have run out of",
        ),
        "exception": ("nonzero_exit", "ValueError: no such layer"),
        "invalid_json": ("invalid_output", "invalid protocol message"),
        "nan_metric": ("non_finite", "'loss' is NaN"),
        "error": ("program_error", "injected error"),
        "missing_metric": (
            "missing_metric",
            "metric 'loss' is missing: the program reported score",
        ),
        "exit_after_trial": None,
        "none_after_exit": None,
    }
    space = {"fault": {"type": "choice", "values": list(failures_by_fault)}}
    cli.write_study(**make_worker_study(space=space, optimizer={"kind": "grid"}))
    cli.run_study()
    assert read_stop_code(cli) == "space_exhausted"
    for trial, failure in zip(cli.read_trials(), failures_by_fault.values(), strict=True):
        if failure:
            expected_code, expected_message = failure
            assert (trial["state"], trial["outcome_code"]) == ("failed", expected_code)
            assert expected_message in trial["message"]
        else:
            assert (trial["state"], trial["outcome_code"]) == ("complete", None)
            assert trial["value"] == pytest.approx(0.09)


def test_error_with_non_finite_code_is_stored_and_aborts_study_at_every_point(cli):
    cli.write_study(**make_faulty_study("non_finite_error"))
    assert "10 other points across the search space failed" in cli.run_study(exit_code=1).stderr
    assert read_outcomes(cli) == [("interrupted", "non_finite")] * 5
    assert {trial["message"] for trial in cli.read_trials()} == {"training diverged"}
    assert read_stop_code(cli) is None


def test_error_without_code_aborts_study_even_if_text_contains_nan(cli):
    cli.write_study(**make_faulty_study("nan_in_error_text"))
    assert "Input X contains NaN" in cli.run_study(exit_code=1).stderr
    assert read_outcomes(cli) == [("interrupted", "program_error")] * 5
    assert read_stop_code(cli) is None


@pytest.mark.parametrize("is_pruning_enabled", [True, False])
def test_unpromising_trials_are_pruned_only_if_enabled(cli, is_pruning_enabled):
    cli.write_study(**make_worker_study("steps=12", optimizer="random", prune=is_pruning_enabled))
    cli.run_study()
    pruned_trials = [trial for trial in cli.read_trials() if trial["state"] == "pruned"]
    assert bool(pruned_trials) == is_pruning_enabled
    best_value = cli.read_best()["value"]
    for trial in pruned_trials:
        assert len(cli.read_json("show", "out", trial["number"])["steps"]) < 12
        assert (trial["params"]["x"] - 0.3) ** 2 > best_value


def test_trials_store_temperature_parent_and_acceptance(cli):
    cli.write_study(**make_worker_study(optimizer={"kind": "classic"}, workers=2))
    cli.run_study()
    last_accepted = None
    for trial in cli.read_trials():
        assert trial["temperature"] == pytest.approx(1000 * 0.95 ** trial["number"])
        assert trial["parent"] == last_accepted
        if trial["accepted"]:
            last_accepted = trial["number"]
    assert last_accepted is not None


def test_confirmation_repeats_top_trials_with_new_seeds(cli):
    cli.write_study(**make_worker_study(confirm={"top": 2, "seeds": 3}, workers=2))
    cli.run_study()
    trials = cli.read_trials()
    assert len(trials) == 20
    top_trials = sorted(trials, key=lambda trial: trial["value"])[:2]
    top_numbers = [trial["number"] for trial in top_trials]
    repeats = [request for request in read_worker_requests(cli) if "repeat" in request]
    assert sorted(request["trial"] for request in repeats) == sorted(top_numbers * 3)
    assert len({request["seed"] for request in repeats} - {trial["seed"] for trial in trials}) == 3
    assert len(cli.read_best()["repeats"]) == 3


@pytest.mark.parametrize(("name", "max_loss"), [("command", 0.1), ("worker", 0.05)])
def test_example_study_reaches_low_loss(cli, name, max_loss):
    overrides = ["--set", f"worker=[{sys.executable}, worker.py]"] if name == "worker" else []
    cli("run", EXAMPLES_DIRECTORY / f"{name}.yaml", "--workers", 1, *overrides)
    assert cli.read_best(f"runs/{name}")["value"] < max_loss

"""Studies that use the built-in trainer, on simulated recordings."""

import hashlib
import json
import math
import shutil
import subprocess

import numpy as np
import pytest
import torch
from harness import BIN_DIRECTORY
from reference.reference_features import compute_features, get_named_tensors
from safetensors import safe_open
from safetensors.torch import load_file
from scipy.io import loadmat, savemat
from study_factories import (
    EXAMPLES_DIRECTORY,
    FIXTURES_DIRECTORY,
    RPM_SPLIT,
    assert_predict_reproduces_test,
    list_test_paths,
    make_trainer_study,
    read_outcomes,
    read_states,
    read_stop_code,
    strip_timing,
)

from tools.bench.torch_networks import Network, TorchOptions

# The default split of the 12 simulated recordings, with the windows of make_trainer_study.
TRAINING_WINDOW_COUNT = 12 * 111
TEST_START_SAMPLE = 76800
TEST_WINDOWS_PER_RECORDING = 18


def compute_file_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def load_test_windows(simulated_recordings, class_names):
    windows, labels = [], []
    for path in simulated_recordings.parent.glob("*.mat"):
        samples = loadmat(path)["simulated"][TEST_START_SAMPLE:]
        windows.append(samples[: TEST_WINDOWS_PER_RECORDING * 1024].reshape(-1, 1, 1024))
        labels += [class_names.index(path.stem.split("_")[1])] * TEST_WINDOWS_PER_RECORDING
    return np.concatenate(windows), torch.tensor(labels)


def test_demo_study_reaches_high_test_accuracy(cli, simulated_recordings):
    overrides = [
        f"--set=trainer.data.recordings={simulated_recordings}",
        "--set=budget.time=null",
        "--set=reproducible=true",
    ]
    cli("run", EXAMPLES_DIRECTORY / "demo.yaml", "--out", "out", "--workers", 2, *overrides)
    assert cli.read_best()["test"]["accuracy"] > 0.85


@pytest.mark.parametrize("model", ["wpt_cnn", "wdcnn", "capsule"])
def test_saved_weights_reproduce_test_accuracy_in_pytorch(cli, simulated_recordings, model):
    trainer = {"model": model, "filters": [8, 8]}
    cli.write_study(**make_trainer_study(simulated_recordings, trainer, space={}))
    cli.run_study()
    (trial,), best = cli.read_trials(), cli.read_best()
    assert best["repeats"] == []
    batch_size = 24 if model == "capsule" else 32
    assert trial["metrics"]["steps"] == 2 * math.ceil(TRAINING_WINDOW_COUNT / batch_size)

    model_path = cli.directory / best["model"]
    with safe_open(model_path, "pt") as file:
        metadata = json.loads(file.metadata()["lehr"])
    windows, labels = load_test_windows(simulated_recordings, metadata["classes"])
    inputs = compute_features(windows, metadata["settings"]).float()
    network = Network(metadata["settings"], inputs, 4, TorchOptions())
    weights = load_file(model_path)
    for name, tensor in get_named_tensors(network).items():
        tensor.copy_(weights[name])
    is_correct = network.eval().compute_scores(inputs).argmax(1) == labels
    assert best["test"]["accuracy"] == pytest.approx(is_correct.double().mean().item())
    assert trial["metrics"]["parameters"] == sum(tensor.numel() for tensor in network.parameters())


def test_format_1_model_reproduces_recorded_test_metrics(tmp_path, simulated_recordings):
    """The fixture is the demo study's best model, and the expected values are its test metrics."""
    split = {"by": "rpm", "train": 1700, "test": 1800}
    trainer = {
        "model": "wdcnn",
        "refit": False,
        "data": {"recordings": str(simulated_recordings), "split": split},
    }
    checksums = {
        path.name: compute_file_sha256(path) for path in simulated_recordings.parent.iterdir()
    }
    setup_message = {"setup": {"study": "old", "trainer": trainer, "checksums": checksums}}
    test_request = {
        "trial": 0,
        "seed": 0,
        "params": {},
        "test": True,
        "model": str(FIXTURES_DIRECTORY / "model_format_1.safetensors"),
        "trial_dir": str(tmp_path),
    }
    reply = subprocess.check_output(
        BIN_DIRECTORY / "lehr-train",
        input=f"{json.dumps(setup_message)}\n{json.dumps(test_request)}",
        text=True,
    )
    metrics = json.loads(reply.removeprefix("lehr:"))["metrics"]
    assert (metrics["accuracy"], metrics["loss"]) == pytest.approx((0.975806, 0.0747764), rel=1e-4)


def test_database_records_source_checksums_steps_and_model(cli, simulated_recordings):
    cli.write_study(**make_trainer_study(simulated_recordings))
    cli.run_study()
    study_text = (cli.directory / "study.yaml").read_text()
    assert cli.run_query("SELECT source FROM study") == [{"source": study_text}]
    assert {row["file"]: row["sha256"] for row in cli.run_query("SELECT * FROM data_files")} == {
        path.name: compute_file_sha256(path) for path in simulated_recordings.parent.iterdir()
    }
    # Two epochs for each of 4 trials and 9 repeats.
    expected_rows = [{"n": 2 * (4 + 9)}]
    assert cli.run_query("SELECT count(*) AS n FROM steps WHERE seconds > 0") == expected_rows
    (selected_run,) = cli.run_query("SELECT * FROM winners")
    model_sha256 = compute_file_sha256(cli.directory / "out/model.safetensors")
    assert selected_run["model_sha256"] == model_sha256
    # Weights are retained for the best trial, and for the best repeat of each of 3 finalists.
    assert len(list((cli.directory / "out/trials").rglob("*.safetensors"))) == 1 + 3


def test_killed_and_resumed_study_gives_same_model(cli, simulated_recordings):
    cli.write_study(**make_trainer_study(simulated_recordings, {"epochs": 6}, reproducible=True))
    for kill_condition in ("trial = 2", "repeat = 2"):
        runner = cli.start_study()
        cli.wait_for_row(f"SELECT 1 FROM runs WHERE {kill_condition}")
        runner.kill()
        runner.wait()
    cli("resume", "out")
    cli.run_study(out="uninterrupted")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("uninterrupted"))
    expected_model = (cli.directory / "uninterrupted/model.safetensors").read_bytes()
    assert (cli.directory / "out/model.safetensors").read_bytes() == expected_model


def test_test_samples_do_not_affect_trials(cli, simulated_recordings):
    """Covers leakage through the resampling filter and through global scaling."""
    shutil.copytree(simulated_recordings.parent, cli.directory / "data")
    study = make_trainer_study(
        "data/recordings.csv", {"scaling": "global"}, reproducible=True, confirm=False
    )
    study["trainer"]["data"] |= {"sample_rate": 8000, "window": 800}
    cli.write_study(**study)
    cli.run_study()
    for path in (cli.directory / "data").glob("*.mat"):
        samples = loadmat(path)["simulated"]
        samples[TEST_START_SAMPLE:] = 100 * samples[TEST_START_SAMPLE:] + 7
        savemat(path, {"simulated": samples})
    assert ".mat has changed" in cli.run_study(exit_code=2).stderr
    cli.run_study(out="changed")
    assert strip_timing(cli.read_trials()) == strip_timing(cli.read_trials("changed"))
    assert cli.read_best()["test"] != cli.read_best("changed")["test"]


def test_second_use_of_test_set_is_reported(cli, simulated_recordings):
    study = make_trainer_study(
        simulated_recordings,
        {"epochs": None},
        space={"epochs": {"type": "ordinal", "values": [1, 8]}},
        optimizer="grid",
        confirm=False,
        objective={"metric": "train_loss"},
    )
    cli.write_study(**study)
    cli.run_study("--trials", 1)
    assert "has been used 2 times" in cli("resume", "out", "--trials", 2).stdout
    best = cli.read_best()
    assert (best["number"], best["times_tested"]) == (1, 2)


def test_short_time_budget_ends_with_tested_model(cli, simulated_recordings):
    study = make_trainer_study(simulated_recordings, {"epochs": 1_000_000}, budget={"time": "1s"})
    study["trainer"]["data"]["split"] = RPM_SPLIT
    cli.write_study(**study)
    cli.run_study()
    best = cli.read_best()
    assert read_stop_code(cli) == "time_budget"
    assert (best["outcome_code"], best["times_tested"]) == ("truncated", 1)
    assert "the time budget is exhausted" in best["message"]
    assert (cli.directory / best["model"]).exists()
    assert_predict_reproduces_test(cli, list_test_paths(simulated_recordings))


def test_divergence_fails_only_its_trial(cli, simulated_recordings):
    space = {"learning_rate": {"type": "choice", "values": [1e30, 1e-2]}}
    cli.write_study(
        **make_trainer_study(simulated_recordings, {"solver": "sgd"}, space=space, confirm=False)
    )
    cli.run_study()
    assert read_outcomes(cli) == [("failed", "non_finite"), ("complete", None)]
    assert "NaN" in cli.read_trials()[0]["message"]


def test_infeasible_architectures_consume_no_trial(cli, simulated_recordings):
    item = {"type": "ordinal", "values": [3]}
    space = {"kernels": {"type": "list", "length": {"low": 1, "high": 9}, "item": item}}
    cli.write_study(
        **make_trainer_study(simulated_recordings, {"kernels": None}, space=space, confirm=False)
    )
    cli.run_study("--trials", 9)
    assert sorted(len(trial["params"]["kernels"]) for trial in cli.read_trials()) == [1, 2, 3, 4]
    assert set(read_states(cli)) == {"complete"}


@pytest.mark.parametrize(
    ("override", "expected_message"),
    [
        (
            "trainer.bach_size=8",
            "unknown setting 'bach_size' for wdcnn on raw; did you mean 'batch_size'?",
        ),
        ("trainer.learning_rate=0.1", "is also fixed"),
        ("space.dense={type: float, low: 1, high: 9}", "must be an integer"),
        ("space.split={type: choice, values: [a]}", "cannot be searched"),
        ("trainer.data.window=20000", "has 19200 samples, fewer than one window"),
        ("trainer.data.window=64", "conv3 has an input of 1 x 1"),
        ("objective.metric=acuracy", "did you mean 'accuracy'?"),
        ("trainer.data.recordings=none.csv", "none.csv: No such file"),
    ],
)
def test_invalid_trainer_setting_is_rejected(cli, simulated_recordings, override, expected_message):
    cli.write_study(**make_trainer_study(simulated_recordings))
    assert expected_message in cli.run_study("--set", override, exit_code=2).stderr
    assert not (cli.directory / "out").exists()
